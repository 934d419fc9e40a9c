"""One call of minimax: its table, its threads and its answer."""

import contextlib
import dataclasses
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from planning.budget import Budget, ProgressOption
from planning.compiler import kernel, provides
from planning.compiler.struct import fingerprint
from planning.limit import Limit, Stop
from planning.rules import Rules, Store, values_in
from search.alphabeta.deepening import deepen
from search.alphabeta.result import Line, MinimaxResult
from search.alphabeta.scores import MAX_PLY, decode, distance
from search.alphabeta.table import NEVER, Table, TranspositionTable
from search.alphabeta.worker import MoveFilter, Worker
from search.evaluators import Compiled, for_thread
from search.repetitions import drawing_keys

_FIRST_PAIRS = 1 << 11
_GROWTH = 8
_WRITES_PER_PAIR = 12  # before growing: a crowded table that fits the cache beats a roomy one
_PAIRS_PER_SECOND = 1 << 19
_FALLBACK = Limit(seconds=0.03)


class Request(NamedTuple):
    """The arguments of `minimax`."""

    state: Any
    limit: Limit | None
    lines: int
    history: list[Any]
    actions: list[Any] | None
    move_filter: MoveFilter | None
    threads: int
    most_pairs: int
    table: TranspositionTable | None
    progress: ProgressOption
    on_depth: Callable[[MinimaxResult], object] | None
    cancel: threading.Event | None


@kernel
def _search(rules: Rules, worker: Worker, root: Store, depth: int) -> None:
    deepen(rules, worker, root[0], depth)


