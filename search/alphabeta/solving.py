"""Exact solving of a finite game, by null-window tests that close in on the value."""

from typing import Any

from planning.rules import Rules
from search.alphabeta import pruning
from search.alphabeta.lines import LONGEST
from search.alphabeta.node import visit
from search.alphabeta.path import Path, advance
from search.alphabeta.scores import INFINITE, ceiling, distance, encode, ending
from search.alphabeta.worker import Worker

_LINE_NODES = 2000


def solve(rules: Rules, worker: Worker, state: Any, path: Path, plies: int) -> int:
    """The exact score of a root from which the game lasts at most `plies`."""
    lower, upper = pruning.score_bounds(rules, worker, state, path)
    if worker.excluded:
        lower = -INFINITE
    taint, probe = 0, _next_probe(worker, lower, upper, plies)
    while probe != INFINITE:
        score = visit(rules, worker, state, path, probe - 1, probe, plies, True)
        taint |= worker.taint
        if worker.aborted:
            return 0
        if score >= probe:
            lower, worker.root_hint = score, worker.hint(0)
        else:
            upper = score
        probe = _next_probe(worker, lower, upper, plies)
    if lower == upper and _trace_line(rules, worker, state, path, lower, plies):
        worker.taint = taint
        return lower
    # The value is none of win, draw and loss.
    return visit(rules, worker, state, path, -INFINITE, INFINITE, plies, True)


def _trace_line(
    rules: Rules, worker: Worker, state: Any, path: Path, score: int, plies: int
) -> bool:
    """Follow actions that keep the score. The table mostly knows them from the proof.

    Where a game's `outlook` did the proving, they can cost more than the value did. A drawn line is
    then cut short.
    """
    if not rules.deterministic:
        return False
    lines, exact, spare = worker.lines, score, worker.budget.done * 9 // 8 + _LINE_NODES
    while path.ply < LONGEST and (path.ply == 0 or score != 0 or worker.budget.done < spare):
        lines.clear(path.ply)
        found = visit(rules, worker, state, path, score - 1, score, plies - path.ply, True)
        if worker.aborted or found < score:
            break
        action = lines.first(path.ply)
        lines.actions[path.ply], lines.lengths[0], lines.scores[0] = action, path.ply + 1, exact
        after, reward = rules.step(state, action)
        if rules.terminal(after):
            return True
        sign, path = advance(rules, worker.discount, rules.player(state), after, reward, path)
        state, score = after, sign * score
    return path.ply > 0 or worker.aborted


def _next_probe(worker: Worker, lower: int, upper: int, plies: int) -> int:
    """The score to test next, or `INFINITE` once the bounds agree in rank.

    Wins and losses are ranked by speed and bisected. Early probes lean to the quick ends, which
    are cheap to test, as in Pons's Connect Four solver.
    """
    if not worker.bounded or not worker.low < 0 < worker.high:
        return INFINITE
    least, most = _rank(worker, lower, plies), _rank(worker, upper, plies)
    if least >= most:
        return INFINITE
    middle = (least + most) // 2
    if middle <= 0 and -(-least // 2) < middle:
        middle = -(-least // 2)
    elif middle >= 0 and most // 2 > middle:
        middle = most // 2
    if middle >= 0:
        return ceiling(worker.high, plies - middle)
    return ending(worker.low, plies + 1 + middle) + 1


def _rank(worker: Worker, score: int, plies: int) -> int:
    """`plies` for a win at once and 1 for the slowest, the reverse for losses, otherwise 0."""
    if abs(score) >= INFINITE - 1:
        return plies if score > 0 else -plies
    speed = max(plies + 1 - distance(score), 0) if distance(score) else 0
    return speed if score > encode(worker.high) else -speed if score < encode(worker.low) else 0
