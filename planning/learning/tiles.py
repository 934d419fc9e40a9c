"""Tile coding, and action values that are linear in sparse features.

Tilings are displaced by odd multiples of a fraction of a tile, as Miller and Glanz advise: see
Sutton and Barto, *Reinforcement Learning* (2018), section 9.5.4.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, Self

import numpy as np
from numpy.typing import ArrayLike

from planning.compiler import Struct, options
from planning.compiler.primitives import mix, shift_right, wrap
from planning.errors import ModelError
from planning.learning.parts import Array, Part, Step, within
from planning.learning.traces import Feature
from planning.parameters import box, whole

MAX_WEIGHTS = 1 << 28
"""The most weights that linear values may have: features times actions."""

_SPOTS = 3


@dataclass(frozen=True, init=False)
class TileCoder:
    """`tilings` offset grids over the box from `low` to `high`, each `tiles` across.

    A state is a vector, and what lies outside the box counts as on its edge. Where there would be
    more than `size` tiles in all, they are hashed into that many features.

    >>> TileCoder([0, 0], [1, 1], tiles=4, tilings=2).feature_count
    50
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    tiles: tuple[int, ...]
    tilings: int
    size: int

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        tiles: ArrayLike = 8,
        tilings: int = 8,
        size: int = 1 << 20,
    ) -> None:
        least, most = box(low, high)
        if np.size(tiles) not in (1, len(least)):
            raise ValueError(f"tiles must be one number or {len(least)}, not {tiles!r}")
        across = np.broadcast_to(np.ravel(tiles), len(least)).tolist()
        vars(self).update(
            low=tuple(least.tolist()),
            high=tuple(most.tolist()),
            tiles=tuple(whole("tiles", count, 1, 1 << 30) for count in across),
            tilings=whole("tilings", tilings, 1, 1 << 12),
            size=whole("size", size, 1, MAX_WEIGHTS),
        )

    @classmethod
    def over(cls, problem: Any, tiles: ArrayLike = 8, tilings: int = 8) -> Self:
        """Tiles over a model's `bounds`, or over an environment's `Box` of observations."""
        space = getattr(problem, "observation_space", None)
        bounds: Any = getattr(space, "low", None), getattr(space, "high", None)
        low, high = getattr(problem, "bounds", bounds)
        if low is None or not (np.abs([low, high]) < 1e30).all():
            raise ValueError(
                f"{problem!r:.80} has no finite bounds to lay tiles over: "
                "give them, as TileCoder(low, high)"
            )
        return cls(low, high, tiles, tilings)

    @property
    def tile_count(self) -> int:
        # An offset grid needs one more tile to cover the far edge.
        return self.tilings * math.prod(count + 1 for count in self.tiles)

    @property
    def feature_count(self) -> int:
        return min(self.tile_count, self.size)


class _Tilings(Struct):
    hashed: Final[bool]

    def __init__(self, coder: TileCoder) -> None:
        low, high, tiles = map(np.array, (coder.low, coder.high, coder.tiles))
        self.hashed = coder.tile_count > coder.size
        self.size = coder.feature_count
        self.axes = np.stack([low, tiles / (high - low), tiles], axis=1)
        """By dimension: the low edge, tiles to a unit, and tiles across."""

    def encode(self, point: Array, tiles: Array) -> None:
        """Write the tile of each tiling that holds `point`."""
        count = len(tiles)
        for tiling in range(count):
            tiles[tiling] = tiling
        for axis in range(len(point)):
            if not abs(point[axis]) < np.inf:
                raise ModelError("a state holds NaN or infinity")
            low, scale, across = self.axes[axis, 0], self.axes[axis, 1], self.axes[axis, 2]
            place = min(max((point[axis] - low) * scale, 0.0), across)
            stride, offset = (2 * axis + 1) % count, 0
            for tiling in range(count):
                cell = int(place + offset / count)
                offset += stride - (count if offset + stride >= count else 0)
                if self.hashed:
                    tiles[tiling] = mix(wrap(mix(tiles[tiling]) + cell))
                else:
                    tiles[tiling] = tiles[tiling] * (int(across) + 1) + cell
        if self.hashed:
            for tiling in range(count):
                tiles[tiling] = shift_right(tiles[tiling], 1) % self.size


