"""The kernel's entry points: the compiled extension, or failing that, its source as plain Python.

The source is far too slow for branch and bound, so `auto` then uses clingo. It still serves for
prediction and hitting sets. To add an entry point, import it below under its own name, which also
tells `hatch_build.py` to export it.
"""

import zlib
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

_ELEMENTS = {"Ints": np.int32, "Longs": np.int64, "Words": np.uint64, "Doubles": np.float64}
_NOT_COMPILED = ("__init__.py", "extension.py")
_MISSING = (
    "the search kernel was not compiled, so ensembles run on clingo, far more slowly: "
    "install a C compiler, then reinstall xailogic with pip's -v and --no-cache-dir"
)
_STALE = (
    "the search kernel was compiled from other source, so ensembles run on clingo, far more "
    "slowly: install the checkout again, with `make` or `pip install --editable .`"
)


def _load() -> ModuleType | str:
    """Import the extension, or return a message that says why there is none to use."""
    try:
        compiled = import_module(f"{__package__}._kernel")
    except ModuleNotFoundError:
        return _MISSING
    except ImportError as error:
        return f"{_MISSING} (it does not load: {error})"
    # A frozen application has no source files, and nothing that could have changed.
    paths = Path(__file__).parent.glob("*.py")
    checksums = {
        path.name: zlib.crc32(path.read_bytes()) for path in paths if path.name not in _NOT_COMPILED
    }
    return _STALE if checksums and checksums != compiled.CHECKSUMS else compiled


_loaded = _load()
PROBLEM = _loaded if isinstance(_loaded, str) else None
"""Why the kernel runs uncompiled and what to do about it, or `None` if it is compiled."""

if TYPE_CHECKING or PROBLEM:
    from xailogic.kernel.deletion import guess_reason as guess_reason
    from xailogic.kernel.edges import link_edges as link_edges
    from xailogic.kernel.edges import span_edges as span_edges
    from xailogic.kernel.hitting_sets import search_sets as search_sets
    from xailogic.kernel.leaf_masks import fill_masks as fill_masks
    from xailogic.kernel.local_search import score_changes as score_changes
    from xailogic.kernel.memory import Memory as Memory
    from xailogic.kernel.memory import Sets as Sets
    from xailogic.kernel.moments import LeafTable as LeafTable
    from xailogic.kernel.moments import measure_boxes as measure_boxes
    from xailogic.kernel.search import search_boxes as search_boxes
    from xailogic.kernel.walking import add_along as add_along
    from xailogic.kernel.walking import add_credit as add_credit
    from xailogic.kernel.walking import add_doubles as add_doubles
    from xailogic.kernel.walking import add_parities as add_parities
    from xailogic.kernel.walking import add_singles as add_singles
    from xailogic.kernel.walking import walk as walk
else:
    globals().update(_loaded.ENTRIES)


def view(array: NDArray[Any]) -> "memoryview[Any]":
    """Return an array in the form that the kernel takes, sharing its memory."""
    return array.data


@cache
def element_types(table: type) -> dict[str, type]:
    """Map each array of a class of `memory.py` to numpy's type for its elements."""
    hints = table.__annotations__.items()
    return {name: _ELEMENTS[hint] for name, hint in hints if hint in _ELEMENTS}
