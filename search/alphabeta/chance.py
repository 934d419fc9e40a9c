"""Chance nodes: the mean over an action's outcomes, with Ballard's (1983) Star1 pruning."""

from typing import Any

from planning.errors import ModelError
from planning.model import PROBABILITY_TOLERANCE
from planning.rules import Rules
from search.alphabeta import node
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, TAG, decode, encode
from search.alphabeta.worker import Worker


def average(
    rules: Rules, worker: Worker, state: Any, action: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The expected score over an action's outcomes, stopping once the rest cannot matter."""
    at, mover = path.outcomes_at, rules.player(state)
    end = rules.outcomes(state, action, worker.outcomes, at)
    path = path._replace(outcomes_at=end)
    total, left = _total_probability(worker, at, end)
    certain, unseen, mean, taint = left == 1, 1.0, 0.0, 0
    for index in range(at, end):
        chance, after, reward = worker.outcomes[index]
        if chance == 0:
            continue
        chance, left = chance / total, left - 1
        unseen = max(unseen - chance, 0.0)
        at_best = mean + unseen * worker.high if left and unseen else mean
        at_worst = mean + unseen * worker.low if left and unseen else mean
        low = alpha if certain else _needed(decode(alpha), at_best, chance, -1)
        high = beta if certain else _needed(decode(beta), at_worst, chance, 1)
        score = node.arrive(
            rules, worker, mover, after, reward, path, low, high, depth, on_line and certain
        )
        if certain or worker.aborted:
            return score
        taint = worker.taint = taint | worker.taint
        if score <= low or score >= high:
            return encode((at_best if score <= low else at_worst) + chance * decode(score))
        mean += chance * decode(score)
    return encode(mean)


def _total_probability(worker: Worker, at: int, end: int) -> tuple[float, int]:
    """The sum of the outcomes' probabilities, and how many are possible."""
    total, possible, sound = 0.0, 0, True
    for index in range(at, end):
        chance = worker.outcomes[index][0]
        total, possible, sound = total + chance, possible + int(chance > 0), sound and chance >= 0
    if not (sound and abs(total - 1.0) <= PROBABILITY_TOLERANCE):
        raise ModelError("probabilities do not sum to 1; planning.check_model finds where")
    return total, possible


def _needed(target: float, others: float, chance: float, side: int) -> int:
    """The score at which one outcome takes the mean to `target`, moved outward past rounding."""
    value = (target - others + side * 1e-11 * (abs(target) + abs(others))) / chance
    return encode(value) + side * (TAG + 1) if abs(value) < 1e300 else side * INFINITE
