"""Say which cuts made the cells behind a count or a distance, since more cuts would change both."""

from xailogic.dtfoil.solving.structure import Structure

_MOST_NAMED = 5


def cuts_in_words(structure: Structure) -> str:
    """Return a sentence that names the cuts, or nothing if no feature is numeric.

    A sentence starts with a space, so that it can follow a summary.
    """
    axes = structure.space.axes
    if all(axis.feature.kind != "numeric" for axis in axes):
        return ""
    sources = ["the model", *structure.others]
    known = [workspace.model.inner.space for workspace in structure.workspaces.values()]
    if structure.workspace.space is not structure.workspace.model.inner.space:
        sources.append("`assume`")
        known.append(structure.workspace.space)
    cut_by_query = [
        axis.feature.name
        for index, axis in enumerate(axes)
        if axis.feature.kind == "numeric"
        and axis is not structure.workspace.space.axes[index]
        and set(axis.cuts).difference(*(space.axes[index].cuts for space in known))
    ]
    if cut_by_query:
        names = ", ".join(cut_by_query[:_MOST_NAMED])
        if len(cut_by_query) > _MOST_NAMED:
            names += f" and {len(cut_by_query) - _MOST_NAMED} more"
        sources.append(f"this query (on {names})")
    *others, last = sources
    listed = f"{', '.join(others)} and {last}" if others else last
    return f" Numbers count as one cell between the cuts of {listed}."
