"""Features and cells as ASP facts."""

from collections.abc import Iterator

from xailogic.models.space import Space

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\0": "\N{REPLACEMENT CHARACTER}"})


def quote(text: object) -> str:
    """Any text as an ASP string. ASP has no way to write NUL or a lone surrogate."""
    return '"' + str(text).translate(_ESCAPES).encode(errors="replace").decode() + '"'


def space_facts(space: Space) -> Iterator[str]:
    """`feature/2`, `cell/2`, `bounds/4`, `category/3`, and `missing_cell/2`."""
    for index, axis in enumerate(space.axes):
        yield f"feature({index},{quote(axis.feature.name)})."
        yield f"cell({index},0..{axis.size - 1})."
        for cell in range(len(axis.cuts) + 1 if axis.feature.kind == "numeric" else 0):
            yield 'bounds({},{},"{!r}","{!r}").'.format(index, cell, *axis.bounds(cell))
        for cell, category in enumerate(axis.feature.categories):
            yield f"category({index},{cell},{quote(category)})."
        if axis.missing:
            yield f"missing_cell({index},{axis.size - 1})."
