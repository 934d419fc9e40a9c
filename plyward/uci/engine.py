"""The chess behind UCI: `search.minimax` with a kept table, an opening book, and `info` lines."""

import functools
import gc
import os
import time
from collections.abc import Callable
from typing import Any

import chess
import chess.polyglot

import search
from games.chess.game import Chess
from games.chess.notation import from_move, to_move
from games.chess.position import Position
from games.chess.scores import Score, score_of
from planning import Limit
from planning.budget import Progress
from plyward.uci.go import Go
from plyward.uci.position import CurrentGame
from search import LinearEvaluator, MinimaxResult, TranspositionTable
from search.alphabeta import Line
from search.alphabeta.scores import MAX_PLY

_UNSETTLED_STRETCH = 1.7
"""How much longer to think while the best move is changing."""
_PULSE_SECONDS = 1.0
_GLANCE = Limit(depth=1, nodes=2000)


class Engine:
    """Used from one thread. `say` takes a line of UCI, and `remark` a note for the user."""

    def __init__(
        self, settings: dict[str, Any], say: Callable[[str], None], remark: Callable[[str], None]
    ) -> None:
        self.settings, self.say, self.remark = settings, say, remark
        self.game, self.current = Chess(), CurrentGame()
        self.evaluator = self.game.default_evaluator()
        self.table = TranspositionTable(settings["Hash"])
        self.book: chess.polyglot.MemoryMappedReader | None = None
        self.threads = 0
        """How many the search is compiled for."""
        self.ready_at = 0.0

    def set_option(self, name: str, value: Any) -> None:
        """A value that is refused leaves the last one in force."""
        if name == "Hash":
            self.table = TranspositionTable(value)
        elif name == "Clear Hash":
            self.table.clear()
        elif name == "WeightsFile":
            self.game, self.evaluator = _load_weights(value)
            self.threads = 0
            self.table.clear()
        elif name == "BookFile":
            self.book = chess.polyglot.open_reader(os.path.expanduser(value)) if value else None
        self.settings[name] = value

    def prepare(self, hurried: bool = False) -> None:
        """Compile the search, or load it. If `hurried`, a new thread count waits for next time."""
        threads = self.settings["Threads"]
        if self.threads == threads or (self.threads and hurried):
            return
        search.minimax(
            self.game, None, Limit(depth=2), evaluator=self.evaluator, threads=threads,
            history=[self.game.start()], table=TranspositionTable(1), on_depth=lambda _: False,
        )  # fmt: skip
        gc.freeze()  # a full collection of Numba's objects would take a tenth of a second
        self.threads, self.ready_at = threads, time.perf_counter()

    def new_game(self) -> None:
        """Forget the last game."""
        self.table.clear()
        self.current.set("startpos")

    def set_position(self, text: str) -> None:
        """Follow a `position` command."""
        self.current.set(text)

    def think(self, go: Go) -> str:
        """What follows `bestmove`."""
        state, board = self.current.state, self.current.board
        legal = list(board.legal_moves)
        if not legal:
            self.say(f"info depth 0 score {'mate' if board.is_check() else 'cp'} 0")
            return "0000"
        allowed = [move for move in legal if move.uci() in go.moves]
        if go.moves and not allowed:
            self.remark("error: none of searchmoves is legal, so all moves are searched")
        if self.game.terminal(state):  # neither side can mate, whatever is played
            self.say(f"info depth 1 score cp 0 nodes 0 time 0 pv {(allowed or legal)[0]}")
            return (allowed or legal)[0].uci()
        analysing = go.infinite or go.moves or "mate" in go.numbers
        if self.book and self.settings["OwnBook"] and not analysing and self.book.get(board):
            self.remark("book move")
            return self.book.weighted_choice(board).move.uci()
        line = _Thought(self, go, state, forced=len(legal) == 1).best_line(allowed)
        return " ponder ".join(line[:2])


