"""RockSample(n, k) of Smith and Simmons (2004).

A rover on an n by n grid knows where it is and where k rocks lie, but not which are good. Sampling
pays 10 for a good rock, which spoils it, and costs 10 for a bad one. Leaving by the east edge pays
10 and ends the episode. A check tells whether a rock is good, less surely from farther away.
"""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.compiler.primitives import lowest_bit
from planning.model import Model
from planning.parameters import real, whole
from planning.randomness import below, make_rng, uniform

NORTH, EAST, SOUTH, WEST, SAMPLE, CHECK = range(6)
"""`CHECK + i` checks rock i."""

MAX_ROCKS = 30

# The half distance and the rocks' cells in the instances that papers report on.
_PUBLISHED = {
    (4, 4): (math.log(2), ((3, 1), (2, 1), (1, 3), (1, 0))),
    (5, 5): (4.0, ((2, 4), (0, 4), (3, 3), (2, 2), (4, 1))),
    (7, 8): (20.0, ((2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6))),
    (11, 11): (20.0, (
        (0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9),
    )),
}  # fmt: skip


class Rover(NamedTuple):
    """A state. The rover has left once `x` is n."""

    x: int
    y: int
    good: int
    """A bit for each rock."""


class Reading(enum.IntEnum):
    """An observation."""

    NONE = 0
    GOOD = 1
    BAD = 2


