"""Refuse the files of library releases that the importers are not known to read exactly.

A file that is read without its library cannot be compared with it. So a release outside the known
range, or a field that no known release writes, is refused: either might change the predictions.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from xailogic.errors import ModelError
from xailogic.importers.imported import library

Release = tuple[int, ...]
"""A release's major and minor number."""


@dataclass(frozen=True)
class Releases:
    """The known releases of one library."""

    library: str
    oldest: Release
    renewal: str
    """The advice on how to turn an older file into one that can be read."""

    def too_old(self, release: str) -> ModelError:
        """Return the error for a file from a release before the oldest."""
        return ModelError(
            f"it was saved by {self.library} {release}, and the oldest release that is read is"
            f" {dotted(self.oldest)}; {self.renewal}"
        )

    def too_new(self, sign: str) -> ModelError:
        """Return the error for a file from a later release. `sign` says what gives that away."""
        return ModelError(
            f"this {self.library} release {sign}, which is not known; upgrade xailogic, or load the"
            f" model in {self.library} and pass that object, so that it can be checked"
        )

    def require_known(self, parts: Iterable[Iterable[str]], fields: Collection[str]) -> None:
        """Raise a ModelError if some part of a file has a key that is not a known field."""
        if unknown := sorted({key for part in parts for key in part if key not in fields}):
            raise self.too_new(f"saves {unknown[0]!r:.60}")


def release_of(version: str) -> Release:
    """Read the major and minor number of a version such as "1.6.0rc1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def dotted(release: Iterable[int]) -> str:
    """Write a release as people do, such as "1.6"."""
    return ".".join(map(str, release))


_SCIKIT_LEARN = Releases(
    "scikit-learn", (1, 4), "fit it with a later release and save it again, or export it to ONNX"
)


def require_scikit_learn(version: str) -> None:
    """Refuse an estimator that the installed scikit-learn would misread, and so could not check.

    Before 1.4, for example, a tree holds counts where later releases expect fractions.
    """
    if release_of(version) < _SCIKIT_LEARN.oldest:
        raise _SCIKIT_LEARN.too_old(version)
    installed = library("sklearn", "a scikit-learn model").__version__
    if release_of(version) > release_of(installed):
        raise ModelError(
            f"it was saved by scikit-learn {version}, and {installed} is installed; install that"
            " release or a later one"
        )
