"""A POMDP held as a sparse table."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from planning.errors import ModelError
from planning.files import StrPath
from planning.mdp.labels import Labels
from planning.mdp.matrices import check_sparse, is_sparse
from planning.mdp.rows import Floats, Ints, as_floats, as_indices
from planning.mdp.table import MDP
from planning.model import PROBABILITY_TOLERANCE
from planning.randomness import uniform

MAX_SIGNALS = 1 << 26
"""The most pairs of an action and an observation. Belief updates keep a word for each."""

_OWN = ("first_signal", "signal", "signal_probability", "n_observations", "observation_labels")


class POMDP(MDP):
    """An `MDP` whose state is hidden. States, actions and observations are numbers, with labels.

    `O[a, s, o]` is the probability of seeing `o` on *arriving* in `s` by `a`. Give it as an
    (A, S, Z) array, a list of A sparse matrices, or one (S, Z) matrix for all actions. `P`, `R`
    and the other keywords are those of `MDP`, but the start is uniform unless given.

    >>> POMDP([[[0.9, 0.1], [0.2, 0.8]]], [[0.7, 0.3], [0.4, 0.6]], [1.0, 0.0], discount=0.9)
    POMDP(2 states, 1 actions, 2 observations, discount=0.9)
    """

    first_signal: Ints
    """(A * S + 1,): where the entries for action a and arrival s begin, at `a * S + s`."""
    signal: Ints
    """Each entry's observation, rising within a row. An impossible arrival may have none."""
    signal_probability: Floats
    n_observations: int
    observation_labels: Labels

    python_only = (*MDP.python_only, "from_mdp", "observation_matrix", "underlying", "_observe")

    def __init__(
        self,
        P: Any,
        O: Any,  # noqa: E741
        R: Any,
        discount: float = 1.0,
        *,
        observations: Sequence[Any] | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(P, R, discount, **keywords)
        if keywords.get("start") is None:
            self._start_at(np.full(self.n_states, 1 / self.n_states), self.state_labels)
        self._observe(O, observations)
        self.observation_labels.check_distinct()

    @classmethod
    def from_mdp(cls, mdp: MDP, O: Any, observations: Sequence[Any] | None = None) -> Self:  # noqa: E741
        """Hide the state of a table. `O` may also be one sparse matrix with row `a * S + s`."""
        table = object.__new__(cls)
        vars(table).update(vars(mdp))
        table._observe(O, observations)
        return table

    def _observe(self, given: Any, labels: Sequence[Any] | None) -> None:
        if self.players != 1:
            raise ModelError("a POMDP has one player")
        matrix = _stacked(given, self.n_actions, self.n_states)
        if self.n_actions * matrix.shape[1] > MAX_SIGNALS:
            raise ModelError(
                f"{self.n_actions:,} actions by {matrix.shape[1]:,} observations are too many: "
                f"the limit is {MAX_SIGNALS:,} pairs"
            )
        names = Labels("observation", matrix.shape[1], labels)
        row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        sums = np.bincount(row, matrix.data, matrix.shape[0])
        used = sums != 0
        used[arrivals(self)] = True
        wrong = used & ~(np.abs(sums - 1) <= PROBABILITY_TOLERANCE)
        wrong[row[matrix.data < 0]] = True
        if wrong.any():
            at = int(wrong.argmax())
            action, state = divmod(at, self.n_states)
            negative = (matrix.data[row == at] < 0).any()
            raise ModelError(
                f"observations of {self.state_labels.describe(state)} after "
                f"{self.action_labels.describe(action)}: "
                + ("a probability is negative" if negative else "probabilities sum to ")
                + ("" if negative else f"{sums[at]:.10g}, not 1")
            )
        sums[np.abs(sums - 1) < 1e-15] = 1.0
        arrays = as_indices("O", matrix.indptr), as_indices("O", matrix.indices)
        arrays += (matrix.data / sums[row],)  # type: ignore[assignment]
        for array in arrays:
            array.setflags(write=False)
        vars(self).update(zip(_OWN, (*arrays, len(names), names), strict=True))

    def __repr__(self) -> str:
        return (
            f"POMDP({self.n_states} states, {self.n_actions} actions, "
            f"{self.n_observations} observations, discount={self.discount})"
        )

    def observations(self, action: int, state: int) -> Iterator[tuple[float, int]]:
        row = action * self.n_states + state
        for entry in range(self.first_signal[row], self.first_signal[row + 1]):
            yield float(self.signal_probability[entry]), int(self.signal[entry]) + 0

    def sample_observation(self, action: int, state: int, rng: np.random.Generator) -> int:
        row = action * self.n_states + state
        entry, last = int(self.first_signal[row]) + 0, self.first_signal[row + 1] - 1
        if entry < last:
            point = uniform(rng) - self.signal_probability[entry]
            while point >= 0 and entry < last:
                entry += 1
                point -= self.signal_probability[entry]
        return int(self.signal[entry]) + 0

    def observation_matrix(self) -> Any:
        """A copy of O, as a SciPy CSR array with row `a * S + s`."""
        from scipy.sparse import csr_array

        parts = self.signal_probability, self.signal, self.first_signal
        return csr_array(parts, (len(self.first_signal) - 1, self.n_observations), copy=True)

    def underlying(self) -> MDP:
        """The same problem with its state in plain view."""
        table = object.__new__(MDP)
        vars(table).update({name: part for name, part in vars(self).items() if name not in _OWN})
        return table

    def save(self, path: StrPath) -> None:
        """Write a `.pomdp` file or, under any other name, an archive that `planning.load` reads."""
        if Path(path).suffix.lower() == ".pomdp":
            import_module("planning.pomdp.cassandra").save_cassandra(self, path)
        else:
            import_module("planning.pomdp.archive").save_model(self, path)


def arrivals(table: MDP) -> NDArray[np.int64]:
    """For each transition, `action * S + next state`: its row among the observations."""
    action = np.repeat(table.row_action.astype(np.int64), np.diff(table.first_entry))
    return action * table.n_states + table.successor


def spans(first: NDArray[Any], rows: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each entry of some compressed rows: its row's place in `rows`, and its own index."""
    lengths = first[rows + 1].astype(np.int64) - first[rows]
    owner = np.repeat(np.arange(len(rows)), lengths)
    return owner, np.arange(len(owner)) + (first[rows + 1] - lengths.cumsum())[owner]


def _stacked(given: Any, actions: int, states: int) -> Any:
    """Any accepted form of O as a fresh, canonical CSR matrix with row `a * S + s`."""
    from scipy import sparse

    check_sparse("O", given)
    if isinstance(given, list | tuple) and any(map(is_sparse, given)):
        if len({np.shape(part) for part in given}) > 1:
            raise ModelError("the matrices in O must have one shape")
        given = sparse.vstack([sparse.csr_array(part) for part in given])
    elif not is_sparse(given):
        given = as_floats("O", given)
    if given.ndim < 2 or given.shape[:-1] not in (
        (actions, states),
        (actions * states,),
        (states,),
    ):
        raise ModelError(
            f"O has shape {given.shape}, but with {actions} actions and {states} states it must "
            f"be ({actions}, {states}, observations) or ({states}, observations)"
        )
    matrix = sparse.csr_array(given.reshape((-1, given.shape[-1])), dtype=float, copy=True)
    if matrix.shape[0] < actions * states:
        matrix = sparse.vstack([matrix] * actions, format="csr")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
