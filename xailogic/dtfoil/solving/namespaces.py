"""Put several models in one logic program, by giving each but the first a prefix on its names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from xailogic.solvers import Arguments, Session
from xailogic.solvers.rules import rules

CONSTANT = re.compile("(?!not$)[a-z][A-Za-z0-9_]*")
"""A name that can stand as a constant in a logic program."""
_NAME = re.compile(r"""%.*|"(?:[^"\\]|\\.)*"|#\w+|not\b(?!')|[A-Z_0-9][\w']*|([a-z][\w']*)""")
"""One token of a program. The group captures only a predicate or a constant, to be prefixed."""


@dataclass(frozen=True)
class Namespace:
    """The names that one model's rules and facts have in a shared program."""

    model: str
    """The name that the model is bound to, or the empty `MAIN_MODEL`, which has no prefix."""

    @property
    def prefix(self) -> str:
        return f"xl_{self.model}'" if self.model else ""

    def renamed(self, program: str) -> str:
        """Return a program with the prefix before each of its predicates and constants."""
        return _NAME.sub(lambda found: self.prefix + found[0] if found[1] else found[0], program)

    def rules(self, name: str) -> str:
        """Return an encoding, with this prefix in place of the `xl_model'` in its file."""
        return rules(name).replace(Namespace("model").prefix, self.prefix)

    def view(self, session: Session) -> Session:
        """Return the session as it would look if it held this model alone."""
        return cast(Session, _View(session, self.prefix)) if self.model else session


class _View:
    """A session whose `atoms` adds a prefix to the predicate, and strips it from the arguments."""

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
