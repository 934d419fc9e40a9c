"""Exact value iteration by incremental pruning (Cassandra, Littman and Zhang 1997)."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.limit import Stop
from planning.mdp.rows import Floats
from planning.pomdp.answer import Answer
from planning.pomdp.arrays import Longs
from planning.pomdp.dynamics import Dynamics
from planning.pomdp.pruning import prune
from planning.pomdp.vectors import group_for

_MAX_CELLS = 1 << 26

Stage = list[tuple[Floats, Longs]]
"""For each block, its (vectors, states) values and their actions."""


class _GaveUpError(Exception):
    pass


def value_iteration(
    dynamics: Dynamics,
    horizon: int | None,
    tol: float,
    budget: Budget,
    report: Callable[[float, float], None],
    effort: int = UNLIMITED,
) -> Answer | None:
    """The value function for every belief. None if a horizon cannot be finished.

    With no horizon it rises from the worst value until it is within `tol`. `effort` caps what is
    spent from the budget.
    """
    least, most = (0.0, 0.0) if horizon else dynamics.value_range(None)
    prunings = (2 * dynamics.observations + 2) * dynamics.steps(horizon)
    scale = float(np.abs(dynamics.reward).max())
    margin = max(min(tol / (2 * prunings), 1e-10 * scale if horizon else math.inf), 1e-13 * scale)
    backup = _Backup(dynamics, margin, budget, effort)
    widths = np.diff(dynamics.first_state)
    stages: list[Stage] = [[(np.full((1, width), least), np.zeros(1, int)) for width in widths]]
    (home, start), done, stop = dynamics.home(), 0, None
    lower, upper = least * start.sum(), most * start.sum()
    try:
        while done < horizon if horizon else not done or upper - lower > 2 * tol:
            if done == budget.allowed("iterations"):
                budget.finish(Stop.ITERATIONS)
                raise _GaveUpError
            stages.append([backup.block(block, stages[-1]) for block in range(len(widths))])
            done += 1
            lower = float((stages[-1][home][0] @ start).max())
            untold = dynamics.discount**done * (most - least)
            upper = lower + untold + prunings * margin
            if not horizon:
                report(lower, upper)
                del stages[0]
                if untold < 1e-16 * (most - least):
                    stop = Stop.PRECISION
                    break
    except _GaveUpError:
        if horizon or not done:
            return None
        stop = budget.stop or Stop.MEMORY
    groups = [
        group_for(dynamics, block, vectors.T, actions, step)
        for step, stage in enumerate(stages[:0:-1] if horizon else stages)
        for block, (vectors, actions) in enumerate(stage)
    ]
    return Answer(lower, upper, groups, done, stop)


class _Backup:
    def __init__(self, dynamics: Dynamics, margin: float, budget: Budget, effort: int) -> None:
        from scipy.sparse import csr_array

        self.dynamics, self.margin, self.budget, self.effort = dynamics, margin, budget, effort
        S, rows = dynamics.states, dynamics.actions * dynamics.states
        moves = dynamics.probability, dynamics.successor, dynamics.first_entry
        signals = dynamics.likelihood, dynamics.signal, dynamics.first_signal
        self.moves = csr_array(moves, (rows, S))
        self.signals = csr_array(signals, (rows, dynamics.observations))
        self.branches = functools.cache(self._branches)

    def _branches(self, block: int, action: int) -> list[tuple[int, Any]]:
        """For each possible observation: the next block, and discounted chances of its states."""
        dynamics, span = self.dynamics, self.dynamics.span(block)
        base = action * dynamics.states
        moves = self.moves[base + span.start : base + span.stop] * dynamics.discount
        reached = np.unique(moves.indices)
        signals = self.signals[base + reached].tocsc()
        branches = []
        for seen in np.flatnonzero(np.diff(signals.indptr)):
            entries = slice(*signals.indptr[seen : seen + 2])
            likelihood, states = np.zeros(dynamics.states), reached[signals.indices[entries]]
            likelihood[states] = signals.data[entries]
            target = int(dynamics.block[states[0]])
            within = dynamics.span(target)
            joint = moves[:, within].multiply(likelihood[within])
            branches.append((target, joint.toarray() if math.prod(joint.shape) < 4096 else joint))
        return branches

    def _prune(self, vectors: Floats, least: bool = False) -> Longs:
        if self.budget.done + 1000 * len(vectors) > self.effort:
            raise _GaveUpError
        kept = prune(vectors, self.margin, self.budget, least)
        if self.budget.poll():
            raise _GaveUpError
        return kept

    def block(self, block: int, later: Stage) -> tuple[Floats, Longs]:
        """One block's vectors, given every block's for a step later."""
        dynamics, parts, actions = self.dynamics, [], []
        for action in np.unique(dynamics.played[block]).tolist():
            sums = dynamics.reward[action, None, dynamics.span(block)]
            for target, joint in self.branches(block, action):
                seen = (joint @ later[target][0].T).T
                seen = seen[self._prune(seen)]
                if len(seen) * sums.size > _MAX_CELLS:
                    raise _GaveUpError
                crossed = (sums[:, None] + seen).reshape(-1, seen.shape[1])
                sums = crossed if 1 in (len(sums), len(seen)) else crossed[self._prune(crossed)]
            parts.append(sums)
            actions += [action] * len(sums)
        vectors = np.concatenate(parts)
        kept = self._prune(vectors, least=True)
        return vectors[kept], np.array(actions)[kept]
