"""The Markov chain that a policy makes of a table, and where that chain spends its time."""

from typing import Any

import numpy as np

from planning.budget import Budget
from planning.errors import ConvergenceWarning, warn
from planning.mdp.rows import Floats
from planning.solvers.job import Halted, Job, Tally
from planning.solvers.linear import Evaluator
from planning.solvers.table import Mask, Table, as_matrix, first_rows, from_matrix, restricted

_ROUNDS = 12
_FEW_STATES = 400


def chain_matrix(table: Table, weights: Floats) -> Any:
    """The (S, S) CSR transition matrix under row `weights`. A terminal state's row is empty."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(weights)
    choice = csr_array(
        (weights[rows], (table.row_state()[rows], rows)), (table.states, len(weights))
    )
    return choice @ as_matrix(table)


def chain_table(table: Table, weights: Floats) -> Table:
    """The table with one row for each state, whose values are player 0's under row `weights`."""
    rows = np.flatnonzero(weights)
    if (weights[rows] == 1).all() and not len(table.mover):
        return restricted(table, rows)
    reward = np.bincount(table.row_state(), weights * table.reward, table.states) * table.signs()
    return from_matrix(chain_matrix(table, weights), reward, table.discount)


def looped(matrix: Any) -> Any:
    """A chain's matrix, with each terminal state staying where it is."""
    from scipy.sparse import diags_array

    return (matrix + diags_array((np.diff(matrix.indptr) == 0).astype(np.float64))).tocsr()


def visits(matrix: Any, start: Floats, discount: float) -> Floats:
    """The discounted number of visits to each state. Undiscounted, recurrent states count for 0."""
    if discount < 1:
        return _inflow(discount * matrix, start, np.zeros(len(start)))
    passing = ~_classes(matrix)[1]
    return _inflow(matrix * passing[:, None], start, np.zeros(len(start))) * passing


def limiting_distribution(matrix: Any, start: Floats) -> Floats:
    """The long-run share of time in each state, from `start`. Even a periodic chain has one."""
    group, recurrent = _classes(matrix)
    mass = recurrent / np.bincount(group)[group]
    arrivals = mass
    if len(np.unique(group[recurrent])) > 1:
        arrivals = _inflow(matrix * ~recurrent[:, None], start, np.zeros(len(start))) * recurrent
    within, closed = np.full(len(start), np.nan), np.flatnonzero(recurrent)
    if len(closed) <= _FEW_STATES:
        within = np.zeros(len(start))
        with np.errstate(all="ignore"):  # shares may span more than floating point does
            within[closed] = _by_reduction(matrix[closed][:, closed].toarray())
    if not within.max() < 1e300:
        within = (
            _inflow(looped(matrix) * recurrent[:, None], np.zeros(len(start)), mass) * recurrent
        )
    share = np.bincount(group, arrivals) / np.maximum(np.bincount(group, within), 1e-300)
    within *= share[group]
    return np.asarray(within / within.sum())


def _by_reduction(chances: Floats) -> Floats:
    """Long-run shares within closed classes, each on a scale of its own.

    No step subtracts, so however loosely a chain is coupled nothing is lost (Grassmann, Taksar and
    Heyman, 1985).
    """
    shares = np.zeros(len(chances))
    for state in reversed(range(len(chances))):
        leaving = chances[state, :state].sum()
        shares[state] = leaving == 0  # the first state of its class
        chances[:state, state] /= leaving or 1.0
        chances[:state, :state] += np.outer(chances[:state, state], chances[state, :state])
    for state in range(len(chances)):
        shares[state] += shares[:state] @ chances[:state, state]
    return shares


def _classes(matrix: Any) -> tuple[Any, Mask]:
    """Each state's communicating class, and whether that class is closed."""
    from scipy.sparse.csgraph import connected_components

    count, group = connected_components(matrix, connection="strong")
    source, target = matrix.tocoo().coords
    leaks = np.bincount(group[source[group[source] != group[target]]], minlength=count) > 0
    return group, ~leaks[group]


def _inflow(matrix: Any, source: Floats, guess: Floats) -> Floats:
    """Solve x = source + x @ matrix, by corrections to `guess`."""
    from scipy.sparse import eye_array

    # The tiny diagonal gives every state a row, so that none is taken for terminal.
    inward = (matrix.T + 1e-300 * eye_array(len(source))).tocsr()
    table, flow = from_matrix(inward, source, 1.0), guess.copy()
    with Job(Budget("finding occupancies", None, "backups"), "auto", None, Tally()) as job:
        evaluator = Evaluator(table, job, 0, table.states)
        for _ in range(_ROUNDS):
            before = flow.copy()
            try:
                evaluator.correct(first_rows(table), flow, 1e-7)
            except Halted:
                raise KeyboardInterrupt from None
            if (moved := np.abs(flow - before).sum() / flow.sum()) <= 1e-9:
                return np.maximum(flow, 0.0)
            if np.abs(source + inward @ flow - flow).sum() <= table.rounding() * flow.sum():
                return np.maximum(flow, 0.0)
    warn(f"the chain mixes so slowly that its shares may be off by {moved:.1g}", ConvergenceWarning)
    return np.maximum(flow, 0.0)
