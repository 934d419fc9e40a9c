"""Plyward as a chess engine that speaks UCI. Only `engine` imports anything heavy."""

import contextlib
import os
import sys

from plyward.uci.session import Session


def main() -> None:
    """Speak UCI on standard input and output, until `quit` or the end of input."""
    # A descriptor of its own, since a thread that is blocked on the standard one can hold up
    # the interpreter's exit.
    commands = open(os.dup(sys.stdin.fileno()), encoding="utf-8-sig", errors="replace")  # noqa: SIM115
    with contextlib.suppress(KeyboardInterrupt):
        Session(commands, _write).run()


def _write(line: str) -> None:
    os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))
