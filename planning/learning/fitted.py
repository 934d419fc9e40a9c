"""Fitted value iteration for continuous states, with values interpolated on a grid.

The model is sampled once from every grid point. Interpolation takes a weighted mean of nearby
points, so it can be read as one more step of chance, and the samples as a finite MDP whose
solution is the fixed point (Gordon, 1995). That is why this cannot diverge, as least squares can.
Each cell is cut into simplices, so a state draws on d + 1 points rather than 2^d (Davies, 1996).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import Struct, kernel
from planning.errors import ModelError
from planning.learning.parts import Array, longer
from planning.learning.vectors import flatten, is_continuous, state_store, vectors_for
from planning.learning.worlds import check_single
from planning.limit import Limit
from planning.mdp import MDP
from planning.model import Model, is_deterministic, require
from planning.parameters import box, whole
from planning.randomness import Seed, make_rng
from planning.result import Result
from planning.rules import MAX_ACTIONS, Rules, Store
from planning.solvers.dispatch import solve
from planning.tables.transitions import END

MAX_TRANSITIONS = 1 << 28
"""The most that the grid's table may have: points by actions by samples by (dimensions + 1)."""

_POINTS = 40_000
_CHANCE_SAMPLES = 16


@falls_back
def fitted_value_iteration(
    model: Model,
    limit: Limit | None = None,
    *,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    points: ArrayLike | None = None,
    samples: int | None = None,
    tol: float = 1e-3,
    seed: Seed = None,
    progress: ProgressOption = False,
) -> "FittedValues":
    """Values over the box from `low` to `high`, which default to the model's `bounds`.

    The grid has `points` along each axis: by default, about 40,000 in all. Each action is sampled
    `samples` times from each: by default once, or 16 times if the model has chance in it. `tol`
    bounds the distance from the grid's own fixed point. `limit` takes `iterations` and `seconds`.
    """
    check_single(model, "fitted_value_iteration")
    require(model, "actions", "fitted_value_iteration")
    rules, example = bind(model), model.start()
    if not is_continuous(example):
        raise ModelError(
            f"fitted_value_iteration needs states made of floats, not {example!r:.80}: "
            "use planning.solve for discrete states"
        )
    if samples is None:
        samples = 1 if is_deterministic(model) else _CHANCE_SAMPLES
    grid = _Grid(*_corners(model, low, high, len(flatten(example))), points)
    sampler = _Sampler(rules, example, grid, whole("samples", samples, 1, 1 << 16), make_rng(seed))
    with Budget("fitted_value_iteration", limit, "points", ("iterations",), progress) as budget:
        table, spent = _sampled_table(rules, sampler, budget), budget.seconds
    if limit is not None and limit.seconds is not None:
        limit = Limit(seconds=max(limit.seconds - spent, 1e-3), iterations=limit.iterations)
    solution = solve(table, tol=tol, limit=limit, progress=progress)
    return FittedValues(
        stop=solution.stop,
        seconds=spent + solution.seconds,
        compiled=not rules.interpreted,
        model=model,
        values=solution.values[:-1].reshape(grid.points),
        axes=tuple(map(np.linspace, grid.low, grid.high, grid.points)),
        converged=solution.converged,
        error_bound=solution.error_bound,
        _sampler=sampler,
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FittedValues(Result):
    """Values on a grid, and the policy that looks one step ahead to them."""

    model: Model
    values: Array
    """At each point of the grid."""
    axes: tuple[Array, ...]
    """The grid's coordinates along each axis."""
    converged: bool
    error_bound: float
    """From the grid's fixed point, not from the true values."""
    _sampler: "_Sampler" = field(repr=False)

    headline = ("converged", "error_bound")

    def value_of(self, state: Any) -> float:
        """A state's interpolated value. Outside the box, that of the nearest point in it."""
        rules = bind(self.model, interpreted=not self.compiled)
        return _value(rules, self._sampler, state_store(rules, state), self.values.ravel())

    def policy(self, state: Any) -> Any:
        """The action that looks best one step ahead. `state` may be a Gymnasium observation."""
        rules = bind(self.model, interpreted=not self.compiled)
        root = state_store(rules, state)
        return self._sampler.legal[_best(rules, self._sampler, root, self.values.ravel())]


def _corners(model: Model, low: Any, high: Any, dimensions: int) -> tuple[Array, Array]:
    own = getattr(model, "bounds", None) or (None, None)
    low, high = own[0] if low is None else low, own[1] if high is None else high
    if low is None or high is None:
        raise ValueError(f"{type(model).__name__} has no bounds: give low= and high=")
    least, most = box(low, high)
    if len(least) != dimensions:
        raise ValueError(f"a state has {dimensions} numbers, but low and high have {len(least)}")
    return least, most


class _Grid(Struct):
    def __init__(self, low: Array, high: Array, points: Any) -> None:
        points = max(round(_POINTS ** (1 / len(low))), 2) if points is None else points
        if np.size(points) not in (1, len(low)):
            raise ValueError(f"points must be one number or {len(low)}, not {points!r}")
        along = [
            whole("points", n, 2) for n in np.broadcast_to(np.ravel(points), len(low)).tolist()
        ]
        self.size = math.prod(along)
        if self.size * (len(low) + 1) > MAX_TRANSITIONS:
            raise ValueError(f"a grid of {self.size:,} points is too large: use fewer, or use mpc")
        self.low, self.high, self.points = low, high, np.array(along)
        self.strides = self.size // self.points.cumprod()
        self.vector = np.zeros(len(low))
        self.shares, self.corners = np.zeros(len(low) + 1), np.zeros(len(low) + 1, np.int64)
        """The simplex around `vector`, after `locate`: its weights and its points."""

    def place(self, point: int) -> None:
        """Set `vector` to a point of the grid."""
        for axis in range(len(self.vector)):
            share = point // self.strides[axis] % self.points[axis] / (self.points[axis] - 1)
            self.vector[axis] = (1 - share) * self.low[axis] + share * self.high[axis]

    def locate(self) -> None:
        """From a cell's lowest corner, the simplex steps along the axes by falling fraction."""
        shares, corners, lowest = self.shares, self.corners, 0
        for axis in range(len(self.vector)):
            if not abs(self.vector[axis]) < math.inf:
                raise ModelError("a state holds NaN or infinity")
            cells = self.points[axis] - 1
            share = (self.vector[axis] - self.low[axis]) / (self.high[axis] - self.low[axis])
            position = min(max(share, 0.0), 1.0) * cells
            cell, at = min(int(position), cells - 1), axis + 1
            lowest += cell * self.strides[axis]
            while at > 1 and shares[at - 1] < position - cell:
                shares[at], corners[at] = shares[at - 1], corners[at - 1]
                at -= 1
            shares[at], corners[at] = position - cell, self.strides[axis]
        shares[0], corners[0] = 1.0, lowest
        for at in range(1, len(shares)):
            shares[at - 1] -= shares[at]
            corners[at] += corners[at - 1]


class _Sampler(Struct):
    def __init__(self, rules: Rules, example: Any, grid: _Grid, samples: int, rng: Any) -> None:
        self.grid, self.samples, self.rng = grid, samples, rng
        self.vectors = vectors_for(rules.state, example)
        self.legal = rules.new_store(rules.action, MAX_ACTIONS)
        self.discount = float(rules.source.discount)

    def locate(self, state: Any) -> None:
        self.vectors.read(state, self.grid.vector)
        self.grid.locate()

    def value(self, rules: Rules, state: Any, values: Array) -> float:
        if rules.terminal(state):
            return 0.0
        self.locate(state)
        total = 0.0
        for at in range(len(self.grid.shares)):
            total += self.grid.shares[at] * values[self.grid.corners[at]]
        return float(total)


class _Table(Struct):
    """The arrays of an `MDP` while they are filled. The state after the grid's is the end."""

    def __init__(self, points: int) -> None:
        self.point = self.rows = self.entries = self.wanted = 0
        self.first_row = np.zeros(points + 2, np.int32)
        self.action, self.reward = np.zeros(0, np.int32), np.zeros(0)
        self.first_entry = np.zeros(1, np.int32)
        self.successor, self.probability = np.zeros(0, np.int32), np.zeros(0)

    def add(self, successor: int, probability: float) -> None:
        if probability > 0:
            self.successor[self.entries], self.probability[self.entries] = successor, probability
            self.entries += 1


def _sampled_table(rules: Rules, sampler: _Sampler, budget: Budget) -> MDP:
    points, per_row = sampler.grid.size, sampler.samples * len(sampler.grid.shares)
    table = _Table(points)
    while not _fill(rules, sampler, table, budget):
        if budget.stop is not None:  # part of a table is no answer
            if budget.stop == "interrupted":
                raise KeyboardInterrupt
            raise TimeoutError("the time ran out while sampling the grid: use fewer points")
        rows = max(2 * table.rows + table.wanted, points * min(table.wanted, 8))
        if (table.rows + table.wanted * (points - table.point) // 2) * per_row > MAX_TRANSITIONS:
            raise ValueError("the grid has too many transitions: use fewer points or samples")
        table.action, table.reward = longer(table.action, rows), longer(table.reward, rows)
        table.first_entry = longer(table.first_entry, rows + 1)
        table.successor = longer(table.successor, rows * per_row)
        table.probability = longer(table.probability, rows * per_row)
    table.first_row[-1] = rows = table.rows
    return MDP.from_rows(
        table.first_row,
        table.action[:rows],
        table.first_entry[: rows + 1],
        table.successor[: table.entries],
        table.probability[: table.entries],
        reward=table.reward[:rows],
        discount=sampler.discount,
        states=_Points(sampler.grid),
        copy=False,
    )


class _Points(Sequence[Any]):
    """Labels by which a solver's message can name a point of the grid."""

    def __init__(self, grid: _Grid) -> None:
        self.grid = grid

    def __len__(self) -> int:
        return self.grid.size + 1

    def __getitem__(self, point: Any) -> Any:
        if range(len(self))[point] == self.grid.size:
            return END
        self.grid.place(point)
        return tuple(self.grid.vector.tolist())


@kernel
def _fill(rules: Rules, sampler: _Sampler, table: _Table, budget: Budget) -> bool:
    """Sample on from `table.point`. False if that needs room for `table.wanted` more rows."""
    grid = sampler.grid
    while table.point < grid.size:
        grid.place(table.point)
        state = sampler.vectors.make(grid.vector)
        table.wanted = 0 if rules.terminal(state) else rules.actions(state, sampler.legal, 0)
        if table.rows + table.wanted > len(table.action) or budget.spend(1):
            return False
        for choice in range(table.wanted):
            total = 0.0
            for _ in range(sampler.samples):
                after, reward = rules.sample(state, sampler.legal[choice], sampler.rng)
                total += rules.reward_to(0, 0, reward)
                if rules.terminal(after):
                    table.add(grid.size, 1 / sampler.samples)
                    continue
                sampler.locate(after)
                for at in range(len(grid.shares)):
                    table.add(grid.corners[at], grid.shares[at] / sampler.samples)
            table.action[table.rows], table.reward[table.rows] = choice, total / sampler.samples
            table.rows += 1
            table.first_entry[table.rows] = table.entries
        table.point += 1
        table.first_row[table.point] = table.rows
    return True


@kernel
def _value(rules: Rules, sampler: _Sampler, root: Store, values: Array) -> float:
    return sampler.value(rules, root[0], values)


@kernel
def _best(rules: Rules, sampler: _Sampler, root: Store, values: Array) -> int:
    state, best, most = root[0], 0, -math.inf
    if rules.terminal(state):
        raise ValueError("there is no action to take in a terminal state")
    for choice in range(rules.actions(state, sampler.legal, 0)):
        total = 0.0
        for _ in range(sampler.samples):
            after, reward = rules.sample(state, sampler.legal[choice], sampler.rng)
            ahead = sampler.value(rules, after, values)
            total += rules.reward_to(0, 0, reward) + sampler.discount * ahead
        if total > most:
            best, most = choice, total
    return best
