"""Evaluates policies by whichever linear solver suits their equations."""

from typing import Any

import numpy as np

from planning.mdp.rows import Floats, Ints
from planning.solvers.equations import Equations, bicgstab, eliminate, fill
from planning.solvers.job import Job
from planning.solvers.table import Table

LEAK = 1e-12
"""Added to the diagonal, so that a policy which never ends is merely very bad."""

_BAND_PER_ENTRY = 150
"""Elimination is used at once if it takes no more multiplications than this for each entry."""
_BAND_MEMORY = 1 << 27
_DIRECT_COST = 2e12
_KRYLOV_STEPS = 150


class Evaluator:
    """Corrects the values of the states from `begin` up to `end`, policy after policy.

    It starts with the cheapest solver that may work, and moves on for good when one fails.
    """

    def __init__(self, table: Table, job: Job, begin: int, end: int, place: Ints | None = None):
        """`place` is `arange(S)`. Giving it says that the states are in a good order already."""
        self.table, self.job, self.begin, self.end = table, job, begin, end
        self.ordered, self.direct = place is not None, False
        self.place = np.arange(table.states, dtype=np.int32) if place is None else place
        self.states = self.place[begin:end]
        first, last = table.first_entry[table.first_row[[begin, end]]]
        self.system = Equations(
            end - begin, min((end - begin) * table.longest_row, int(last - first))
        )
        self.cost = 0.0
        """The work of the last correction, in entries read."""

    def correct(
        self, policy: Ints, values: Floats, accuracy: float, gain: float = 0.0, leak: float = LEAK
    ) -> bool:
        """Move `values` to the policy's own, leaving the share `accuracy` of the residual.

        Says whether that was reached. Otherwise the values have moved as far as was possible.
        """
        system, job = self.system, self.job
        fill(
            self.table, policy, values, (self.states, self.place, self.begin), (leak, gain), system
        )
        solved, self.cost = True, 4.0 * system.entries
        if self._band_within(_BAND_PER_ENTRY * system.entries):
            self._eliminate(leak)
        elif not self.ordered and (self.direct or system.size > 20_000):
            self._reorder()
            return self.correct(policy, values, accuracy, gain, leak)
        elif self.direct and self._band_within(20 * _BAND_PER_ENTRY * system.entries):
            self._eliminate(leak)
        elif self.direct and system.band_cost <= _DIRECT_COST:
            self._factorise()
        else:
            most = _KRYLOV_STEPS * (20 if self.direct else 1)
            left, steps = bicgstab(system, accuracy, most, job.budget)
            job.count("krylov")
            job.check()
            self.cost += 4.0 * steps * system.entries
            solved = left <= accuracy
            if not solved and not self.direct:
                self.direct = True
                return self.correct(policy, values, accuracy, gain, leak)
        values[self.states] += system.change
        return solved

    def is_narrow(self, policy: Ints, values: Floats) -> bool:
        """Whether a policy's equations lie so near the diagonal that an exact solve is cheap."""
        numbering = self.states, self.place, self.begin
        fill(self.table, policy, values, numbering, (LEAK, 0.0), self.system)
        return self._band_within(_BAND_PER_ENTRY * self.system.entries)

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

    def _reorder(self) -> None:
        """Put states that lead to each other side by side."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        self.states = self.states[reverse_cuthill_mckee(self._matrix())]
        self.place = self.place.copy()
        self.place[self.states] = np.arange(self.begin, self.end, dtype=np.int32)
        self.ordered = True

    def _factorise(self) -> None:
        from scipy.sparse.linalg import splu

        matrix, residual = self._matrix().tocsc(), self.system.residual.copy()
        self.system.change[:] = self.job.wait_for(lambda: splu(matrix).solve(residual))
        self.job.count("sparse-lu")
        self.cost += 1000.0 * self.system.entries
