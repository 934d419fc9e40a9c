"""The gambles that a game may ask for: they search deeper, and can miss things.

Futility, null moves, late move reductions and pruning, and an extra ply where the mover must act.
"""

import math
from typing import Any

import numpy as np

from planning.compiler import provides
from planning.compiler.store import conform
from planning.rules import Rules
from search.alphabeta import node, pruning
from search.alphabeta.path import Path
from search.alphabeta.scores import TAG, UNKNOWN, decode, encode
from search.alphabeta.worker import GUESSED, Worker

_FUTILE_DEPTH = 7
_LOGARITHMS = np.log(np.arange(64).clip(1))
_UNTRUSTED = math.inf
"""The standing of a position where the mover must act."""


def note_standing(rules: Rules, worker: Worker, state: Any, path: Path) -> None:
    """Record the position's heuristic value, which all the gambles at this ply go by."""
    forced = pruning.must_act(rules, state)
    worker.standings[path.ply] = (
        _UNTRUSTED if forced else pruning.heuristic(rules, worker, state, path)
    )


def _improving(worker: Worker, ply: int) -> int:
    return int(ply < 2 or worker.standings[ply] > worker.standings[ply - 2])


def likely_cutoff(
    rules: Rules, worker: Worker, state: Any, path: Path, beta: int, depth: int
) -> int:
    """A score of `beta` or more if the mover is too far ahead to fall back, or can even pass."""
    standing = float(worker.standings[path.ply])
    if standing == _UNTRUSTED or encode(standing) < beta or abs(beta) & TAG > 1:
        return UNKNOWN  # behind, or a forced end is at stake
    spare = 0  # the lead over beta, in margins
    if provides(rules.model, "futility_margin"):
        spare = int(min((standing - decode(beta)) / rules.model.futility_margin * 2, 100.0))
    good = depth <= _FUTILE_DEPTH and spare >= 2 * depth - _improving(worker, path.ply)
    if provides(rules.model, "null_move") and not good and depth >= 3:
        allowed, passed = rules.model.null_move(state)
        if allowed:
            after, carried = conform(rules.state, passed), 0.0
            if worker.evaluator.incremental:
                carried = worker.evaluator.sum(rules, after)
            worker.order.played[path.ply + 1] = 0
            path = path._replace(gained=-path.gained, carried=carried, ply=path.ply + 1)
            below = max(depth - 4 - depth // 4, 1)  # a ply is needed to see a threat to win
            good = -node.visit(rules, worker, after, path, -beta, 1 - beta, below, False) >= beta
            standing = decode(beta + TAG if beta > 0 else beta)  # passing proves no more than this
    worker.taint = GUESSED
    return max(encode(standing), beta) if good or worker.aborted else UNKNOWN


def is_forcing(rules: Rules, state: Any, action: Any) -> bool:
    """Whether the game says that an action must be answered, as a check must."""
    if provides(rules.model, "is_forcing"):
        return bool(rules.model.is_forcing(state, action))
    return False


def is_hopeless(
    rules: Rules, worker: Worker, index: int, tried: int, ply: int, alpha: int, depth: int
) -> bool:
    """Whether an unremarkable action, this late and this near the horizon, is not worth a look."""
    standing = float(worker.standings[ply])
    if (
        ply == 0
        or standing == _UNTRUSTED
        or depth > _FUTILE_DEPTH
        or worker.order.is_favoured(index)
    ):
        return False
    if worker.order.is_doubted(index):
        return depth <= 2
    late = provides(rules.model, "reductions") and rules.model.reductions
    if late and tried * (2 - _improving(worker, ply)) > 4 + depth * depth:
        return True
    if provides(rules.model, "futility_margin"):
        return bool(standing + rules.model.futility_margin * (depth + 0.5) <= decode(alpha))
    return False


def reduction(
    rules: Rules, worker: Worker, index: int, tried: int, ply: int, depth: int, on_line: bool
) -> int:
    """How much shallower a late, unremarkable action is searched at first."""
    if not (provides(rules.model, "reductions") and rules.model.reductions):
        return 0
    if tried < 1 + on_line or depth < 3 or worker.order.is_favoured(index):
        return 0
    plies = 1.4 + float(_LOGARITHMS[min(tried + 1, 63)] * _LOGARITHMS[min(depth, 63)]) / 2.3
    plies -= on_line + 0.7 * _improving(worker, ply) + 1.5 * worker.order.reputation(index)
    return max(min(int(plies), depth - 2), 0)