class _Thought:
    """One search, and its reports."""

    def __init__(self, engine: Engine, go: Go, state: Position, forced: bool) -> None:
        self.engine, self.go, self.state, self.forced = engine, go, state, forced
        self.began = self.spoke = time.perf_counter()
        self.last: MinimaxResult | None = None

    def best_line(self, allowed: list[chess.Move]) -> list[str]:
        engine, limit = self.engine, self._limit()
        run = functools.partial(
            search.minimax,
            engine.game,
            self.state,
            evaluator=engine.evaluator,
            lines=engine.settings["MultiPV"],
            history=engine.current.history,
            actions=[from_move(self.state, move) for move in allowed] or None,
            threads=engine.threads,
            megabytes=engine.settings["Hash"],
            table=engine.table if limit else None,  # a proof must not rest on selective scores
        )
        result = run(limit, progress=self._pulse, on_depth=self._on_depth, cancel=self.go.cancel)
        if result.depth == 0:  # stopped at once, where a glance is far better than no search
            result = run(_GLANCE)
        if self.last is None or (self.last.nodes, self.last.lines) != (result.nodes, result.lines):
            self._report(result)
        return self._notation(result.line)

    def _limit(self) -> Limit | None:
        """None, for `go mate` alone, makes the search full-width, so that it misses no mate."""
        engine, go = self.engine, self.go
        overhead = engine.settings["Move Overhead"] / 1000
        seconds = go.plan(engine.current.board.turn, overhead, engine.ready_at)
        if go.numbers.keys() == {"mate"}:
            return None
        if go.faults and not (go.numbers or go.infinite):
            return _GLANCE
        depth, nodes = go.numbers.get("depth", MAX_PLY), go.numbers.get("nodes")
        return Limit(
            seconds=seconds, depth=max(depth, 1), nodes=None if nodes is None else max(nodes, 1)
        )

    def _on_depth(self, result: MinimaxResult) -> bool:
        self._report(result)
        go, changed = self.go, self.last is not None and self.last.move != result.move
        self.last = result
        if (wanted := go.numbers.get("mate")) is not None:
            found = 0 < (self._score(result.lines[0]).mate or 0) <= wanted
            if found or (len(go.numbers) == 1 and result.depth >= 2 * wanted - 1):
                return True
        if self.forced and go.on_clock and not go.pondering:
            return True
        return go.is_enough(_UNSETTLED_STRETCH if changed else 1.0)

    def _pulse(self, progress: Progress) -> None:
        if time.perf_counter() - self.spoke >= _PULSE_SECONDS:
            self.engine.say(f"info {self._effort(progress.done)}")

    def _report(self, result: MinimaxResult) -> None:
        for number, line in enumerate(result.lines, 1):
            score = self._score(line)
            shown = f"cp {score.centipawns}" if score.mate is None else f"mate {score.mate}"
            self.engine.say(
                f"info depth {max(result.depth, 1)} multipv {number} score {shown} "
                f"{self._effort(result.nodes)} pv {' '.join(self._notation(line.actions))}"
            )

    def _score(self, line: Line) -> Score:
        return score_of(self.engine.game, line, self.engine.evaluator)

    def _effort(self, nodes: int) -> str:
        self.spoke = time.perf_counter()
        seconds = max(self.spoke - self.began, 1e-6)
        return f"nodes {nodes} nps {round(nodes / seconds)} time {round(1000 * seconds)}"

    def _notation(self, actions: tuple[int, ...]) -> list[str]:
        """A move's squares depend only on whose turn it is, so the line need not be played."""
        turns = self.state, self.state._replace(ply=self.state.ply + 1)
        return [to_move(turns[ply & 1], action).uci() for ply, action in enumerate(actions)]


def _load_weights(path: str) -> tuple[Chess, LinearEvaluator]:
    """The weights in a file, or else the shipped ones, and the features that they are for."""
    if not path:
        return Chess(), Chess().default_evaluator()
    evaluator = LinearEvaluator.load(os.path.expanduser(path))
    for game in Chess(), Chess("material"):
        if game.feature_count == len(evaluator.weights):
            search.evaluate(game, game.start(), evaluator)  # refuses another game's
            return game, evaluator
    raise ValueError(f"{path} holds {evaluator}, which do not fit chess")