@dataclass(frozen=True)
class RockSample(Model):
    """The published layout for (4, 4), (5, 5), (7, 8) and (11, 11), and otherwise one from `seed`.

    Moves off the grid and sampling where no rock lies are not legal. The usual files allow them at
    a cost of 100, which gives the same optimal value.
    """

    n: int = 7
    k: int = 8
    half_distance: float | None = None
    """A check's edge over a guess halves with each such distance. As published, or else 20."""
    seed: int = 0
    discount: float = 0.95
    rocks: NDArray[np.int64] = field(init=False, repr=False, compare=False)
    rock_at: NDArray[np.int64] = field(init=False, repr=False, compare=False)
    accuracy: NDArray[np.float64] = field(init=False, repr=False, compare=False)
    """Of a check, by the rover's cell and the rock."""

    def __post_init__(self) -> None:
        n = whole("n", self.n, 1, 256)
        k = whole("k", self.k, 1, min(MAX_ROCKS, n * n))
        if self.half_distance not in (None, math.inf):
            real("half_distance", self.half_distance, 0, above=True)
        drawn = np.divmod(make_rng(self.seed).permutation(n * n)[:k], n)
        half, cells = _PUBLISHED.get((n, k), (20.0, np.column_stack(drawn)))
        rocks, rock_at = np.array(cells), np.full((n, n), -1)
        rock_at[rocks[:, 0], rocks[:, 1]] = np.arange(k)
        x, y = np.indices((n, n))[..., None]
        distance = np.hypot(x - rocks[:, 0], y - rocks[:, 1])
        accuracy = (1 + 2 ** (-distance / (self.half_distance or half))) / 2
        for array in rocks, rock_at, accuracy:
            array.setflags(write=False)
        vars(self).update(rocks=rocks, rock_at=rock_at, accuracy=accuracy)

    def start(self) -> Rover:
        return Rover(0, self.n // 2, 0)

    def starts(self) -> Iterator[tuple[float, Rover]]:
        for good in range(1 << self.k):
            yield 0.5**self.k, Rover(0, self.n // 2, good)

    def sample_start(self, rng: np.random.Generator) -> Rover:
        return Rover(0, self.n // 2, below(rng, 1 << self.k))

    def terminal(self, state: Rover) -> bool:
        return state.x == self.n

    def actions(self, state: Rover) -> Iterator[int]:
        for action in range(CHECK + self.k):
            if action >= CHECK or self._allows(state, action):
                yield action

    def random_action(self, state: Rover, rng: np.random.Generator) -> int:
        while True:
            action = below(rng, CHECK + self.k)
            if self._allows(state, action):
                return action

    def _allows(self, state: Rover, action: int) -> bool:
        x, y, _ = state
        barred = (y == self.n - 1) << NORTH | (y == 0) << SOUTH | (x == 0) << WEST
        return (barred | int(self.rock_at[x, y] < 0) << SAMPLE) >> action & 1 == 0

    def step(self, state: Rover, action: int) -> tuple[Rover, float]:
        x, y, good = state
        if action == SAMPLE:
            rock = 1 << int(self.rock_at[x, y])
            return Rover(x, y, good & ~rock), 10.0 if good & rock else -10.0
        x, y = x + (action == EAST) - (action == WEST), y + (action == NORTH) - (action == SOUTH)
        return (Rover(x, 0, 0), 10.0) if x == self.n else (Rover(x, y, good), 0.0)

    def observations(self, action: int, state: Rover) -> Iterator[tuple[float, int]]:
        if action < CHECK:
            yield 1.0, Reading.NONE
        else:
            chance = self._chance_of_good(state, action - CHECK)
            yield chance, Reading.GOOD
            yield 1 - chance, Reading.BAD

    def sample_observation(self, action: int, state: Rover, rng: np.random.Generator) -> int:
        if action < CHECK:
            return Reading.NONE
        good = uniform(rng) < self._chance_of_good(state, action - CHECK)
        return Reading.GOOD if good else Reading.BAD

    def _chance_of_good(self, state: Rover, rock: int) -> float:
        accuracy = float(self.accuracy[state.x, state.y, rock])
        return accuracy if state.good >> rock & 1 else 1 - accuracy

    def remember(self, memory: int, state: Rover, action: int, observation: int) -> int:
        """The low bits mark the rocks that seem good, and those from `MAX_ROCKS` on the bad."""
        if action < SAMPLE:
            return memory
        rock = int(self.rock_at[state.x, state.y]) if action == SAMPLE else action - CHECK
        good, bad = 1 << rock, 1 << MAX_ROCKS + rock
        agrees, differs = (good, bad) if observation == Reading.GOOD else (bad, good)
        if action == SAMPLE or not memory & differs or self.rock_at[state.x, state.y] == rock:
            memory |= agrees
        return memory & ~differs

    def rollout_action(self, state: Rover, memory: int, rng: np.random.Generator) -> int:
        """Check the nearest rock not thought bad, west first, and fetch it if it seems good."""
        left, rock, nearest = ~(memory >> MAX_ROCKS) & (1 << self.k) - 1, -1, 1 << 20
        while left:
            other = lowest_bit(left)
            left &= left - 1
            x, y = int(self.rocks[other, 0]), int(self.rocks[other, 1])
            distance = abs(x - state.x) + abs(y - state.y) + x
            if distance < nearest:
                rock, nearest = other, distance
        if rock < 0:
            return EAST
        if not memory >> rock & 1:
            return CHECK + rock
        x, y = int(self.rocks[rock, 0]), int(self.rocks[rock, 1])
        if y != state.y:
            return NORTH if y > state.y else SOUTH
        return SAMPLE if x == state.x else EAST if x > state.x else WEST

    def validate(self, state: Rover) -> None:
        x, y, good = state
        whole("x", x, 0, self.n)
        whole("y", y, 0, self.n - 1)
        whole("the bits of the good rocks", good, 0, (1 << self.k) - 1)

    def format_action(self, state: Rover, action: int) -> str:
        moves = ("north", "east", "south", "west", "sample")
        return moves[action] if action < CHECK else f"check-{action - CHECK}"

    def draw(self, state: Rover) -> str:
        """The rover is R, a good rock + and a bad one -."""
        cells = np.full((self.n + 1, self.n), ".")
        for rock, (x, y) in enumerate(self.rocks):
            cells[x, y] = "-+"[state.good >> rock & 1]
        cells[state.x, state.y] = "R"
        return "\n".join(" ".join(row) for row in cells[:-1].T[::-1])
