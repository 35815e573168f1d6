"""Import the files of skops, a format for scikit-learn that builds only the types it is told to."""

import io
import re
import sys
import zipfile
from dataclasses import replace

from xailogic.errors import LimitError, ModelError
from xailogic.files import LARGEST_FILE
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, library
from xailogic.importers.releases import require_scikit_learn
from xailogic.importers.unsupported import refuse_members

_DATA_ONLY = {
    "functools.partial",
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._classification.accuracy_score",
    "sklearn.metrics._classification.balanced_accuracy_score",
    "sklearn.metrics._classification.f1_score",
    "sklearn.metrics._ranking.roc_auc_score",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
}
"""The types that supported models hold besides those that skops trusts. They run no code."""
_LOSS = re.compile(r"(sklearn\._loss\.)?_loss\.Cy[A-Za-z]+")
"""The compiled losses of boosting, under the names that older releases give them."""
_VERSION = re.compile(r'"_sklearn_version":\s*\{[^{}]*"content":\s*"\\"([^\\]*)')


def read_bytes(content: bytes, context: Context) -> Imported:
    """Import a skops file. One that holds an unknown type needs the user's trust."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = archive.infolist()
        if sum(member.file_size for member in members) > LARGEST_FILE:
            raise LimitError("the skops file unpacks to more than the limit of 1 GiB")
        if "schema.json" not in [member.filename for member in members]:
            refuse_members(archive.namelist())
            raise ModelError("this archive is not a skops file")
        skops = library("skops.io", "reading a skops file")
        for version in set(_VERSION.findall(archive.read("schema.json").decode())):
            require_scikit_learn(version)
        types = skops.get_untrusted_types(data=content)
        unknown = sorted(name for name in set(types) - _DATA_ONLY if not _LOSS.fullmatch(name))
        if unknown and not context.trusted:
            raise ModelError(
                f"it holds {unknown[0]}, which can run code when it is read; if you trust it, pass"
                " trust_pickle=True or --trust-pickle"
            )
        if any(name.startswith("_loss.") for name in types):
            # Some releases register that module under this name too, and their files use it.
            sys.modules.setdefault("_loss", library("sklearn._loss._loss", "a boosted model"))
        estimator = skops.loads(content, trusted=types)
    except (zipfile.BadZipFile, ImportError) as error:
        raise ValueError(error) from None
    imported = context.read(estimator)
    # scikit-learn walks a tree without checking its indices, so only a trusted file may predict.
    return imported if context.trusted else replace(imported, source=None)
