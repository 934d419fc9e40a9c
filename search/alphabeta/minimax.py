"""Minimax for any model with one player, or two who are opposed, with or without chance."""

import contextlib
import dataclasses
import numbers
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from planning.binding import falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import kernel, provides
from planning.compiler.struct import fingerprint
from planning.errors import ModelError
from planning.limit import Limit, Stop
from planning.model import Model, require, supports
from planning.rules import Rules, Store
from search.alphabeta.deepening import deepen
from search.alphabeta.scores import MAX_PLY, decode, distance
from search.alphabeta.table import NEVER, Table, TranspositionTable, pairs_in
from search.alphabeta.worker import Worker
from search.evaluators import Compiled, Evaluator, Linear, with_evaluator
from search.result import SearchResult

_FIRST_PAIRS = 1 << 11
_GROWTH = 8
_WRITES_PER_PAIR = 12  # before growing: a crowded table that fits the cache beats a roomy one
_PAIRS_PER_SECOND = 1 << 19
_FALLBACK = Limit(seconds=0.03)


class Line(NamedTuple):
    """One of the root's best actions, and the play expected after it."""

    move: str
    actions: tuple[Any, ...]
    value: float
    proven: bool
    distance: int | None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MinimaxResult(SearchResult):
    """What `minimax` found."""

    depth: int
    """The deepest search that was completed, in decisions."""
    lines: tuple[Line, ...]
    """The best lines, best first."""

    headline = ("move", "value", "proven", "distance", "depth", "nodes")


@falls_back
def minimax(
    game: Model,
    state: Any = None,
    limit: Limit | None = None,
    *,
    evaluator: Evaluator | None = None,
    lines: int = 1,
    history: Iterable[Any] = (),
    threads: int = 1,
    megabytes: float = 256,
    table: TranspositionTable | None = None,
    progress: ProgressOption = False,
) -> MinimaxResult:
    """Find the best action by iterative deepening alpha-beta, with expectations at chance nodes.

    Args:
        state: Where to search from; by default the start.
        limit: Depth, nodes or seconds. With none, the search goes on until the value is proven.
        evaluator: Values positions at the horizon; by default the game's own, or else zero.
        lines: How many of the best actions to value exactly.
        history: The states before `state`, for a game with a `repetition_limit`.
        megabytes: The most that this search's own transposition table may grow to.
        table: A table to use instead, and to keep for the next search.

    >>> import games
    >>> game = games.load("connect_four")
    >>> found = minimax(game, game.parse("4455"), Limit(depth=6))
    >>> found.value, found.proven, found.distance
    (1.0, True, 3)
    """
    check_searchable(game)
    for name, count in (("lines", lines), ("threads", threads)):
        if not isinstance(count, numbers.Integral) or count < 1:
            raise ValueError(f"{name} must be a positive integer, not {count!r}")
    state = game.start() if state is None else state
    history, most = list(history), pairs_in(megabytes)

    def run(rules: Rules, compiled: Compiled) -> MinimaxResult:
        search = _Search(rules, compiled, state, history, int(lines), most)
        return search.run(limit, int(threads), table, progress)

    return with_evaluator(game, evaluator, run)


def check_searchable(game: Model) -> None:
    """Refuse a model on which minimax would give a wrong answer."""
    require(game, "actions", "minimax")
    require(game, "outcomes", "minimax")
    if game.players > 2:
        raise ModelError(f"minimax takes one or two players, not {game.players}; search.mcts does")
    if supports(game, "sample_observation"):
        raise ModelError("minimax would see this model's hidden state; use search.pomcp")


@kernel
def _search(rules: Rules, worker: Worker, root: Store, depth: int) -> None:
    deepen(rules, worker, root[0], depth)


