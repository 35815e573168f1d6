"""The command line. Each command is a module, imported only when it runs."""

import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import click

from xailogic.cli.terminal import Exit, complain, prepare_streams
from xailogic.errors import XailogicError

COMMANDS = {
    "explain": "Explain a model's predictions on the rows of a data file.",
    "rules": "Find a few rules that cover the rows of each class.",
    "query": "Answer a formula or a logic program.",
    "repl": "Ask queries one after another.",
    "compile": "Write a query as a file for a stock solver.",
    "order": "Prove that an order is strict and partial.",
    "audit": "Prove or refute properties of a model.",
    "report": "Write a page on a model: its checks, its rules and its rows.",
    "rectify": "Make a model obey a rule, and change nothing else.",
    "translate": "Translate a model into another language, with a proof.",
    "equiv": "Prove two models equivalent, or find where they differ.",
    "map": "Show which translations are polynomial.",
    "bench": "Compare solvers on the same queries.",
    "check": "Check a certificate.",
    "info": "Describe a model: its language, classes and features.",
}


class Commands(click.Group):
    """The group of all commands. It lists them without importing any."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command {cmd_name!r}: choose {', '.join(COMMANDS)}.")
        command: click.Command = import_module(f"xailogic.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 answered, 1 refuted, 2 bad input, 3 time ran out, 4 solvers disagreed,"
    " 130 interrupted.",
)
@click.version_option(package_name="xailogic")
def commands() -> None:
    """Exact answers about classifiers, by logic."""


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        context = commands.make_context("xailogic", list(arguments) or ["--help"])
        with context, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            status = commands.invoke(context)
        return int(status or Exit.ANSWERED)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "xailogic"
        complain(f"{' '.join(error.format_message().split())} (see {path} --help)")
    except XailogicError as error:
        complain(error)
        return Exit.after(error)
    except BrokenPipeError:
        return Exit.CLOSED_PIPE
    except OSError as error:
        complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    except MemoryError:
        complain("the work needs more memory than there is")
    return Exit.BAD_INPUT


class _Interruptions:
    """Turns Ctrl-C and SIGTERM into `KeyboardInterrupt`, and remembers which one came."""

    def __init__(self) -> None:
        self.last: int | None = None
        self._numbers = [
            n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN
        ]
        for number in self._numbers:
            signal.signal(number, self._raise)
        sys.unraisablehook = self._swallowed

    def _raise(self, number: int, _: object) -> NoReturn:
        self.last = number
        raise KeyboardInterrupt(number)

    def _swallowed(self, event: Any) -> None:
        """Send the signal again if it came during a finaliser, where Python drops exceptions."""
        if self.last is None:
            sys.__unraisablehook__(event)
        elif isinstance(event.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, os.kill, (os.getpid(), self.last)).start()

    def end(self) -> None:
        """Let a further signal end the process at once."""
        for number in self._numbers:
            signal.signal(number, signal.SIG_DFL)


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    interruptions = _Interruptions()
    prepare_streams()
    try:
        status = run(sys.argv[1:])
    except (Exception, KeyboardInterrupt):
        # A library may turn an interruption into an error of its own.
        if interruptions.last is not None:
            status = 128 + interruptions.last
            complain("interrupted")
        else:
            # Python's own status for this would be 1, which here means "refuted".
            status = Exit.BUG
            traceback.print_exc()
    interruptions.end()
    if status != Exit.ANSWERED:
        # Output that could not be written is still in the buffer, and Python would try again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)