class Linear(Part):
    """A weight for each feature and action, or with `by_state` for each feature.

    A state sits in one of three spots. Whoever shows one fills spot 0 of `legal`, and either
    `point` or spot 0 of `indices` and `amounts`. The learner's last two states are in the others.
    """

    by_state: Final[bool]

    def __init__(self, features: TileCoder | int, actions: int, initial: float, by_state: bool):
        self.by_state = by_state
        self.actions = 1 if by_state else actions
        self.tilings: _Tilings | None = None
        if isinstance(features, TileCoder):
            self.tilings = _Tilings(features)
            count, active, dimensions = features.feature_count, features.tilings, len(features.low)
        else:
            count, active, dimensions = features, max(2 * features, 64), 0  # one may come twice
        if count * self.actions > MAX_WEIGHTS:
            raise ValueError(f"{count:,} features by {actions} actions is over {MAX_WEIGHTS:,}")
        self.weights = np.full(count * self.actions, initial / active)
        self.point = np.zeros(dimensions)
        self.indices = np.zeros((_SPOTS, active), np.int64)
        self.amounts = np.ones(self.indices.shape)
        self.legal = np.zeros((_SPOTS, self.actions), np.int64)
        self.counts = np.zeros(_SPOTS, np.int64)
        self.widths = np.ones(_SPOTS, np.int64)
        self.scratch = np.zeros(self.actions)

    def fit(self, width: int) -> None:
        pass

    def sound(self, values: Any) -> bool:
        return (
            self.actions == self.legal.shape[1]
            and within(self.indices, 0, len(self.weights) // self.actions)
            and within(self.legal, 0, self.actions)
            and within(self.counts, 0, self.indices.shape[1] + 1)
            and within(self.widths, 1, self.actions + 1)
        )

    def has_room(self, step: Step) -> bool:
        return True

    def holds(self, spot: int) -> bool:
        return 0 <= spot < _SPOTS

    def read(self, step: Step) -> None:
        """Complete spot 0."""
        self.counts[0], self.widths[0] = step.number, 1 if self.by_state else step.width
        if self.tilings is not None:
            self.counts[0] = self.indices.shape[1]
            self.tilings.encode(self.point, self.indices[0])

    def enter(self, step: Step, here: int) -> int:
        """Move the state that was shown into the spot that `here` is not in."""
        self.read(step)
        spot = 2 if here == 1 else 1
        self.counts[spot], self.widths[spot] = self.counts[0], self.widths[0]
        for at in range(self.counts[0]):
            self.indices[spot, at], self.amounts[spot, at] = (
                self.indices[0, at],
                self.amounts[0, at],
            )
        for choice in range(self.widths[0]):
            self.legal[spot, choice] = self.legal[0, choice]
        return spot

    @options(inline=True)
    def scores(self, spot: int) -> Array:
        """The values of a state's actions, until the next call."""
        for choice in range(self.widths[spot]):
            self.scratch[choice] = self.value(spot, choice)
        return self.scratch[: self.widths[spot]]

    def value(self, spot: int, choice: int) -> float:
        total, action = 0.0, self._action(spot, choice)
        for at in range(self.counts[spot]):
            weight = self.weights[self.indices[spot, at] * self.actions + action]
            total += weight * self.amounts[spot, at]
        return total

    def features(self, spot: int, choice: int) -> Iterator[Feature]:
        action = self._action(spot, choice)
        for at in range(self.counts[spot]):
            yield self.indices[spot, at] * self.actions + action, self.amounts[spot, at]

    def row(self, spot: int, choice: int) -> int:
        return 0

    def _action(self, spot: int, choice: int) -> int:
        return 0 if self.by_state else int(self.legal[spot, choice])
