"""`xailogic repl`: a prompt at which queries are asked one after another."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from xailogic.cli import options, values
from xailogic.cli.info import description, headline
from xailogic.cli.query import show_answers, show_inspection
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, complain, remark, say
from xailogic.display import in_columns
from xailogic.dtfoil.solving.answers import free_variables, has_formula
from xailogic.errors import QueryError, XailogicError
from xailogic.explainer import Explainer
from xailogic.features.extents import plain
from xailogic.importers.recognition import is_model
from xailogic.questions import Question
from xailogic.questions.query import read_query


class Conversation:
    """Answers each line that is typed, and remembers the bindings and definitions so far.

    The command `:name` is the method `do_name`. Its docstring is its line in `:help`: the
    arguments, a colon, and what it does.
    """

    def __init__(self, explainer: Explainer, bindings: dict[str, Any], as_json: bool) -> None:
        self._explainer, self._bindings, self._as_json = explainer, bindings, as_json
        self._model = explainer.model
        self._definitions = ""
        self.ended = False
        self.statuses: set[Exit] = set()

    @property
    def _commands(self) -> dict[str, Callable[[str], None]]:
        return {
            name[3:]: getattr(self, name) for name in vars(type(self)) if name.startswith("do_")
        }

    def words(self) -> list[str]:
        """List the words that the tab key completes."""
        features = [name for name in self._model.inner.columns.names if name.isidentifier()]
        return [*(f":{name}" for name in self._commands), *features]

    def answer(self, line: str) -> None:
        """Run a command or a query. An error is printed, and the conversation goes on."""
        name, _, rest = line.strip().partition(" ")
        try:
            if not name.startswith(":"):
                self._formula(line)
            elif do := self._commands.get("quit" if name == ":q" else name[1:]):
                do(rest.strip())
            else:
                raise QueryError(f"there is no command {name}; :help lists them")
        except XailogicError as error:
            complain(error)
            self.statuses.add(Exit.after(error))

    def _formula(self, text: str, **options: bool) -> None:
        """Answer a formula, or remember the text if it holds only definitions."""
        with self._after_definitions(text) as whole:
            if has_formula(whole):
                free = free_variables(self._model, whole, bindings=self._bindings)
                self._ask(
                    "query",
                    whole,
                    {n: v for n, v in self._bindings.items() if n in free or is_model(v)},
                    **options,
                )
            elif text.strip():
                self._definitions = whole + "\n"

    @contextmanager
    def _after_definitions(self, text: str) -> Iterator[str]:
        """Put the earlier definitions before a text, and leave them out of errors' line numbers."""
        earlier = self._definitions.count("\n")

        def place(match: re.Match[str]) -> str:
            line = int(match[1]) - earlier
            return f"line {line}" if line > 0 else "an earlier definition"

        try:
            yield self._definitions + text
        except QueryError as error:
            raise QueryError(re.sub(r"^line (\d+)", place, str(error))) from None

    def _ask(self, kind: str, text: str, bindings: dict[str, Any], **options: bool) -> None:
        question: Question[Any] = Question(kind, {"text": text, "bindings": bindings, **options})
        self.statuses.add(show_answers(self._explainer, question, self._as_json)[0])

    def do_let(self, binding: str) -> None:
        """NAME=INSTANCE: Bind a variable, as in u=10_1, u=rows.csv:3 or old=FILE. Alone, list."""
        if binding:
            self._bindings |= values.bindings(self._model, [binding])
            return
        for name, instance in self._bindings.items():
            if is_model(instance):
                say(f"{name} = {instance!r}")
            else:
                say(f"{name} = [{', '.join('_' if v is None else plain(v) for v in instance)}]")

    def do_unlet(self, name: str) -> None:
        """NAME: Make a variable free again."""
        if self._bindings.pop(name, None) is None:
            raise QueryError(f"{name!r} is not bound")

    def do_all(self, text: str) -> None:
        """QUERY: List every answer."""
        self._formula(text, every=True)

    def do_count(self, text: str) -> None:
        """QUERY: Give the exact number of answers."""
        self._formula(text, count=True)

    def do_inspect(self, text: str) -> None:
        """QUERY: Show its route, its fragment and what that costs."""
        with self._after_definitions(text) as whole:
            show_inspection(self._explainer, whole, self._bindings, False, self._as_json)

    def do_load(self, path: str) -> None:
        """FILE: Read definitions or a query from a .foil file, or run a .lp program."""
        if values.is_program(path):
            self._ask("run", read_query(path), self._bindings)
        else:
            self._formula(read_query(path))

    def do_solver(self, name: str) -> None:
        """NAME: Change the solver."""
        settings: dict[str, Any] = self._explainer.settings | {"solver": name}
        changed = Explainer(self._model, **settings)
        self._explainer.close()
        self._explainer = click.get_current_context().with_resource(changed)

    def do_info(self, _: str) -> None:
        """: Describe the model."""
        say(description(self._model, None))

    def do_help(self, _: str) -> None:
        """: Show this list."""
        say("Type a query, such as MinimalSR(u, x), or a definition that ends in a semicolon.")
        say("End a line with \\ to continue it. Ctrl-C stops a query.")
        parts = {name: (do.__doc__ or "").partition(": ") for name, do in self._commands.items()}
        lines = [[f"  :{name} {usage}", text] for name, (usage, _, text) in parts.items()]
        say("\n".join(in_columns(lines)))

    def do_quit(self, _: str) -> None:
        """: Leave, as Ctrl-D does."""
        self.ended = True


def _entry(interactive: bool) -> str:
    """Read one entry. A line that ends with a backslash continues on the next."""
    lines = [input("xl> " if interactive else "")]
    while lines[-1].endswith("\\"):
        lines[-1] = lines[-1].removesuffix("\\")
        lines.append(input("... " if interactive else ""))
    return "\n".join(lines)


def _edit_lines(words: list[str]) -> None:
    """Give the prompt line editing, history and completion, if this Python has readline."""
    if sys.platform == "win32":
        return
    with suppress(ImportError):
        import readline

        readline.set_completer_delims(" \t(),.<>=|")
        readline.set_completer(
            lambda start, n: [*(w for w in words if w.startswith(start)), None][n]
        )
        readline.parse_and_bind("tab: complete")


@click.command("repl", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@options.let
@options.as_json
@options.solving
@options.loading
def command(
    path: str,
    lets: tuple[str, ...],
    as_json: bool,
    solving: options.Solving,
    loading: options.Loading,
) -> Exit:
    """Ask queries about MODEL one after another. The solvers keep what they learn.

    When the queries are piped in, the exit status is that of the worst of them.
    """
    model = loading.load(path)
    conversation = Conversation(solving.explainer(model), values.bindings(model, lets), as_json)
    if interactive := sys.stdin.isatty():
        _edit_lines(conversation.words())
        say(f"{headline(model)}\nType a query, or :help.")
    while not conversation.ended:
        try:
            conversation.answer(_entry(interactive))
        except EOFError:
            conversation.ended = True
            if interactive:
                say()
        except UnicodeDecodeError as error:
            raise QueryError(f"the input is not {error.encoding} text") from None
        except KeyboardInterrupt as stop:
            if not interactive or signal.SIGTERM in stop.args:
                raise
            remark("\nInterrupted.", keep="\n")
    return Exit.ANSWERED if interactive else Exit.gravest(conversation.statuses)
