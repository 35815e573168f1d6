"""The forms of proof that the checker's core cannot check alone.

Each brings in more of xailogic, which the claim then has to trust. `verify` loads this module only
when it meets such a proof.
"""

from pathlib import Path
from typing import Any

from xailogic.certificates.core import splits
from xailogic.certificates.core.absences import Absence, NoFall
from xailogic.certificates.core.parsing import Rejected, fields
from xailogic.certificates.library import relaxed_fall
from xailogic.errors import SolverError


def check_proof(absence: Absence, proof: Any, stem: Path | None) -> bool:
    """Check a proof by relaxed splits or by clauses. Return whether the stored proof did it."""
    if proof["form"] == "relaxed splits":
        if not isinstance(absence, NoFall):
            raise Rejected("only a gap has a proof of that form")
        splits.check(relaxed_fall(absence), fields(proof, "it", "form", "ways")[1])
        return True
    try:
        from xailogic.certificates import drat

        return drat.check(absence, proof, stem)
    except ImportError as error:
        raise SolverError(f"a clausal proof needs the package {error.name}") from None
