"""Several models in one logic program. Each but the first has a prefix before all its names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from xailogic.solvers import Arguments, Session
from xailogic.solvers.rules import rules

CONSTANT = re.compile("(?!not$)[a-z][A-Za-z0-9_]*")
"""A name that can stand in a logic program."""
_NAME = re.compile(r"""%.*|"(?:[^"\\]|\\.)*"|#\w+|not\b(?!')|[A-Z_0-9][\w']*|([a-z][\w']*)""")


@dataclass(frozen=True)
class Namespace:
    model: str
    """The name that the model is bound to. The `Explainer`'s own has none."""

    @property
    def prefix(self) -> str:
        return f"xl_{self.model}'" if self.model else ""

    def renamed(self, program: str) -> str:
        return _NAME.sub(lambda found: self.prefix * bool(found[1]) + found[0], program)

    def rules(self, name: str) -> str:
        """An encoding that is written for the prefix `xl_model'`."""
        return rules(name).replace(Namespace("model").prefix, self.prefix)

    def view(self, session: Session) -> Session:
        """The session as it would be with this model alone."""
        return cast(Session, _View(session, self.prefix)) if self.model else session


class _View:
    def __init__(self, session: Session, prefix: str) -> None:
        self._session, self._prefix = session, prefix
        self.atoms = cache(self._atoms)

    def _atoms(self, predicate: str, arity: int) -> Mapping[Arguments, int]:
        return {
            tuple(a.replace(self._prefix, "") if isinstance(a, str) else a for a in arguments): b
            for arguments, b in self._session.atoms(self._prefix + predicate, arity).items()
        }

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)
