"""The `plyward` command. Commands import the library when they run, so `--help` is instant."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from plyward.cli.analyse import analyse
from plyward.cli.compare import compare
from plyward.cli.match import match
from plyward.cli.output import INTERRUPTED
from plyward.cli.play import play
from plyward.cli.solve import solve
from plyward.cli.train import train
from plyward.faults import users_line
from plyward.text import one_line
from plyward.uci import main as uci

MISTAKE = 2
"""The exit status after a user's mistake."""

_CLOSED_PIPE = 141
_MISTAKES = (ValueError, TypeError, OSError, ImportError, MemoryError, OverflowError)

# Without markup, typer does not import rich.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (solve, analyse, play, match, train, compare):
    app.command()(_command)
app.command("uci", help="Be a chess engine, for a GUI or lichess-bot.")(uci)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"plyward {version('plyward')}")
        raise typer.Exit


@app.callback()
def _plyward(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Planning and game search. `plyward COMMAND --help` describes each command."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and give its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the letters of a user's label
        sys.stdout.reconfigure(errors="backslashreplace")
    command = typer.main.get_command(app)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", str(message))
            status = command.main(list(arguments) or ["--help"], "plyward", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`; Python would flush, and fail, again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except Exception as error:
        message = None if os.environ.get("PLYWARD_DEBUG") else _explain(error)
        if message is None:
            raise
        _say("error", message)
        return MISTAKE
    return status if isinstance(status, int) else 0


def _explain(error: Exception) -> str | None:
    """What the user did wrong, or None if the fault is Plyward's."""
    if hasattr(error, "format_message"):  # typer's
        return str(error.format_message())
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    text = "; ".join([str(error) or type(error).__name__, *getattr(error, "__notes__", ())])
    if place := users_line(error):
        return f"{place}: {type(error).__name__}: {text}"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return text if isinstance(error, _MISTAKES) else None


def _say(kind: str, message: str) -> None:
    print(f"plyward: {kind}: {one_line(message)}", file=sys.stderr)
