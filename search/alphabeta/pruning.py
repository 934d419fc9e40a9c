"""Ways to settle a position without searching its actions. Some are sound, some a game's gamble."""

import math
from typing import Any

from planning.compiler import provides
from planning.errors import ModelError
from planning.rules import Rules
from search.alphabeta.ordering import priority
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, ceiling, encode
from search.alphabeta.worker import Worker

FUTILE_DEPTH = 3
_MARGIN = 1e-3


def heuristic(rules: Rules, worker: Worker, state: Any, path: Path) -> float:
    """The total that the evaluator expects, kept strictly inside the game's `value_range`."""
    if worker.evaluator.incremental:
        value = worker.evaluator.from_sum(path.carried)  # type: ignore[union-attr]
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


def repeats(worker: Worker, key: int, ply: int) -> bool:
    """Note a position on the current line, and say whether meeting it here is a draw."""
    if worker.trail is None:
        return False
    here = worker.trail_start + ply
    worker.trail[here] = key
    for earlier in range(here if ply else 0):
        if worker.trail[earlier] == key:
            return True
    return False


def must_act(rules: Rules, state: Any) -> bool:
    """Whether the evaluator cannot be trusted here, as when a king is in check."""
    if provides(rules.model, "must_act"):
        return bool(rules.model.must_act(state))
    return False


def is_futile(rules: Rules, standing: float, beta: int, depth: int) -> bool:
    """Whether the mover is so far ahead that a shallow search will not bring it below `beta`."""
    if provides(rules.model, "futility_margin"):
        return (
            depth <= FUTILE_DEPTH and encode(standing - rules.model.futility_margin * depth) >= beta
        )
    return False


def reduction(rules: Rules, worker: Worker, state: Any, action: Any, tried: int, depth: int) -> int:
    """How much shallower a late, unremarkable action is searched at first."""
    if not provides(rules.model, "reductions"):
        return 0
    if not (worker.selective and rules.model.reductions and tried >= 3 and depth >= 3):
        return 0
    if priority(rules, state, action) > 0 or must_act(rules, state):
        return 0
    return min(int(0.75 + math.log(tried) * math.log(depth) / 2.25), depth - 2)