class Run:
    """Checks a request, and carries it out."""

    def __init__(self, rules: Rules, evaluator: Compiled, request: Request) -> None:
        self.rules, self.evaluator, self.request = rules, evaluator, request
        self.game, state = rules.source, request.state
        self.budget = Budget(
            "minimax",
            request.limit,
            "nodes",
            ("depth",),
            request.progress,
            self._details,
            request.cancel,
        )
        self.root = rules.check_state(state)
        if self.game.terminal(state):
            raise ValueError(
                f"there is nothing to search: {self.game.format(state)} is already over"
            )
        self.candidates, self.lines = self._candidates(), request.lines
        if self.lines > 1:
            self.lines = min(
                self.lines, len(self.candidates) or len(list(self.game.actions(state))) or 1
            )
        self.drawing_keys = drawing_keys(rules, state, request.history)
        self.workers: list[Worker] = []

    def _candidates(self) -> Store:
        given, state = self.request.actions, self.request.state
        if given == []:
            raise ValueError("actions is empty: give at least one, or None for all")
        return self.rules.check_actions(state, given or ())

    def result(self) -> MinimaxResult:
        request, budget = self.request, self.budget
        exact = request.limit is None or not request.limit.given()
        depth = min(budget.allowed("depth"), MAX_PLY)
        solving = exact and self.rules.deterministic and provides(self.game, "plies_left")
        if solving:
            depth = min(max(int(self.game.plies_left(request.state)), 1), MAX_PLY)  # type: ignore[attr-defined]
        table = request.table.claim(self._owner()) if request.table else self._own_table()
        with budget, room_to_recurse(self.rules):
            worker = self._in_threads(budget, table, request.threads, depth, solving, exact)
        stop = budget.stop
        if solving and stop is Stop.INTERRUPTED and worker.depth < depth:
            # A proof cut short has no opinion, so a quick search through its table decides.
            with Budget("minimax", _FALLBACK, "nodes") as brief, room_to_recurse(self.rules):
                worker = self._in_threads(brief, worker.table, 1, MAX_PLY, False, False)
        elif stop is Stop.SECONDS and not worker.lines.lengths[worker.lines.finished(0)]:
            # A little late is better than the first legal action.
            with Budget("minimax", _FALLBACK, "nodes") as brief, room_to_recurse(self.rules):
                worker = self._in_threads(brief, worker.table, 1, 1, False, False)
            worker.aborted = True
        return self._result(worker, stop)

    def _owner(self) -> object:
        """All that the table's scores depend on."""
        if self.game.discount < 1:
            return object()  # a score found under a deep discount is too coarse for another root
        evaluator, game = self.evaluator, self.game
        weights = zlib.crc32(getattr(evaluator, "weights", b""))
        return (
            game.__binding__,  # type: ignore[attr-defined]
            self.rules.interpreted, fingerprint(evaluator), weights, self.request.move_filter,
        )  # fmt: skip

    def _own_table(self) -> Table:
        """Small, to grow on demand. Growing takes time, so under a clock it is sized at once."""
        limit, threads = self.request.limit, self.request.threads
        if limit is None or limit.seconds is None:
            return self._with_room(
                Table.with_pairs(min(_FIRST_PAIRS, self.request.most_pairs)), threads
            )
        wanted = limit.seconds * threads * (_PAIRS_PER_SECOND >> 7 * self.rules.interpreted)
        wanted = min(
            wanted, limit.nodes or wanted, _FIRST_PAIRS << min(2 * (limit.depth or 30), 60)
        )
        return Table.with_pairs(
            min(max(1 << int(wanted).bit_length(), _FIRST_PAIRS), self.request.most_pairs)
        )

    def _with_room(self, table: Table, threads: int) -> Table:
        table.room = (
            _WRITES_PER_PAIR * table.pairs() // threads
            if table.pairs() < self.request.most_pairs
            else NEVER
        )
        return table

    def _in_threads(
        self, budget: Budget, table: Table, threads: int, depth: int, solving: bool, exact: bool
    ) -> Worker:
        """Search until one thread has finished or the budget is spent. Gives the furthest on."""
        busy = np.zeros(1 << 15, np.int64) if threads > 1 else None
        self.workers = [self._worker(number, table, budget, solving) for number in range(threads)]
        for worker in self.workers:
            worker.busy, worker.selective = busy, worker.gambles and not exact
        self.workers[0].reporting, self.workers[0]._on_depth = (
            self.request.on_depth is not None,
            self._report,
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
                table.enlarged(min(_GROWTH * table.pairs(), self.request.most_pairs)), threads
            )
            budget.in_threads(threads, work)
        workers, self.workers = self.workers, []
        return max(workers, key=lambda worker: (not worker.aborted, worker.depth))

    def _worker(self, number: int, table: Table, budget: Budget, solving: bool) -> Worker:
        evaluator = for_thread(self.evaluator, number)
        worker = Worker(self.rules, evaluator, table, budget, self.lines, self.request.move_filter)
        worker.solving, worker.candidates = solving, self.candidates
        for key in self.drawing_keys:
            worker.remember(key)
        return worker

    def _report(self) -> bool:
        assert self.request.on_depth is not None
        return self.request.on_depth(self._result(self.workers[0], Stop.DEPTH)) is True

    def _lines(self, worker: Worker) -> list[Line]:
        found = []
        for row in map(worker.lines.finished, range(self.lines)):
            if actions := worker.lines.read(row):
                score, proven = int(worker.lines.scores[row]), bool(worker.lines.proven[row])
                value = float(f"{decode(score):.12g}") + 0.0  # the digits that a score keeps
                plies = distance(score) if proven or worker.is_decisive(score) else 0
                move = self.game.format_action(self.request.state, actions[0])
                found.append(
                    Line(
                        move,
                        actions,
                        value,
                        proven,
                        plies if proven and plies else None,
                        plies or None,
                    )
                )
        return found

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"depth": self.workers[0].depth}
        for best in self._lines(self.workers[0])[:1]:
            details |= {"move": best.move, "value": best.value}
        return details

    def _result(self, worker: Worker, stop: Stop | None) -> MinimaxResult:
        lines = self._lines(worker)
        if not lines:  # stopped before one action was valued
            action = (values_in(self.candidates, 0, 1) or [*self.game.actions(self.request.state)])[
                0
            ]
            lines = [
                Line(
                    self.game.format_action(self.request.state, action),
                    (action,),
                    0.0,
                    False,
                    None,
                    None,
                )
            ]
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
            nodes=self.budget.total(),
            depth=worker.depth,
            lines=tuple(lines),
            stop=stop or Stop.NODES,
            seconds=self.budget.seconds,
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
