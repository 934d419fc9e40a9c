"""Two-player zero-sum matrix games, by linear programming.

The row player's LP is: maximise v such that x'A >= v in every column, with x a distribution. Its
duals are the column player's strategy (von Neumann's minimax theorem). The matrix is dense, so a
dense simplex tableau goes first, with HiGHS behind it. The answer is certified apart from both:
each strategy's worst case bounds the value from one side.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning import ConvergenceWarning, Stop
from planning.budget import Budget
from planning.compiler import kernel
from planning.errors import warn
from planning.mdp.rows import Floats
from planning.model import PROBABILITY_TOLERANCE
from planning.result import Result

_TOLERANCE = 1e-9
_ROUNDING = 1e-14
_TINY, _SMALLEST_PIVOT = 1e-14, 1e-9
_ROUNDS, _ZOOM = 6, 1e3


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
    matrix = _checked(payoffs)
    with Budget("solve_matrix", None, "pivots") as budget:
        answer = _solve(matrix, budget)
    lower, upper = answer.lower, answer.upper
    converged = answer.is_exact()
    if not converged:
        warn(f"the game's value is only known to lie in [{lower}, {upper}]", ConvergenceWarning)
    return MatrixSolution(
        value=answer.value,
        row_strategy=answer.row,
        column_strategy=answer.column,
        lower=lower,
        upper=upper,
        exploitability=max(upper / 2 - lower / 2, 0.0),
        stop=Stop.CONVERGED if converged else budget.stop or Stop.PRECISION,
        seconds=budget.seconds,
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
    return max(float((matrix @ column).max() / 2 - (row @ matrix).min() / 2), 0.0)


class _Answer:
    """The best strategy found for each player, starting from their safest pure ones."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        worst, best = matrix.min(axis=1), matrix.max(axis=0)
        self.lower, self.upper = float(worst.max()), float(best.min())
        self.row, self.column = np.zeros(len(worst)), np.zeros(len(best))
        self.row[worst.argmax()] = self.column[best.argmin()] = 1.0

    @property
    def value(self) -> float:
        return self.lower / 2 + self.upper / 2

    def offer(self, row: Floats, column: Floats) -> None:
        row, column = _normalised(row), _normalised(column)
        if (lower := float((row @ self.matrix).min())) > self.lower:
            self.row, self.lower = row, lower
        if (upper := float((self.matrix @ column).max())) < self.upper:
            self.column, self.upper = column, upper

    def is_exact(self) -> bool:
        """Whether the gap is negligible beside the payoffs that are actually played for."""
        spread = self.row @ np.abs(self.matrix / 2 - self.value / 2) @ self.column
        allowed = _TOLERANCE * spread + _ROUNDING * abs(self.value)
        return bool(self.upper / 2 - self.lower / 2 <= allowed)


def _solve(matrix: Floats, budget: Budget) -> _Answer:
    """Huge payoffs drown the rest, so each further round clips them nearer to the value."""
    answer, radius = _Answer(matrix), np.inf
    for _ in range(_ROUNDS):
        if answer.upper <= answer.lower:
            break
        gaps = np.clip(matrix / 2 - answer.value / 2, -radius, radius)
        radius = float(np.abs(gaps).max())
        scaled = gaps / radius
        for strategies in (_by_tableau, _by_highs):
            if found := strategies(scaled, budget):
                answer.offer(*found)
            if answer.is_exact() or budget.stop:
                return answer
        radius = min(radius / _ZOOM, (answer.upper / 2 - answer.lower / 2) * _ZOOM)
    return answer


def _by_tableau(matrix: Floats, budget: Budget) -> tuple[Floats, Floats] | None:
    """With payoffs made positive, the column player's LP is: maximise sum(y) such that Ay <= 1."""
    rows, columns = matrix.shape
    tableau = np.zeros((rows + 1, columns + 1))
    tableau[:-1, :-1], tableau[:-1, -1], tableau[-1, :-1] = matrix + 2.0, 1.0, -1.0
    labels = np.arange(rows + columns)  # the variable of each row of the tableau, then each column
    _simplex(tableau, labels, np.ones(columns + 1), budget)
    primal, dual = np.zeros((2, rows + columns))
    primal[labels[:rows]], dual[labels[rows:]] = tableau[:-1, -1], tableau[-1, :-1]
    found = dual[:rows], primal[rows:]
    return found if all(np.isfinite(part).all() and part.max() > 0 for part in found) else None


@kernel
def _simplex(tableau: Floats, labels: NDArray[np.int64], norms: Floats, budget: Budget) -> None:
    """The primal simplex method with steepest-edge pricing. A bound on the pivots ends cycling."""
    rows, columns = tableau.shape[0] - 1, tableau.shape[1] - 1
    for _ in range(20 * (rows + columns)):
        column, steepest = -1, 0.0
        for j in range(columns):
            cost = tableau[rows, j]
            if cost < -_TINY and cost * cost > steepest * norms[j]:
                column, steepest = j, cost * cost / norms[j]
        row = _leaving(tableau, column) if column >= 0 else -1
        if row < 0 or budget.spend(1):
            return
        _pivot(tableau, row, column, norms)
        labels[row], labels[rows + column] = labels[rows + column], labels[row]


def _leaving(tableau: Floats, column: int) -> int:
    """The ratio test. The slack in it favours the largest pivot among rows that tie."""
    row, least = -1, np.inf
    for i in range(tableau.shape[0] - 1):
        if tableau[i, column] > _SMALLEST_PIVOT:
            ratio = (max(tableau[i, -1], 0.0) + _TINY) / tableau[i, column]
            if ratio < least:
                row, least = i, ratio
    return row


def _pivot(tableau: Floats, row: int, column: int, norms: Floats) -> None:
    """Exchange two variables, and measure each column on the same pass through memory."""
    leading = tableau[row]
    inverse, leading[column] = 1.0 / leading[column], 1.0
    for j in range(len(leading)):
        leading[j] *= inverse
        norms[j] = 1.0 + leading[j] * leading[j]
    for i in range(tableau.shape[0]):
        if i != row:
            other = tableau[i]
            factor, other[column] = other[column], 0.0
            for j in range(len(other)):
                entry = other[j] - factor * leading[j]
                other[j] = entry
                norms[j] += entry * entry


def _by_highs(matrix: Floats, _: Budget) -> tuple[Floats, Floats] | None:
    """Slower, but it refactorises, and so copes where rounding has spoilt the tableau."""
    from scipy.optimize import linprog

    rows, columns = matrix.shape
    found = linprog(
        np.append(np.zeros(rows), -1.0),
        A_ub=np.column_stack([-matrix.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        bounds=[(0, None)] * rows + [(None, None)],
        A_eq=np.append(np.ones(rows), 0.0)[None],
        b_eq=[1.0],
        method="highs-ipm" if min(rows, columns) > 100 else "highs-ds",
        options={
            "presolve": False,
            "primal_feasibility_tolerance": _TOLERANCE,
            "dual_feasibility_tolerance": _TOLERANCE,
        },
    )
    return (found.x[:rows], -found.ineqlin.marginals) if found.status == 0 else None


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
