"""Read the rule files of `encodings/`."""

from functools import cache
from pathlib import Path

# The folders are siblings both in a checkout and in an installed package.
_FOLDER = Path(__file__).resolve().parent.parent / "encodings"


@cache
def rules(*names: str) -> str:
    """Return the text of the named files, joined, as in `rules("points.lp", "trees.lp")`."""
    return "".join((_FOLDER / name).read_text(encoding="utf-8") + "\n" for name in names)
