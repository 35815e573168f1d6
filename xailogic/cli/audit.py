"""`xailogic audit`: prove or refute the properties in a file, or those that options state."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import click

from xailogic.audits import Audit, Property, read_audit, run_audit
from xailogic.cli import options, values
from xailogic.cli.documents import Documents, Entry, documents
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, remark, say, show
from xailogic.errors import QueryError
from xailogic.explainer import Explainer
from xailogic.features.extents import plain
from xailogic.models.model import Model
from xailogic.questions import Question
from xailogic.results import Result
from xailogic.solvers import OutOfTime


@dataclass(frozen=True)
class PropertyFlags:
    """The properties that the options state."""

    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    fair: tuple[str, ...]
    favourable: str | None
    gap: float | None
    when: tuple[str, ...]
    then: str | None
    never: str | None
    output_range: bool
    at_least: float | None
    at_most: float | None
    tolerance: float | None
    robust: str | None
    radius: float | None
    distance: str | None
    rows: str | None

    def properties(self, model: Model, label: str | None) -> Iterator[Property]:
        """Turn the options into properties, each with a name for the report."""
        if self.gap is not None and not (self.increasing or self.decreasing or self.fair):
            raise click.UsageError(
                "--gap goes with --fair, --increasing or --decreasing. In a file, it is a key."
            )
        if self.favourable is not None and not self.fair:
            raise click.UsageError("--favourable goes with --fair. In a file, it is a key.")
        within = "" if self.gap is None else f", within {plain(self.gap)}"
        for rising, texts in [(True, self.increasing), (False, self.decreasing)]:
            for feature in values.feature_names(model, texts):
                name = f"{'increasing' if rising else 'decreasing'} in {feature}"
                asked = {"feature": feature, "increasing": rising, "gap": self.gap}
                yield Property(name + within, Question("monotonicity", asked))
        for text in self.fair:
            features = _protected_names(model, text)
            asked = {"features": features, "gap": self.gap, "favourable": self.favourable}
            yield Property(
                f"no direct effect of {', '.join(features)}{within}",
                Question("fairness", asked),
            )
        limits = {"at_least": self.at_least, "at_most": self.at_most}
        has_range = self.output_range or any(limit is not None for limit in limits.values())
        if has_range:
            ranging = {"when": values.conjunction(self.when), "label": label, **limits}
            yield Property("output range", Question("output-range", ranging))
        if (self.when and not has_range) or self.then is not None or self.never is not None:
            rule = {"when": values.conjunction(self.when), "then": self.then, "never": self.never}
            yield Property("rule", Question("rule", rule))
        if self.robust is not None and self.radius is not None:
            ball = {"radius": self.radius, "distance": self.distance or "linf"}
            if self.tolerance is not None:
                ball["tolerance"] = self.tolerance
            for record in values.chosen_rows(self.robust, model, self.rows):
                if record.error is not None:
                    raise record.error
                name = f"robust at row {record.number}"
                yield Property(name, Question("robustness", {"row": record.values, **ball}))
        elif (self.robust, self.radius, self.distance, self.rows, self.tolerance) != (None,) * 5:
            raise click.UsageError("Robustness needs both --robust and --radius.")


def _protected_names(model: Model, text: str) -> list[str]:
    """Read a list of features. Any other name is kept, since the data may have such a column."""
    names = []
    for part in [text] if text in model.inner.columns.names else values.items(text):
        try:
            names.append(values.feature_name(model, part))
        except QueryError:
            names.append(part)
    return names


stated = options.group(
    "stated",
    PropertyFlags,
    "Properties",
    options.names_option("--increasing", "increasing", "Raising one never lowers the class."),
    options.names_option("--decreasing", "decreasing", "Raising one never raises the class."),
    options.names_option("--fair", "fair", "Changing only these never changes the class."),
    click.option("--favourable", metavar="CLASS", help="The class of the adverse-impact ratio."),
    click.option("--gap", type=float, metavar="NUMBER", help="How far those may move the output."),
    click.option("--when", multiple=True, metavar="FORMULA", help="The instances x of a rule."),
    click.option("--then", metavar="CLASS", help="The class that they all have."),
    click.option("--never", metavar="CLASS", help="A class that none of them has."),
    click.option("--output-range", is_flag=True, help="Find their least and greatest output."),
    click.option("--at-least", type=float, metavar="NUMBER", help="No output is below this."),
    click.option("--at-most", type=float, metavar="NUMBER", help="No output is above this."),
    click.option("--robust", metavar="DATA", help="Each row keeps its class within --radius."),
    click.option("--radius", type=float, metavar="NUMBER", help="How far a row may move."),
    click.option("--tolerance", type=float, metavar="NUMBER", help="How far its output may move."),
    click.option("--distance", type=options.NORMS, help="[default: linf]"),
    options.rows,
)


@click.command("audit", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("file", required=False)
@stated
@click.option("--dependence", is_flag=True, help="List the features that the class depends on.")
@options.as_json
@documents("html", "certificate")
@options.solving
@options.loading
def command(
    path: str,
    file: str | None,
    stated: PropertyFlags,
    dependence: bool,
    as_json: bool,
    documents: Documents,
    solving: options.Solving,
    loading: options.Loading,
) -> Exit:
    """Prove or refute the properties in FILE, a TOML file, and those that the options state.

    The exit status is 1 if any is refuted, or is a rule that no instance meets.
    """
    options.keep_inputs()
    # With no cut-off, --label names the class whose probability has a range.
    label = loading.label if loading.above is None and loading.below is None else None
    model = (loading if label is None else replace(loading, label=None)).load(path)
    audit = Audit(None, ()) if file is None else read_audit(file)
    audit = replace(audit, properties=(*audit.properties, *stated.properties(model, label)))
    if not (audit.properties or dependence):
        raise click.UsageError("Give a file of properties, or state a property with an option.")
    assume = (*solving.assume, *([audit.assume] if audit.assume else []))
    explainer = replace(solving, assume=assume).explainer(model, loading.data)
    entries: list[Entry] = []
    for result in run_audit(explainer.workspace, replace(audit, assume=None), explainer.time_limit):
        entries.append((name := str(result.property_name), result))
        if as_json:
            show(result, as_json)
        else:
            verdict = _verdict(result).upper()
            say(f"{verdict} {plain(name)}: {replace(result, property_name=None)}\n")
    statuses = [Exit.verdict(result) for _, result in entries]
    verdicts = Counter(dict.fromkeys(["proved", "refuted", "undecided"], 0))
    verdicts.update(_verdict(result) for _, result in entries)
    if dependence:
        entries.append(("dependence", result := explainer.dependence()))
        show(result, as_json)
    if len(statuses) > 1 and not as_json:
        say(", ".join(f"{count} {word}" for word, count in verdicts.items()) + ".")
    statuses += [Exit.OUT_OF_TIME for _, result in entries if not result.final]
    claims = list(_claims(explainer, entries, statuses)) if documents.certificate else []
    documents.write(explainer, entries, claims)
    return Exit.gravest(statuses)


def _verdict(result: Result) -> str:
    """Sum up a property's result in one word. A rule that no instance meets is "vacuous"."""
    if result.holds is False:
        return "refuted"
    if not result.final:
        return "undecided"
    return "proved" if result.holds else "vacuous"


def _claims(explainer: Explainer, entries: list[Entry], statuses: list[Exit]) -> Iterator[object]:
    """Gather the evidence for each property. One that has none is reported and skipped."""
    from xailogic.prover import prove

    for name, result in entries:
        try:
            yield prove(explainer.workspace, result, explainer.time_limit)
        except OutOfTime:
            statuses.append(Exit.OUT_OF_TIME)
            remark(f"The certificate lacks {plain(name)}: time ran out.")
        except QueryError as error:
            remark(f"The certificate lacks {plain(name)}: {error}.")
