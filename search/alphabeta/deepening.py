"""Iterative deepening: one root search after another, until the value is proven."""

from typing import Any

from planning.compiler import provides
from planning.rules import Rules
from search.alphabeta.node import visit
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, decode, distance, encode
from search.alphabeta.solving import solve
from search.alphabeta.worker import GUESSED, Worker

_SHARED_PLIES = 6
_CONFIRMING_NODES = 20_000


def deepen(rules: Rules, worker: Worker, state: Any, limit: int) -> None:
    """Search to `limit` plies, or until the value is proven or the worker is stopped.

    The answer is in the finished rows of `worker.lines`. A stopped search can be resumed.
    """
    lines = worker.lines
    worker.aborted = False
    while worker.depth < limit:
        depth = limit if worker.solving else worker.depth + 1
        settled = _search_lines(rules, worker, state, depth)
        if worker.aborted:
            # The best action so far came first, so one that has replaced it is better.
            if lines.count == 1 and lines.lengths[0] and not worker.solving:
                score = int(lines.scores[0])
                lines.proven[0] = score > 0 and _is_proven(worker, score, GUESSED)
                lines.copy(0, lines.finished(0))
            return
        lines.finish()
        worker.depth = depth
        if worker.gambles and worker.selective and not settled:
            settled = _confirm(rules, worker, state, depth)
        if worker.reporting:
            worker.budget.poll()  # which brings its count up to date
        if (worker.reporting and worker.report()) or settled or worker.aborted:
            return


def _search_lines(rules: Rules, worker: Worker, state: Any, depth: int) -> bool:
    """Fill the pending rows, and say whether a deeper search could not change them."""
    lines, settled = worker.lines, True
    worker.shared_depth = max(depth - _SHARED_PLIES, 3)
    for number in range(lines.count):
        worker.excluded, previous = number, lines.finished(number)
        worker.root_hint = worker.hint(previous) if lines.lengths[previous] else -1
        score = _search_root(rules, worker, state, depth, int(lines.scores[previous]))
        if worker.aborted:
            return False
        lines.proven[0] = _is_proven(worker, score, worker.taint)
        lines.copy(0, lines.pending(number))
        # A quicker end may still lie between the horizon and the one that the table knew of.
        quickest = worker.taint & GUESSED == 0 or distance(score) <= depth + 1
        settled = settled and bool(lines.proven[0]) and quickest
    return settled


def _confirm(rules: Rules, worker: Worker, state: Any, depth: int) -> bool:
    """If gambling found forced ends, try to prove them soundly, for about as many nodes again."""
    lines, longest = worker.lines, 0
    for number in range(lines.count):
        score = int(lines.scores[lines.finished(number)])
        longest = max(longest, distance(score) if worker.is_decisive(score) else depth + 2)
    if longest > depth + 1:
        return False
    allowed, settled = 2 * worker.budget.done + _CONFIRMING_NODES, False
    worker.selective = False
    for plies in range(1, longest + 1):
        settled = _search_lines(rules, worker, state, plies)
        if settled or worker.aborted or worker.budget.done > allowed:
            break
    worker.selective = True
    if settled:
        lines.finish()
    return settled


def _is_proven(worker: Worker, score: int, taint: int) -> bool:
    sound = not (worker.selective or worker.narrowed)
    return taint & GUESSED == 0 or (worker.is_decisive(score) and sound)


def _search_root(rules: Rules, worker: Worker, state: Any, depth: int, expected: int) -> int:
    carried = 0.0
    if worker.evaluator.incremental:
        carried = worker.evaluator.sum(rules, state)
    path = Path(0.0, 1.0, carried, 0, 0, 0)
    worker.lines.clear(0)
    if worker.solving:
        return solve(rules, worker, state, path, depth)
    alpha, beta, slack = -INFINITE, INFINITE, 0.0
    if provides(rules.model, "futility_margin") and worker.selective and depth >= 5:
        slack = rules.model.futility_margin / 4  # a narrow window round the last value is cheaper
        alpha, beta = encode(decode(expected) - slack), encode(decode(expected) + slack)
    while True:
        score = visit(rules, worker, state, path, alpha, beta, depth, True)
        if worker.aborted or alpha < score < beta:
            return score
        slack *= 2.0
        if score <= alpha:
            alpha = encode(decode(score) - slack)
        else:
            beta, worker.root_hint = encode(decode(score) + slack), worker.hint(0)