class _Search:
    def __init__(
        self,
        rules: Rules,
        evaluator: Compiled,
        state: Any,
        history: list[Any],
        lines: int,
        most: int,
    ) -> None:
        self.rules, self.evaluator, self.most = rules, evaluator, most
        self.game = game = rules.source
        self.root = rules.check_state(state)
        self.state = state
        if game.terminal(state):
            raise ValueError(f"there is nothing to search: {game.format(state)} is already over")
        self.lines = lines if lines == 1 else max(min(lines, len(list(game.actions(state)))), 1)
        self.history = rules.check_states(history) if provides(game, "repetition_limit") else None
        self.workers: list[Worker] = []

    def run(
        self,
        limit: Limit | None,
        threads: int,
        kept: TranspositionTable | None,
        progress: ProgressOption,
    ) -> MinimaxResult:
        budget = Budget("minimax", limit, "nodes", ("depth",), progress, self._details)
        exact = limit is None or not limit.given()
        depth = min(budget.allowed("depth"), MAX_PLY)
        solving = exact and self.rules.deterministic and provides(self.game, "plies_left")
        if solving:
            depth = min(max(int(self.game.plies_left(self.state)), 1), MAX_PLY)  # type: ignore[attr-defined]
        table = kept.claim(self._owner()) if kept else self._own_table(limit, threads)
        with budget, room_to_recurse(self.rules):
            worker = self._in_threads(budget, table, threads, depth, solving, exact)
        stop = budget.stop
        if solving and stop is Stop.INTERRUPTED and worker.depth < depth:
            # A proof cut short has no opinion, so a quick search through its table decides.
            with Budget("minimax", _FALLBACK, "nodes") as brief, room_to_recurse(self.rules):
                worker = self._in_threads(brief, worker.table, 1, MAX_PLY, False, False)
        return self._result(worker, stop, budget)

    def _owner(self) -> object:
        """All that the table's scores depend on."""
        if self.game.discount < 1:
            return object()  # a score found under a deep discount is too coarse for another root
        evaluator, game = self.evaluator, self.game
        weights = zlib.crc32(evaluator.weights) if isinstance(evaluator, Linear) else 0  # type: ignore[arg-type]
        return game.__binding__, self.rules.interpreted, fingerprint(evaluator), weights  # type: ignore[attr-defined]

    def _own_table(self, limit: Limit | None, threads: int) -> Table:
        """Small, to grow on demand. Growing takes time, so under a clock it is sized at once."""
        if limit is None or limit.seconds is None:
            return self._with_room(Table.with_pairs(min(_FIRST_PAIRS, self.most)), threads)
        wanted = limit.seconds * threads * (_PAIRS_PER_SECOND >> 7 * self.rules.interpreted)
        wanted = min(
            wanted, limit.nodes or wanted, _FIRST_PAIRS << min(2 * (limit.depth or 30), 60)
        )
        return Table.with_pairs(min(max(1 << int(wanted).bit_length(), _FIRST_PAIRS), self.most))

    def _with_room(self, table: Table, threads: int) -> Table:
        table.room = (
            _WRITES_PER_PAIR * table.pairs() // threads if table.pairs() < self.most else NEVER
        )
        return table

    def _in_threads(
        self, budget: Budget, table: Table, threads: int, depth: int, solving: bool, exact: bool
    ) -> Worker:
        """Search until one thread has finished or the budget is spent. Gives the furthest on."""
        busy = np.zeros(1 << 15, np.int64) if threads > 1 else None
        self.workers = [
            Worker(self.rules, self.evaluator, table, budget, self.lines, self.history)
            for _ in range(threads)
        ]
        for worker in self.workers:
            worker.busy, worker.solving, worker.selective = (
                busy,
                solving,
                worker.gambles and not exact,
            )

        def work(number: int, share: Budget) -> None:
            worker = self.workers[number]
            worker.budget, worker.table = (
                share,
                dataclasses.replace(table) if threads > 1 else table,
            )
            _search(self.rules, worker, self.root, depth)
            if not worker.aborted:
                budget.finish(Stop.DEPTH)

        budget.in_threads(threads, work)
        while budget.stop is None:  # the table is full; what it holds makes starting again cheap
            table = self._with_room(
                table.enlarged(min(_GROWTH * table.pairs(), self.most)), threads
            )
            budget.in_threads(threads, work)
        workers, self.workers = self.workers, []
        return max(workers, key=lambda worker: (not worker.aborted, worker.depth))

    def _lines(self, worker: Worker) -> list[Line]:
        found = []
        for row in map(worker.lines.finished, range(self.lines)):
            if actions := worker.lines.read(row):
                score, proven = int(worker.lines.scores[row]), bool(worker.lines.proven[row])
                value = float(f"{decode(score):.12g}") + 0.0  # the digits that a score keeps
                plies = distance(score) if proven else 0
                move = self.game.format_action(self.state, actions[0])
                found.append(Line(move, actions, value, proven, plies or None))
        return found

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"depth": self.workers[0].depth}
        for best in self._lines(self.workers[0])[:1]:
            details |= {"move": best.move, "value": best.value}
        return details

    def _result(self, worker: Worker, stop: Stop | None, budget: Budget) -> MinimaxResult:
        lines = self._lines(worker)
        if not lines:  # stopped before one action was valued
            action = next(iter(self.game.actions(self.state)))
            lines = [Line(self.game.format_action(self.state, action), (action,), 0.0, False, None)]
        best = lines[0]
        if not worker.aborted and stop is not Stop.INTERRUPTED:
            stop = Stop.PROVEN if all(line.proven for line in lines) else Stop.DEPTH
        return MinimaxResult(
            action=best.actions[0],
            move=best.move,
            line=best.actions,
            value=best.value,
            proven=best.proven,
            distance=best.distance,
            simulations=0,
            nodes=budget.done,
            depth=worker.depth,
            lines=tuple(lines),
            stop=stop or Stop.NODES,
            seconds=budget.seconds,
            compiled=not self.rules.interpreted,
        )


@contextlib.contextmanager
def room_to_recurse(rules: Rules) -> Iterator[None]:
    """Let the interpreter go as deep as compiled code does."""
    before = sys.getrecursionlimit()
    if rules.interpreted:
        sys.setrecursionlimit(before + 6 * MAX_PLY)
    try:
        yield
    finally:
        if rules.interpreted:
            sys.setrecursionlimit(before)
