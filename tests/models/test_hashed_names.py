"""The hash of a category's name, against the one that CatBoost exports."""

import json

import catboost
import numpy as np

from xailogic.features.hashed_names import name_hash, text_with_hash


def test_names_of_every_length_and_their_stand_ins_hash_as_in_catboost(tmp_path):
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("abcXYZ 019"), size)) for size in range(270)]
    names += ["å", "青", "grön äng", "東京都" * 9]
    stand_ins = {text_with_hash(name_hash(name)): name for name in names[:20]}
    estimator = catboost.CatBoostRegressor(1, verbose=0, allow_writing_files=False, thread_count=1)
    estimator.fit([["a"], ["b"]], [0, 1], cat_features=[0])

    def hashes(texts):
        pool = catboost.Pool([[text] for text in texts], cat_features=[0])
        estimator.save_model(str(path := tmp_path / "model.json"), format="json", pool=pool)
        stored = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
        return {entry["value"]: entry["hash"] % 2**32 for entry in stored}

    assert (expected := hashes(names)) == {name: name_hash(name) for name in names}
    assert hashes(stand_ins) == {text: expected[name] for text, name in stand_ins.items()}
