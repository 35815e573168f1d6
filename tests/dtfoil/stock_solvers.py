"""Running an exported logic program on clingo, with nothing of this library."""

import clingo


def by_clingo(file):
    control, found = clingo.Control(), []
    control.add(file)
    control.ground()
    control.solve(on_model=lambda model: found.append(list(map(str, model.symbols(shown=True)))))
    return found[-1] if found else None


def projected_count(file):
    control = clingo.Control(["0", "--eq=0", "--project"], logger=lambda *_: None)
    control.add(file)
    control.ground()
    with control.solve(yield_=True) as answers:
        return sum(1 for _ in answers)
