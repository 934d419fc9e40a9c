"""Iterative deepening: one root search after another, until the value is proven."""

from typing import Any

from planning.compiler import provides
from planning.rules import Rules
from search.alphabeta.node import visit
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, distance, encode
from search.alphabeta.solving import solve
from search.alphabeta.worker import GUESSED, Worker

_SHARED_PLIES = 6


def deepen(rules: Rules, worker: Worker, state: Any, limit: int) -> None:
    """Search to `limit` plies, or until the value is proven or the worker is stopped.

    The answer is in the finished rows of `worker.lines`. A stopped search can be resumed.
    """
    lines = worker.lines
    worker.aborted = False
    _note_history(rules, worker)
    while worker.depth < limit:
        depth = limit if worker.solving else worker.depth + 1
        worker.shared_depth = max(depth - _SHARED_PLIES, 3)
        settled, decisive = True, True
        for number in range(lines.count):
            worker.excluded = number
            previous = lines.finished(number)
            worker.root_hint = worker.hint(previous) if lines.lengths[previous] else -1
            score = _search_root(rules, worker, state, depth)
            if worker.aborted:
                # The best action so far came first, so one that has replaced it is better.
                if lines.count == 1 and lines.lengths[0] and not worker.solving:
                    lines.proven[0] = (
                        _is_proven(worker, int(lines.scores[0]), GUESSED) and lines.scores[0] > 0
                    )
                    lines.copy(0, previous)
                return
            lines.proven[0] = _is_proven(worker, score, worker.taint)
            lines.copy(0, lines.pending(number))
            decisive = decisive and _is_decisive(worker, score)
            # A quicker end may still lie between the horizon and the one that the table knew of.
            settled = settled and bool(lines.proven[0]) and (
                worker.taint & GUESSED == 0 or distance(score) <= depth + 1
            )  # fmt: skip
        if not _contradicts(worker, decisive):
            for number in range(lines.count):
                lines.copy(lines.pending(number), lines.finished(number))
        worker.depth = depth
        if settled:
            return
        if worker.gambles and worker.selective and decisive:
            worker.selective, worker.checking, worker.depth = (
                False,
                True,
                0,
            )  # only a sound search proves


def _contradicts(worker: Worker, decisive: bool) -> bool:
    """Whether a sound search that is checking a forced end has yet to get as deep as that end."""
    claimed = distance(int(worker.lines.scores[worker.lines.finished(0)]))
    return worker.checking and not decisive and worker.depth + 1 < claimed


def _is_decisive(worker: Worker, score: int) -> bool:
    """Heuristic values lie strictly inside the game's range, so one at its edge is a forced end."""
    return worker.bounded and (score >= encode(worker.high) or score <= encode(worker.low))


def _is_proven(worker: Worker, score: int, taint: int) -> bool:
    return taint & GUESSED == 0 or (_is_decisive(worker, score) and not worker.selective)


def _search_root(rules: Rules, worker: Worker, state: Any, depth: int) -> int:
    carried = 0.0
    if worker.evaluator.incremental:
        carried = worker.evaluator.sum(rules, state)  # type: ignore[union-attr]
    path = Path(0.0, 1.0, carried, 0, 0, 0)
    worker.lines.clear(0)
    if worker.solving:
        return solve(rules, worker, state, path, depth)
    return visit(rules, worker, state, path, -INFINITE, INFINITE, depth, True)


def _note_history(rules: Rules, worker: Worker) -> None:
    """Put on the trail the earlier positions whose next occurrence would end the game."""
    if (
        provides(rules.model, "repetition_limit")
        and worker.history is not None
        and worker.trail is not None
    ):
        keys, count = worker.trail, len(worker.history)
        for index in range(count):
            keys[index] = rules.key(worker.history[index])
        keys[:count].sort()
        worker.trail_start = run = 0
        previous = 0
        for index in range(count):
            run = run + 1 if index and keys[index] == previous else 1
            previous = int(keys[index])
            if run == rules.model.repetition_limit - 1:
                keys[worker.trail_start] = previous
                worker.trail_start += 1
