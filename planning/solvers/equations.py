"""The linear equations of one policy, and two compiled ways to solve them.

The matrix I - discount * P is an M-matrix, so elimination needs no pivoting, and its diagonal
incomplete factorisation exists. BiCGSTAB (van der Vorst, 1992) applies that factorisation at no
extra cost, by Eisenstat's trick (1981).
"""

import math
from typing import Any

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.compiler.primitives import mix
from planning.mdp.rows import Floats, Ints
from planning.solvers.table import NO_ROW, Table

_SHORT_ROW = 12
_ROW_OVERHEAD = 16.0


class Triangle(Struct):
    """The entries on one side of the diagonal, negated, in order of row."""

    def __init__(self, size: int, room: int) -> None:
        self.first = np.zeros(size + 1, np.uint32)
        self.row, self.column = np.empty(room, np.uint32), np.empty(room, np.uint32)
        self.weight = np.empty(room)

    @options(inline=True)
    def put(self, at: Any, row: Any, column: Any, weight: float) -> None:
        self.row[at], self.column[at], self.weight[at] = row, column, weight

    @options(inline=True)
    def pull(self, at: Any, vector: Floats) -> None:
        """One step of substitution. A flat loop over these has no branch to mispredict."""
        vector[self.row[at]] += self.weight[at] * vector[self.column[at]]


class Equations(Struct):
    """(diagonal - lower - upper) x = residual, for the change x in the values of some states.

    Each equation is divided by its pivot in the incomplete factorisation.
    """

    def __init__(self, size: int, room: int) -> None:
        self.size = size
        self.lower, self.upper = Triangle(size, room + 1), Triangle(size, room + 1)
        self.diagonal, self.residual, self.change = np.empty((3, size))
        self.vectors = np.empty((7, size))
        self.band = np.zeros(size + 1, np.int64)
        """Where each row of the upper factor starts, if all within the envelope is stored."""
        self.band_cost = 0.0
        """The multiplications that elimination would take."""

    @property
    def entries(self) -> int:
        return int(self.lower.first[self.size]) + int(self.upper.first[self.size]) + self.size


@kernel
def fill(
    table: Table,
    policy: Ints,
    values: Floats,
    numbering: tuple[Ints, Ints, int],
    leak: float,
    system: Equations,
    budget: Budget,
) -> None:
    """Write the equations of `policy` for some states. The values of the rest stay fixed.

    `numbering` is the states in order, each state's place, and the place of the first of them.
    `leak` is added to the diagonal.
    """
    states, place, origin = numbering
    lower, upper = system.lower, system.upper
    below = above = np.uint64(0)
    reach, system.band_cost = 0, 0.0
    for index in range(system.size):
        state = np.uint32(states[index])
        row, own = policy[state], values[state]
        stay, residual, leftmost, since, until = 0.0, 0.0, index, below, above
        if row != NO_ROW:
            first, last = table.entries(row)
            for entry in range(first, last):
                after, weight = table.successor[entry], table.discount * table.probability[entry]
                residual += weight * values[after]
                column = place[after] - origin
                stay += weight if column == index else 0.0
                lower.put(below, index, column, weight)
                upper.put(above, index, column, weight)
                below += np.uint64((column >= 0) & (column < index))
                above += np.uint64(column > index)
                leftmost = min(leftmost, column if column >= 0 else index)
                reach = max(reach, column)
            residual += table.sign(state) * table.reward[row] - own
        lower.first[index + 1], upper.first[index + 1] = below, above
        diagonal = max(1.0 - stay, 0.0) + leak
        scale = 1.0 / max(diagonal - _returns(system, index), leak)
        for at in range(since, below):
            lower.weight[at] *= scale
        for at in range(until, above):
            upper.weight[at] *= scale
        system.diagonal[index], system.residual[index] = diagonal * scale, residual * scale
        system.band[index + 1] = system.band[index] + max(reach - index, 0)
        system.band_cost += system.band[index] - system.band[leftmost]
        system.band_cost += _ROW_OVERHEAD * (index - leftmost)
        if index % 1024 == 1023 and budget.spend(1024):
            return


def _returns(system: Equations, index: int) -> float:
    """The chance of stepping to an earlier state and straight back."""
    lower, upper = system.lower, system.upper
    total = 0.0
    for at in range(lower.first[index], lower.first[index + 1]):
        first, last = upper.first[lower.column[at]], upper.first[lower.column[at] + 1]
        if last - first <= _SHORT_ROW:
            for back in range(first, last):
                total += lower.weight[at] * upper.weight[back] * (upper.column[back] == index)
    return total


@kernel
def downstream_first(system: Equations) -> Ints:
    """An order in which a state's likeliest successor comes before it, cycles apart."""
    order, met = np.empty(system.size, np.int32), np.zeros(system.size, np.bool_)
    placed = 0
    for root in range(system.size):
        index, top = root, system.size  # the path so far is kept at the far end of `order`
        while not met[index]:
            top -= 1
            met[index], order[top] = True, index
            down, back = _likeliest(system.lower, index), _likeliest(system.upper, index)
            index = down[1] if down[0] > back[0] else back[1]
        for at in range(top, system.size):
            order[placed] = order[at]
            placed += 1
    return order


