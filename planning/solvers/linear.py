"""Evaluates policies by whichever linear solver suits their equations."""

from functools import partial
from typing import Any

import numpy as np

from planning.mdp.rows import Floats, Ints
from planning.solvers.equations import Equations, bicgstab, downstream_first, eliminate, fill
from planning.solvers.job import Job
from planning.solvers.narrowing import Neighbours
from planning.solvers.table import Table

LEAK = 1e-12
"""Added to the diagonal, so that a policy which never ends is merely very bad."""

_BAND_PER_ENTRY = 150
"""Elimination is used at once if it takes no more multiplications than this for each entry."""
_BAND_MEMORY = 1 << 27
_WILD = 1e299
_QUICK_COST = 1e9
_DIRECT_COST = 2e12
_KRYLOV_STEPS = 150
_FEW_STATES = 300
_AS_GIVEN, _DOWNSTREAM, _DIRECT = range(3)
"""The plans: Krylov in the order given, Krylov in the policy's own order, and elimination."""


class Evaluator:
    """Corrects the values of the states from `begin` up to `end`, policy after policy.

    It starts with the cheapest solver that may work, and moves on for good when one fails.
    """

    def __init__(self, table: Table, job: Job, begin: int, end: int, place: Ints | None = None):
        """`place` is `arange(S)`. Giving it says that the states are in a good order already."""
        self.table, self.job, self.begin, self.end = table, job, begin, end
        self.ordered, self.plan = place is not None, _AS_GIVEN
        self.place = np.arange(table.states, dtype=np.int32) if place is None else place
        self.states = np.arange(begin, end, dtype=np.int32)
        first, last = table.first_entry[table.first_row[[begin, end]]]
        self.system = Equations(
            end - begin, min((end - begin) * table.longest_row, int(last - first))
        )
        self.cost = 0.0
        """The work of the last correction, in entries read."""

    def correct(self, policy: Ints, values: Floats, accuracy: float, leak: float = LEAK) -> None:
        """Move `values` to the policy's own, leaving the share `accuracy` of the residual or so."""
        self.cost = 0.0
        while not self._attempt(policy, values, accuracy, leak):
            pass
        if np.abs(self.system.change).max() < _WILD:  # a singular system corrects nothing
            values[self.states] += self.system.change

    def _attempt(self, policy: Ints, values: Floats, accuracy: float, leak: float) -> bool:
        """Solve the equations, or else move on to the next plan."""
        system = self.system
        self._fill(policy, values, leak)
        self.cost += 4.0 * system.entries
        if self._band_within(_BAND_PER_ENTRY * system.entries):
            self._eliminate(leak)
        elif self.plan == _AS_GIVEN and system.entries <= 2.1 * system.size:
            self.plan = _DOWNSTREAM  # next to no chance: this order makes the equations triangular
            return False
        elif self.plan == _AS_GIVEN and not self.ordered and system.size > _FEW_STATES:
            self._narrow()
            return False
        elif self.plan != _DIRECT:
            if self.plan == _DOWNSTREAM:
                self._renumber(downstream_first(system))
                self._fill(policy, values, leak)
            if self._krylov(accuracy, _KRYLOV_STEPS):
                return True
            self.plan += 1
            if self.plan == _DIRECT:
                self._narrow()
            return False
        elif self._band_within(20 * _BAND_PER_ENTRY * system.entries):
            self._eliminate(leak)
        elif system.band_cost <= _DIRECT_COST:
            self._factorise()
        else:
            self._krylov(accuracy, 20 * _KRYLOV_STEPS)
        return True

    def _fill(self, policy: Ints, values: Floats, leak: float) -> None:
        numbering = self.states, self.place, self.begin
        fill(self.table, policy, values, numbering, leak, self.system, self.job.budget)
        self.job.check()

    def _krylov(self, accuracy: float, most: int) -> bool:
        left, steps = bicgstab(self.system, accuracy, most, self.job.budget)
        self.job.count("krylov")
        self.job.check()
        self.cost += 4.0 * steps * self.system.entries
        return left <= max(accuracy, 1e-4)

    def _band_within(self, cost: float) -> bool:
        room = max(_BAND_MEMORY, 4 * self.system.entries)
        return bool(
            self.system.band_cost + self.system.band[-1] <= cost and self.system.band[-1] <= room
        )

    def _eliminate(self, leak: float) -> None:
        eliminate(self.system, np.empty(self.system.band[-1]), leak * 1e-3, self.job.budget)
        self.job.count("banded")
        self.job.check()
        self.cost += self.system.band_cost / 4

    def _matrix(self) -> Any:
        from scipy.sparse import csr_array, diags_array

        matrix = diags_array(self.system.diagonal, format="csr")
        for part in (self.system.lower, self.system.upper):
            count = part.first[-1]
            arrays = (
                part.weight[:count],
                part.column[:count].view(np.int32),
                part.first.view(np.int32),
            )
            matrix = matrix - csr_array(arrays, shape=matrix.shape)
        return matrix

    def _narrow(self) -> None:
        """Put states that lead to each other side by side."""
        order = Neighbours(self.system).side_by_side(self.job.budget)
        self.job.check()
        self._renumber(order)
        self.ordered = True

    def _renumber(self, order: Ints) -> None:
        """The block keeps its own places, so the blocks after it can share `place`."""
        self.states = self.states[order]
        self.place[self.states] = np.arange(self.begin, self.end, dtype=np.int32)

    def _factorise(self) -> None:
        from scipy.sparse.linalg import spsolve

        call = partial(spsolve, self._matrix().tocsc(), self.system.residual)
        quick = self.system.band_cost < _QUICK_COST and self.system.entries < 300_000
        self.system.change[:] = call() if quick else self.job.wait_for(call)
        self.job.count("sparse-lu")
        self.cost += 1000.0 * self.system.entries
