"""A multilayer perceptron as kernels run it, forward and backward, one position at a time.

Every layer takes a list of the inputs that are not zero, and adds up their rows of weights. That
suits sparse features and rectified units alike, and lets the first layer go from one position to
the next by listing only what changed.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, fold, options
from planning.compiler.lanes import (
    CHUNK,
    Lanes,
    Vector,
    aligned_zeros,
    append_nonzero,
    exp,
    lane_max,
    lane_sum,
    load,
    maximum,
    sigmoid,
    store,
    times_matrix,
)
from planning.errors import ModelError
from planning.rules import Rules

Floats = NDArray[np.float32]

OUTPUTS = 8
"""The width of the last layer, and so the most results that a game may list."""
SPARE = CHUNK * OUTPUTS
"""Zeros after the last layer's weights, which are read in whole chunks of rows."""
MAX_ACTIVE = 1 << 16
"""The most features that one state may have."""

_WIDEST = 128  # sums that stay in registers
_GROUP = 4  # rows are added this many at a time, so that each addition need not wait for the last


def padded_widths(sizes: Sequence[int]) -> list[int]:
    """The length of each layer's rows in memory, given the units of each from the inputs on."""
    return [*(-(-units // CHUNK) * CHUNK for units in sizes[1:-1]), OUTPUTS]


def _block(width: int) -> Lanes:
    return Lanes(
        max(size for size in (OUTPUTS, *range(CHUNK, _WIDEST + 1, CHUNK)) if width % size == 0)
    )


class Layer(Struct):
    """One matrix of weights, whose last row is the bias, with the layers above it."""

    inputs: Final[int]
    units: Final[int]
    width: Final[int]
    rectified: Final[bool]

    def __init__(
        self, sizes: Sequence[int], rectified: bool, weights: Floats, changes: Floats | None,
        active: int,
    ) -> None:  # fmt: skip
        self.inputs, self.units, self.width = sizes[0], sizes[1], padded_widths(sizes)[0]
        self.rectified, size = rectified, (self.inputs + 1) * self.width
        self.block, self.chunk, room = _block(self.width), Lanes(CHUNK), active + 2 + 2 * CHUNK
        self.weights = weights
        self.changes = None if changes is None else changes[:size]
        """What `backward` adds to: a gradient, or the weights themselves."""
        self.rows, self.scales = np.empty(room, np.uint32), np.empty(room, np.float32)
        self.count = 0
        self.work = aligned_zeros(2 * self.width)
        """The units' sums, then their errors."""
        self.numbers = np.arange(self.width, dtype=np.uint32)
        self.real = (self.numbers < self.units).astype(np.float32)
        self.above: Any = None
        if len(sizes) > 2:
            rest = None if changes is None else changes[size:]
            self.above = Layer(sizes[1:], rectified, weights[size:], rest, self.width)
            self.above.rows[: self.units + 1] = np.arange(self.units + 1)

    @options(inline=True)
    def put(self, at: int, row: int, scale: float) -> None:
        self.rows[np.uint64(at)], self.scales[np.uint64(at)] = row, scale

    @options(inline=True)
    def forward(self, count: int, afresh: bool) -> Vector:
        """Add the first `count` listed inputs to the sums, and give the last layer's."""
        self.count = count
        for spare in range(_GROUP - 1):
            self.put(count + spare, self.inputs, 0.0)
        for at in range(0, self.width, self.block.width):
            if afresh:
                store(self.block, self.work, at, 0.0)
            total = load(self.block, self.work, at)
            for item in range(0, count, _GROUP):
                one = self._row(item, at) + self._row(item + 1, at)
                total = total + (one + self._row(item + 2, at) + self._row(item + 3, at))
            store(self.block, self.work, at, total)
        if self.above is None:
            return load(self.block, self.work, 0)
        if self.changes is None and self.above.above is None:
            return self._last_sums()
        return self.above.forward(self._activate(), True)

    @options(inline=True)
    def _last_sums(self) -> Vector:
        """The last layer is so narrow that listing its inputs pays only if `backward` follows."""
        last = self.above
        total = load(last.block, last.weights, self.units * OUTPUTS)
        for at in range(0, self.width, self.block.width):
            sums = load(self.block, self.work, at)
            outputs = maximum(sums, 0.0) if self.rectified else sigmoid(sums)
            if self.units < self.width:
                outputs = outputs * load(self.block, self.real, at)
            total = total + times_matrix(outputs, last.weights, at * OUTPUTS)
        return total

    @options(inline=True)
    def _row(self, item: int, at: int) -> Vector:
        row = int(self.rows[np.uint64(item)])
        return load(self.block, self.weights, row * self.width + at) * self.scales[np.uint64(item)]

    @options(inline=True)
    def _activate(self) -> int:
        """List the outputs for the layer above, and give their number."""
        above, count = self.above, 0 if self.rectified else self.units
        for at in range(0, self.width, self.block.width):
            sums = load(self.block, self.work, at)
            if self.rectified:
                units = load(self.block, self.numbers, at)
                count = append_nonzero(maximum(sums, 0.0), units, above.scales, above.rows, count)
            else:
                store(self.block, above.scales, at, sigmoid(sums))
        above.put(count, self.units, 1.0)
        return count + 1

    @options(inline=True)
    def drop_zeros(self, listed: int) -> int:
        """Close up the list of inputs. Testing each as it was listed would take longer."""
        store(self.chunk, self.scales, listed, 0.0)
        count = 0
        for at in range(0, listed, CHUNK):
            scales, rows = load(self.chunk, self.scales, at), load(self.chunk, self.rows, at)
            count = append_nonzero(scales, rows, self.scales, self.rows, count)
        return count

    def backward(self, errors: Vector) -> None:
        """After a `forward` from scratch: add the gradient of the last sums times `errors`."""
        self._find_errors(errors)
        self._add_changes()

    def _find_errors(self, errors: Vector) -> None:
        if self.above is None:
            store(self.block, self.work, self.width, errors)
            return
        above = self.above
        above._find_errors(errors)
        for at in range(0, self.width, self.block.width):
            store(self.block, self.work, self.width + at, 0.0)
        for item in range(above.count - 1):
            unit = int(above.rows[np.uint64(item)]) if self.rectified else item
            total = above._blame(unit, 0)
            for at in range(above.block.width, above.width, above.block.width):
                total = total + above._blame(unit, at)
            self.work[np.uint64(self.width + unit)] = lane_sum(total)
        for at in range(0, 0 if self.rectified else self.width, self.block.width):
            outputs = sigmoid(load(self.block, self.work, at))
            own = load(self.block, self.work, self.width + at)
            store(self.block, self.work, self.width + at, own * outputs * (1.0 - outputs))

    @options(inline=True)
    def _blame(self, row: int, at: int) -> Vector:
        errors = load(self.block, self.work, self.width + at)
        return load(self.block, self.weights, row * self.width + at) * errors

    def _add_changes(self) -> None:
        changes: Any = self.changes
        for at in range(0, self.width, self.block.width):
            errors = load(self.block, self.work, self.width + at)
            for item in range(self.count):
                start = int(self.rows[np.uint64(item)]) * self.width + at
                change = errors * self.scales[np.uint64(item)]
                store(self.block, changes, start, load(self.block, changes, start) + change)
        if self.above is not None:
            self.above._add_changes()


class Network(Struct):
    """A `NeuralEvaluator` for one thread. `forecast` holds what it made of the last position."""

    incremental: Final[bool]
    trusted: Final[bool]
    """Whether the game is built in, so that its features need no checking."""
    results: Final[int]
    """How many results it gives the chance of; or 0, and its forecast is the value alone."""
    squash: Final[bool]
    _again: Callable[[], "Network"]
    """Makes another like it."""

    def __init__(
        self,
        rules: Rules,
        first: Layer,
        encoding: tuple[Callable[..., Any], Callable[..., Any] | None],
        results: Sequence[float],
        bounds: tuple[float, float] | None,
        trusted: bool,
    ) -> None:
        self.first, self.lanes, self.incremental, self.trusted = (
            first,
            Lanes(OUTPUTS),
            False,
            trusted,
        )
        self.weights = first.weights
        self.features, self.changed_features = encoding
        self.results, self.squash = len(results), bounds is not None
        low, high = bounds or (-1.0, 1.0)
        self.middle, self.radius = (low + high) / 2, (high - low) / 2
        self.worth = np.zeros(OUTPUTS, np.float32)
        """A value is the sum of a forecast times these."""
        self.worth[: len(results) or 1] = results or 1.0
        self.used = (np.arange(OUTPUTS) < len(results)).astype(np.float32)
        self.forecast = np.zeros(OUTPUTS, np.float32)
        self.seen = rules.new_store(rules.state, 1)
        """The last position, if `warm`. The first layer's sums and `inputs` are for it."""
        self.warm, self.last_value = False, 0.0
        self.inputs = None if self.changed_features is None else aligned_zeros(first.inputs)

    def value(self, rules: Rules, state: Any) -> float:
        self.warm = False
        return self.next_value(rules, state)

    @options(inline=False)
    def next_value(self, rules: Rules, state: Any) -> float:
        """The same as `value` but for rounding, and quicker if the last position was much alike."""
        afresh = self.changed_features is None or not self.warm
        count = self._list_changes(rules, state) if not afresh else self._list_inputs(rules, state)
        if self.changed_features is not None:
            self.seen[0], self.warm = state, True
        if afresh or self.first.width > _WIDEST:  # a few short rows cost less than dropping them
            count = self.first.drop_zeros(count)
        if count:
            self.last_value = self._conclude(self.first.forward(count, afresh))
        return self.last_value

    def _list_inputs(self, rules: Rules, state: Any) -> int:
        if self.inputs is not None:
            for index in range(len(self.inputs)):
                self.inputs[index] = 0.0
        self.first.put(0, self.first.inputs, 1.0)
        return fold(_list_input, self.features(rules.model, state), (self, 1))[1]

    @options(inline=True)
    def _list_changes(self, rules: Rules, state: Any) -> int:
        if self.changed_features is None:
            return 0
        before = self.seen[0]
        return fold(_list_change, self.changed_features(rules.model, before, state), (self, 0))[1]

    @options(inline=True)
    def _conclude(self, sums: Vector) -> float:
        if self.results:
            used = load(self.lanes, self.used, 0)
            top = lane_max(sums + (used - 1.0) * 1e30)
            if not -20.0 < top < 60.0:  # so rare that nothing waits for the test
                sums = _lowered(sums, used * top)
            odds = exp(sums) * used
            store(self.lanes, self.forecast, 0, odds / lane_sum(odds))
            return lane_sum(odds * load(self.lanes, self.worth, 0)) / lane_sum(odds)
        total = lane_sum(sums)
        self.forecast[0] = self.middle + self.radius * math.tanh(total) if self.squash else total
        return float(self.forecast[0])

    def learn(self, rules: Rules, state: Any, target: Vector, step: float) -> float:
        """Add `step` times the way downhill to the layers' `changes`. Gives the error in value.

        The loss is the cross-entropy, or the squared error if values have no bounds.
        """
        self.value(rules, state)
        # Tiny errors are rounded away, since denormal products would halve the speed.
        errors = (target - load(self.lanes, self.forecast, 0) + 1e-3) - 1e-3
        self.first.backward(errors * (step if self.results else step / self.radius))
        return lane_sum(errors * load(self.lanes, self.worth, 0))

    @options(inline=True)
    def note_input(self, index: int, value: Any) -> None:
        if self.inputs is not None:
            self.inputs[index] += value

    @options(inline=True)
    def checked(self, index: int, count: int) -> Any:
        if not self.trusted and not (0 <= index < self.first.inputs and count <= MAX_ACTIVE):
            raise ModelError(
                "features() gave an index outside 0 to feature_count - 1, or over 65,536 features"
            )
        return np.uint64(index)


@options(inline=False)
def _lowered(sums: Vector, by: Vector) -> Vector:
    return sums - by


@options(inline=True)
def _list_input(listing: tuple[Network, int], feature: tuple[int, float]) -> tuple[Network, int]:
    network, count = listing
    index, value = network.checked(feature[0], count), np.float32(feature[1])
    network.note_input(index, value)
    network.first.put(count, index, value)  # type: ignore[arg-type]
    return network, count + 1


@options(inline=True)
def _list_change(listing: tuple[Network, int], feature: tuple[int, float]) -> tuple[Network, int]:
    network, count = listing
    inputs: Any = network.inputs
    index, value = network.checked(feature[0], count), np.float32(feature[1])
    change, inputs[index] = value - inputs[index], value
    network.first.put(count, index, change)
    return network, count + 1
