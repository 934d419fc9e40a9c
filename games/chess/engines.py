"""Other chess engines as bots, through python-chess's UCI client."""

import contextlib
import os
import re
import shlex
import shutil
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import chess
import chess.engine
from chess.engine import EngineError, SimpleEngine

from games.bots import Bot, Turn
from games.chess import is_chess, notation
from games.chess.position import Position
from planning import Limit, Model
from planning.budget import Progress
from planning.registry import suggest

_PATIENCE_SECONDS = 10.0
"""How long an engine may take over `uci`, or beyond its time over a move."""
_PREPARING_SECONDS = 180.0
"""How long it may take over `isready`, where it may load a network or compile."""
_DEFAULT_SECONDS = 0.1


class UciBot(Bot):
    """Plays by a UCI engine. Keywords other than the limits are the engine's own options."""

    watches_its_start = True

    def __init__(
        self,
        command: str | os.PathLike[str] | Sequence[str],
        /,
        seconds: float | None = None,
        depth: int | None = None,
        nodes: int | None = None,
        **options: Any,
    ) -> None:
        self.command = _resolve(command)
        self.limit, self.options = Limit(seconds=seconds, depth=depth, nodes=nodes), options
        self.name = f"uci:{shlex.join(self.command)}"
        self._process: _Process | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_process": None}  # a copy starts an engine of its own

    def new_game(self, game: Model) -> None:
        if not is_chess(game):
            raise ValueError(f"{self.name} plays chess, not {type(game).__name__}")
        if self._process is None or self._process.engine.returncode.done():
            self._process = _Process(self.command, self.options)
        # The client sends `ucinewgame` and `isready` only with a search, so this is a token one.
        self._process.game = object()
        self._play(chess.Board(), chess.engine.Limit(time=0.01, depth=1), _PREPARING_SECONDS)

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        if self._process is None:
            self.new_game(game)
        assert self._process is not None
        state, began = game.adopt(state), time.perf_counter()
        history = turn.history or getattr(state, "history", ())
        board = self._process.follow([*history, state])
        if callable(report := turn.progress):
            self._process.client.on_line = lambda: report(
                Progress(time.perf_counter() - began, 0, None, "nodes", {})
            )
        return self._play(board, self._limit(board, turn), _PATIENCE_SECONDS)

    def close(self) -> None:
        """End the engine now. It also ends with the bot, or with Python."""
        if self._process is not None:
            self._process.close()
        self._process = None

    def _limit(self, board: chess.Board, turn: Turn) -> chess.engine.Limit:
        own = self.limit
        limit = chess.engine.Limit(time=own.seconds, depth=own.depth, nodes=own.nodes)
        if turn.increment is not None and own.seconds is None:
            clocks = turn.clock, turn.opponents_clock
            limit.white_clock, limit.black_clock = clocks if board.turn else clocks[::-1]
            limit.white_inc = limit.black_inc = turn.increment
        elif turn.seconds is not None:
            limit.time = min(turn.seconds, own.seconds or turn.seconds)
        elif not own.given():
            limit.time = _DEFAULT_SECONDS
        return limit

    def _play(self, board: chess.Board, limit: chess.engine.Limit, patience: float) -> str:
        """The engine's move, legal or not. After any fault, the next game gets a new process."""
        process = self._process
        assert process is not None
        process.engine.timeout = patience
        try:
            return (
                process.engine.play(board, limit, game=process.game).move or chess.Move.null()
            ).uci()
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise TimeoutError(f"{self.name} gave no move, {patience:g} s late") from None
            if isinstance(error, EngineError) and (move := re.search(r"uci.*?'(.*?)'", str(error))):
                return move[1]
            if isinstance(error, EngineError):
                raise ChildProcessError(f"{self.name}: {error}") from None
            raise
        finally:
            process.client.on_line = None


class _Client(chess.engine.UciProtocol):
    """Passes on each sign of life."""

    on_line: Callable[[], object] | None = None

    def line_received(self, line: str) -> None:
        if on_line := self.on_line:
            on_line()


class _Process:
    """A running engine, and the game that it has been told of."""

    def __init__(self, command: list[str], options: dict[str, Any]) -> None:
        self.engine = _launch(command)
        self.client: Any = self.engine.protocol
        self.close = weakref.finalize(self, _end, self.engine)
        self.game = object()
        self._states: list[Position] = []
        self._board = chess.Board()
        try:
            self.engine.configure({self._option(key): value for key, value in options.items()})
        except (EngineError, ValueError) as error:
            self.close()
            raise ValueError(f"{shlex.join(command)}: {error}") from None

    def _option(self, key: str) -> str:
        """The engine's name for an option, in which a SPEC writes `_` for a space."""
        names = {re.sub(r"[\W_]", "", name).lower(): name for name in self.engine.options}
        if name := names.get(re.sub(r"[\W_]", "", key).lower()):
            return name
        choices = ["seconds", "depth", "nodes", *(n.replace(" ", "_") for n in names.values())]
        raise ValueError(f"it has no option {key!r}: {suggest(key, choices)}")

    def follow(self, states: list[Position]) -> chess.Board:
        """The last state as a board with its moves. Only those since the last call are found."""
        known = len(self._states)
        if not known or states[:known] != self._states:
            self._board, known = notation.to_board(states[0]), 1
        for state in states[known:]:
            self._board = _advanced(self._board, notation.to_board(state))
        self._states = states
        return self._board


def _advanced(board: chess.Board, goal: chess.Board) -> chess.Board:
    """`board` after the move that leads to `goal`, or `goal` itself if none does."""
    vacated = board.occupied & ~goal.occupied
    for move in list(board.generate_legal_moves(vacated)):
        board.push(move)
        if chess.BaseBoard.__eq__(board, goal):
            return board
        board.pop()
    return goal


def _resolve(command: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    """A program's path, which may have spaces, or a command with arguments. No shell sees it."""
    if isinstance(command, (str, os.PathLike)):
        text = os.fspath(command).strip()
        whole = shutil.which(os.path.expanduser(text)) or os.path.exists(text)
        command = [text] if whole else shlex.split(text, posix=os.name != "nt")
    if not command:
        raise ValueError("say which engine to run, as in uci:stockfish")
    name = os.path.expanduser(command[0])
    program = shutil.which(name) or shutil.which(os.path.abspath(name))
    if program is None:
        fault = "is not a program that can be run" if os.path.exists(name) else "was not found"
        raise ValueError(f"the engine {command[0]!r} {fault}")
    return [os.path.abspath(program), *command[1:]]


def _launch(command: list[str]) -> SimpleEngine:
    """Start from a daemon thread, so that the client's thread is one, and Python can exit."""
    started: Future[SimpleEngine] = Future()

    def start() -> None:
        try:
            started.set_result(SimpleEngine.popen(_Client, command, timeout=_PATIENCE_SECONDS))
        except BaseException as error:
            started.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    try:
        return started.result()
    except (EngineError, OSError) as error:
        why = str(error) or f"no uciok within {_PATIENCE_SECONDS:g} s"
        raise ValueError(f"{shlex.join(command)} does not answer as a UCI engine: {why}") from None


def _end(engine: SimpleEngine) -> None:
    engine.timeout = 0.5
    with contextlib.suppress(EngineError, TimeoutError):
        engine.quit()
    engine.close()  # kills it, if need be
    with contextlib.suppress(TimeoutError):
        engine.returncode.result(1.0)
