"""Chess engines for tests: Debian's, Plyward's own, and one that misbehaves to order."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

PLYWARD = [sys.executable, "-m", "plyward", "uci"]

_SCRIPTED = """
import os, sys, time
import chess

fault, log = sys.argv[1], open(sys.argv[2], "a", buffering=1)
print("pid", os.getpid(), file=log)
for line in sys.stdin:
    log.write(line)
    words = line.split()
    if words == ["uci"]:
        print("option name Skill Level type spin default 1 min 0 max 9\\nuciok", flush=True)
    elif words == ["isready"]:
        print("readyok", flush=True)
    elif words[0] == "position":
        board = chess.Board(" ".join(words[2:8])) if words[1] == "fen" else chess.Board()
        for move in words[words.index("moves") + 1 :] if "moves" in words else ():
            board.push_uci(move)
    elif words[0] == "go":
        move = min(move.uci() for move in board.legal_moves)
        if board.ply() == 2:  # so only as White
            if fault == "crash":
                os._exit(3)
            time.sleep(1000 * (fault == "hang"))
            move = "a1a8" if fault == "illegal" else move
        print("bestmove", move, flush=True)
    elif words == ["quit"]:
        break
"""


def installed(name):
    """An engine's path. Tests that need it skip without it, except in CI."""
    path = shutil.which(name) or shutil.which(name, path="/usr/games")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


class Scripted:
    """An engine that plays its first move in alphabetical order, and logs what it is told."""

    def __init__(self, folder, fault="none"):
        script, self.log = Path(folder, "an engine.py"), Path(folder, "engine.log")
        script.write_text(_SCRIPTED)
        self.spec = "uci:" + shlex.join([sys.executable, str(script), fault, str(self.log)])

    def heard(self, command):
        return [line for line in self.log.read_text().splitlines() if line.split()[0] == command]

    def running(self):
        stats = [Path(f"/proc/{line.split()[1]}/stat") for line in self.heard("pid")]
        return [stat for stat in stats if stat.exists() and ") Z" not in stat.read_text()]