def _likeliest(part: Triangle, index: int) -> tuple[float, int]:
    weight, column = 0.0, index
    for at in range(part.first[index], part.first[index + 1]):
        if part.weight[at] > weight:
            weight, column = part.weight[at], int(np.int64(part.column[at]))
    return weight, column


@kernel
def eliminate(system: Equations, factor: Floats, leak: float, budget: Budget) -> bool:
    """Solve exactly, by elimination within the envelope. `factor` holds `band[-1]` numbers."""
    band, change, line = system.band, system.change, system.vectors[0]
    lower, upper = system.lower, system.upper
    for index in range(system.size):
        line[index] = 0.0
    for index in range(system.size):
        leftmost, line[index], residual = index, system.diagonal[index], system.residual[index]
        for at in range(lower.first[index], lower.first[index + 1]):
            line[lower.column[at]] -= lower.weight[at]
            leftmost = min(leftmost, int(np.int64(lower.column[at])))
        for at in range(upper.first[index], upper.first[index + 1]):
            line[upper.column[at]] -= upper.weight[at]
        for earlier in range(leftmost, index):
            weight = line[earlier]
            if weight != 0:
                line[earlier] = 0.0
                residual -= weight * change[earlier]
                _add(line[earlier + 1 :], -weight, factor[band[earlier] : band[earlier + 1]])
        scale = 1.0 / max(line[index], leak)
        change[index], line[index] = residual * scale, 0.0
        kept, rest = factor[band[index] : band[index + 1]], line[index + 1 :]
        for at in range(len(kept)):
            kept[at], rest[at] = rest[at] * scale, 0.0
        if budget.spend(1 + index - leftmost):
            return False
    for index in range(system.size - 2, -1, -1):
        change[index] -= _dot(factor[band[index] : band[index + 1]], change[index + 1 :])
    return True


@options(fastmath=True)
def _add(total: Floats, weight: float, terms: Floats) -> None:
    for index in range(len(terms)):
        total[index] += weight * terms[index]


@options(fastmath=True, inline=False)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total


@kernel
def bicgstab(system: Equations, accuracy: float, most: int, budget: Budget) -> tuple[float, int]:
    """Cut the residual to the share `accuracy`. Gives the share left, and the steps taken."""
    vectors, change = system.vectors, system.change
    residual, shadow, direction, image = vectors[0], vectors[1], vectors[2], vectors[3]
    second, guess = vectors[4], vectors[5]
    for index in range(system.size):
        residual[index], change[index], guess[index] = system.residual[index], 0.0, 0.0
    _forward(system.lower, residual)
    start = least = now = _dot(residual, residual)
    steps, overlap = 0, 0.0
    while steps < most and least > accuracy * accuracy * start and now < 1e30 * start:
        if not abs(overlap) > 1e-14 * now:  # at first, and after a breakdown
            spread = math.sqrt(now / system.size) * 2.0**-63
            for index in range(system.size):
                direction[index] = residual[index]
                # A residual that sits on a few states soon moves off them, so the shadow is spread.
                shadow[index] = residual[index] + spread * mix(index + steps * system.size)
            overlap = _dot(shadow, residual)
        steps += 1
        _apply(system, direction, image)
        alpha = overlap / _dot(shadow, image)
        _add(residual, -alpha, image)
        _apply(system, residual, second)
        omega = _dot(second, residual) / max(_dot(second, second), 1e-300)
        for index in range(system.size):
            guess[index] += alpha * direction[index] + omega * residual[index]
            residual[index] -= omega * second[index]
        now, before, overlap = _dot(residual, residual), overlap, _dot(shadow, residual)
        if now < least:
            least = now
            for index in range(system.size):
                change[index] = guess[index]
        beta = overlap / before * alpha / omega
        for index in range(system.size):
            direction[index] = residual[index] + beta * (direction[index] - omega * image[index])
        if budget.spend(system.size):
            break
    _backward(system.upper, change)
    return math.sqrt(least / start) if start > 0 else 0.0, steps


@options(inline=False)
def _apply(system: Equations, vector: Floats, result: Floats) -> None:
    """Multiply by the matrix, preconditioned from both sides."""
    partial = system.vectors[6]
    for index in range(system.size):
        partial[index] = vector[index]
    _backward(system.upper, partial)
    for index in range(system.size):
        result[index] = vector[index] + (system.diagonal[index] - 2.0) * partial[index]
    _forward(system.lower, result)
    _add(result, 1.0, partial)


@options(inline=False)
def _forward(lower: Triangle, vector: Floats) -> None:
    for at in range(lower.first[len(vector)]):
        lower.pull(at, vector)


@options(inline=False)
def _backward(upper: Triangle, vector: Floats) -> None:
    count = upper.first[len(vector)]
    for step in range(count):
        upper.pull(np.uint64(count - 1 - step), vector)
