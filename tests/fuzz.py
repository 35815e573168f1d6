"""How many times more cases the randomised tests draw. `make fuzz` raises it."""

import os

FUZZ = int(os.environ.get("XAILOGIC_FUZZ", "1"))
