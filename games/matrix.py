"""Two-player zero-sum matrix games, by linear programming.

The row player's LP is: maximise v such that x'A >= v in every column, with x a distribution. Its
duals are the column player's strategy (von Neumann's minimax theorem). The answer is certified
apart from the solver: each strategy's worst case bounds the value from one side.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning import ConvergenceWarning, Stop
from planning.errors import warn
from planning.model import PROBABILITY_TOLERANCE
from planning.result import Result

Floats = NDArray[np.float64]

_TOLERANCE = 1e-9  # of the payoffs' range


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MatrixSolution(Result):
    """An equilibrium of a matrix game."""

    value: float
    """What the column player pays the row player, on average."""
    row_strategy: Floats
    column_strategy: Floats
    lower: float
    """What `row_strategy` is sure of."""
    upper: float
    """The most that `column_strategy` can be made to pay."""
    exploitability: float
    """What a best reply gains, averaged over the two players: half of `upper - lower`."""

    headline = ("value", "row_strategy", "column_strategy", "exploitability")


def solve_matrix(payoffs: ArrayLike) -> MatrixSolution:
    """Solve the game in which the row player receives, and the column player pays, `payoffs`.

    >>> solve_matrix([[3, -1], [-2, 1]]).row_strategy * 7
    array([3., 4.])
    """
    began = time.perf_counter()
    matrix = _checked(payoffs)
    low, high = matrix.min() / 2, matrix.max() / 2  # halved, so that their difference is finite
    scaled = (matrix / 2 - low) / ((high - low) or 1.0)
    row, column = _saddle_point(scaled) or _mixed(scaled)
    lower, upper = _guarantees(matrix, row, column)
    converged = _gap(scaled, row, column) <= 100 * _TOLERANCE
    if not converged:
        warn(f"the game's value is only known to lie in [{lower}, {upper}]", ConvergenceWarning)
    return MatrixSolution(
        value=lower / 2 + upper / 2,
        row_strategy=row,
        column_strategy=column,
        lower=lower,
        upper=upper,
        exploitability=max(upper / 2 - lower / 2, 0.0),
        stop=Stop.CONVERGED if converged else Stop.PRECISION,
        seconds=time.perf_counter() - began,
        compiled=True,
    )


def exploitability(
    payoffs: ArrayLike, row_strategy: ArrayLike, column_strategy: ArrayLike
) -> float:
    """What a best reply gains against these strategies, averaged over the two players.

    >>> exploitability([[1, -1], [-1, 1]], [1, 0], [0.5, 0.5])
    0.5
    """
    matrix = _checked(payoffs)
    row = _distribution(row_strategy, matrix.shape[0], "row")
    column = _distribution(column_strategy, matrix.shape[1], "column")
    return max(_gap(matrix, row, column) / 2, 0.0)


def _guarantees(matrix: Floats, row: Floats, column: Floats) -> tuple[float, float]:
    return float((row @ matrix).min()), float((matrix @ column).max())


def _gap(matrix: Floats, row: Floats, column: Floats) -> float:
    lower, upper = _guarantees(matrix, row, column)
    return upper - lower


def _saddle_point(matrix: Floats) -> tuple[Floats, Floats] | None:
    worst, best = matrix.min(axis=1), matrix.max(axis=0)
    if worst.max() < best.min():
        return None
    row, column = np.zeros(len(worst)), np.zeros(len(best))
    row[worst.argmax()] = column[best.argmin()] = 1.0
    return row, column


def _mixed(matrix: Floats) -> tuple[Floats, Floats]:
    from scipy.optimize import linprog

    rows, columns = matrix.shape
    found = linprog(
        np.append(np.zeros(rows), -1.0),
        A_ub=np.column_stack([-matrix.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=np.append(np.ones(rows), 0.0)[None],
        b_eq=[1.0],
        method="highs-ipm" if min(rows, columns) > 100 else "highs-ds",
        options={
            "presolve": False,
            "primal_feasibility_tolerance": _TOLERANCE,
            "dual_feasibility_tolerance": _TOLERANCE,
        },
    )
    if found.status != 0:
        raise ArithmeticError(f"HiGHS could not solve the game: {found.message}")
    return _normalised(found.x[:rows]), _normalised(-found.ineqlin.marginals)


def _normalised(weights: Floats) -> Floats:
    weights = np.maximum(weights, 0.0) + 0.0
    return weights / float(weights.sum())


def _numbers(values: Any, what: str) -> Floats:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{what} must be real numbers, in rows of one length: {error}") from None


def _checked(payoffs: ArrayLike) -> Floats:
    matrix = _numbers(payoffs, "payoffs")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"payoffs must be one matrix, of what the row player wins, not of shape {matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(f"the payoff in row {row}, column {column} is {matrix[row, column]}")
    return matrix


def _distribution(strategy: ArrayLike, size: int, player: str) -> Floats:
    weights = _numbers(strategy, f"the {player} strategy")
    if weights.shape != (size,):
        raise ValueError(f"the {player} strategy needs {size} probabilities, not {weights.shape}")
    if not (weights.min() >= -_TOLERANCE and abs(weights.sum() - 1) <= PROBABILITY_TOLERANCE):
        raise ValueError(f"the {player} strategy must be probabilities that sum to 1")
    return _normalised(weights)
