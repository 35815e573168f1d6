"""The list of the families of models, by which files are read back.

A new family needs a folder here, its rules in `encodings/`, and a line in `FAMILIES`.
"""

from xailogic.models import circuits, combinations, formulas, linear, sums, trees

FAMILIES = (
    trees.FAMILY,
    sums.FAMILY,
    combinations.FAMILY,
    formulas.FAMILY,
    circuits.FAMILY,
    linear.FAMILY,
)

BODY_TYPES = tuple(body for family in FAMILIES for body in family.bodies)
FACT_READERS = {name: read for family in FAMILIES for name, read in family.readers.items()}
