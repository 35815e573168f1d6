"""Help that lists a command's options in titled sections, and can show those of one kind alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import click

_GENERAL = "Options"
_KIND = "xailogic.kind"
"""The key in click's `Context.meta` for the kind whose options the help shows."""


class _Place(NamedTuple):
    """Where the help lists an option."""

    title: str
    kinds: Sequence[str] = ()
    """The kinds of question that take the option. It is empty for an option that all take."""


_places: WeakKeyDictionary[click.Parameter, _Place] = WeakKeyDictionary()


def in_section(
    title: str, *options: Callable[[Any], Any], kinds: Sequence[str] = ()
) -> Callable[[Any], Any]:
    """Combine `click.option` decorators into one, whose options the help lists under a title."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
            _places[command.__click_params__[-1]] = _Place(title, kinds)
        return command

    return decorate


class SectionedCommand(click.Command):
    """A command whose help has sections. After `--kind KIND`, it hides other kinds' options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click shows the help before it reads any other option, so the kind is read beforehand.
        kind = next((param for param in self.params if param.name == "kind"), None)
        if kind is not None and set(args) & set(ctx.help_option_names):
            given, _, _ = self.make_parser(ctx).parse_args(list(args))
            if "kind" in given:
                ctx.meta[_KIND] = kind.type.convert(given["kind"], kind, ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        chosen = ctx.meta.get(_KIND)
        sections: dict[str, list[tuple[str, str]]] = {_GENERAL: []}
        for param in self.get_params(ctx):
            title, kinds = _places.get(param, _Place(_GENERAL))
            record = param.get_help_record(ctx) if isinstance(param, click.Option) else None
            if record is None or (chosen and kinds and chosen not in kinds):
                continue
            flags, text = record
            if kinds and chosen:
                title = f"Options of {chosen}"
            elif kinds:
                text += f" For {', '.join(kinds)}."
            sections.setdefault(title, []).append((flags, text))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
