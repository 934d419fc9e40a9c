"""What can be said of a position without searching its actions."""

import math
from typing import Any

from planning.compiler import provides
from planning.errors import ModelError
from planning.rules import Rules
from search.alphabeta.ordering import priority
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, ceiling
from search.alphabeta.worker import Worker

_MARGIN = 1e-3


def heuristic(rules: Rules, worker: Worker, state: Any, path: Path) -> float:
    """The total that the evaluator expects, kept strictly inside the game's `value_range`."""
    if worker.evaluator.incremental:
        value = worker.evaluator.from_sum(path.carried)
    else:
        value = worker.evaluator.value(rules, state)
    if math.isnan(value):
        raise ModelError("the evaluator gave NaN")
    total = path.gained + path.weight * min(max(value, -1e300), 1e300)
    if worker.bounded:
        # Squeezing rather than clipping keeps the order of values that are out of scale.
        margin = _MARGIN * (worker.high - worker.low)
        inside = min(max(total, worker.low + margin), worker.high - margin)
        if inside != total:
            excess = min(max((total - inside) / margin, -1e8), 1e8)
            return inside + margin * excess / (1.0 + abs(excess))
    return total


def score_bounds(rules: Rules, worker: Worker, state: Any, path: Path) -> tuple[int, int]:
    """The worst and best that a position can score. No win is quicker than the next ply."""
    if provides(rules.model, "outlook") and worker.solving:
        low, high, soonest_loss, soonest_win = rules.model.outlook(state)
        return (
            -ceiling(-path.gained - path.weight * low, path.ply + soonest_loss),
            ceiling(path.gained + path.weight * high, path.ply + soonest_win),
        )
    if worker.bounded:
        return -ceiling(-worker.low, path.ply + 1), ceiling(worker.high, path.ply + 1)
    return -INFINITE, INFINITE


def reversible_plies(rules: Rules, state: Any) -> int:
    """How far back the same position could have stood."""
    if provides(rules.model, "reversible_plies"):
        return int(rules.model.reversible_plies(state))
    return 1 << 30


def repeats(rules: Rules, worker: Worker, state: Any, ply: int) -> bool:
    """Note a position on the current line, and say whether meeting it here is a draw."""
    trail: Any = worker.trail
    here, key, back = worker.trail_start + ply, rules.key(state), reversible_plies(rules, state)
    trail[here] = key
    for earlier in range(0 if back > ply else here - back, here if ply else 0):
        if trail[earlier] == key:
            return True
    return False


def is_drawn_by_count(rules: Rules, end: Any, reward: Any) -> bool:
    """Whether a game may have ended for too many reversible plies, which its key does not show."""
    if provides(rules.model, "reversible_plies"):
        return reversible_plies(rules, end) > 0 and rules.reward_to(0, 0, reward) == 0
    return False


def must_act(rules: Rules, state: Any) -> bool:
    """Whether the evaluator cannot be trusted here, as when a king is in check."""
    if provides(rules.model, "must_act"):
        return bool(rules.model.must_act(state))
    return False


def is_quiet(rules: Rules, state: Any, best: Any) -> bool:
    """Whether the evaluator should know a position's value, rather than leave it to quiescence."""
    if provides(rules.model, "noisy_actions"):
        return not must_act(rules, state) and priority(rules, state, best) <= 0
    return True
