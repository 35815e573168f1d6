"""What a model shows to its user."""

import pickle
import pydoc

import xailogic as xl
from xailogic.models.families import majority

FOR_USERS = {
    "classes",
    "facts",
    "features",
    "language",
    "predict",
    "save",
    "size",
    "source_rows",
    "transform",
}


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_a_model_shows_only_what_users_need():
    model = majority(3)
    xl.Explainer(model).reason([1, 0, 1])
    assert public_names(model) == public_names(xl.Model) == FOR_USERS
    assert public_names(xl.BNN([([[1, 1]], [2])])) == FOR_USERS | {"layers"}
    assert "inner" not in pydoc.plain(pydoc.render_doc(xl.Model))


def test_a_network_stays_one_through_a_pickle_and_a_file(tmp_path):
    layers = [([[1, -1]], [2])]
    xl.BNN(layers).save(tmp_path / "model.json")
    again = pickle.loads(pickle.dumps(xl.load(tmp_path / "model.json")))
    assert isinstance(again, xl.BNN) and again.layers == layers
