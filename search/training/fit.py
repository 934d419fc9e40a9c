"""Fits a linear evaluator to labelled positions, by ridge least squares or logistic regression."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.binding import bind, falls_back
from planning.compiler import Struct, fold, kernel
from planning.errors import ConvergenceWarning, ModelError, warn
from planning.mdp.rows import as_floats
from planning.model import Model
from planning.rules import Rules, Store
from search.evaluators import LinearEvaluator, feature_count, squash_range

_ITERATIONS = 5000


@falls_back
def fit_evaluator(
    game: Model,
    states: Iterable[Any],
    values: ArrayLike,
    *,
    method: Literal["least_squares", "logistic"] = "least_squares",
    ridge: float = 1e-3,
) -> LinearEvaluator:
    """The evaluator that best predicts `values`, which are for the player to move in each state.

    Least squares fits the weighted sum itself. Logistic regression fits the squashed sum, reading
    each value's place in the game's `value_range` as a chance of winning, which suits game results.
    `ridge` times the squared length of the weights is added to the summed loss.
    """
    if method not in ("least_squares", "logistic"):
        raise ValueError(f"method must be 'least_squares' or 'logistic', not {method!r}")
    if not 0 <= ridge < math.inf:
        raise ValueError(f"ridge must be zero or more, not {ridge!r}")
    states, targets = list(states), as_floats("values", values)
    if not states or targets.shape != (len(states),):
        raise ValueError(f"{len(states)} states need one value each, not shape {targets.shape}")
    low, high = squash_range(game) if method == "logistic" else (-1e300, 1e300)
    if not (inside := (low <= targets) & (targets <= high)).all():
        first = int(np.argmin(inside))
        raise ValueError(f"value {first} is {targets[first]}, outside {low:g} to {high:g}")
    matrix = feature_matrix(game, states)
    if method == "logistic":
        weights, converged = _logistic(matrix, (targets - low) / (high - low), ridge)
    else:
        weights, converged = _least_squares(matrix, targets, ridge)
    if not converged:
        warn(f"the fit had not settled after {_ITERATIONS} steps; raise ridge", ConvergenceWarning)
    return LinearEvaluator(weights, squash=method == "logistic", game=game)


def _least_squares(matrix: Any, targets: NDArray[np.float64], ridge: float) -> tuple[Any, bool]:
    from scipy.sparse.linalg import lsqr

    weights, _, steps, *_ = lsqr(
        matrix, targets, damp=math.sqrt(ridge), atol=1e-9, btol=1e-9, conlim=0, iter_lim=_ITERATIONS
    )
    return weights, steps < _ITERATIONS


def _logistic(matrix: Any, chances: NDArray[np.float64], ridge: float) -> tuple[Any, bool]:
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(weights: NDArray[np.float64]) -> tuple[float, Any]:
        logits = 2 * (matrix @ weights)  # tanh(x) = 2 expit(2x) - 1
        total = np.logaddexp(0, logits).sum() - chances @ logits + ridge * weights @ weights
        return total, 2 * ((expit(logits) - chances) @ matrix + ridge * weights)

    settings = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS}
    found = minimize(loss, np.zeros(matrix.shape[1]), jac=True, method="L-BFGS-B", options=settings)
    return found.x, found.status != 1


@dataclass
class _Rows(Struct):
    starts: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]
    count: int = 0


def feature_matrix(game: Model, states: list[Any]) -> Any:
    """A sparse matrix with a row of features for each state."""
    from scipy.sparse import csr_array

    width, rules = feature_count(game), bind(game)
    store = rules.check_states(states)
    rows = _Rows(np.zeros(len(states) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0))
    _fill(rules, store, rows)  # with no room, this only counts
    rows = _Rows(rows.starts, np.zeros(rows.count, np.int64), np.zeros(rows.count))
    _fill(rules, store, rows)
    if ((rows.indices < 0) | (rows.indices >= width)).any() or not np.isfinite(rows.values).all():
        raise ModelError(f"features() must give indices from 0 to {width - 1}, and finite values")
    return csr_array((rows.values, rows.indices, rows.starts), (len(states), width))


@kernel
def _fill(rules: Rules, states: Store, rows: _Rows) -> None:
    for index in range(len(states)):
        fold(_add_feature, rules.model.features(states[index]), rows)
        rows.starts[index + 1] = min(rows.count, len(rows.indices))


def _add_feature(rows: _Rows, feature: tuple[int, float]) -> _Rows:
    if rows.count < len(rows.indices):
        rows.indices[rows.count], rows.values[rows.count] = feature
    rows.count += 1
    return rows
