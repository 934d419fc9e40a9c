"""The linear TD(λ) update, with sparse eligibility traces.

For an estimate v(s) = w · x(s), each step is

    z ← z + x(s)            `mark`, once for each feature
    w ← w + α δ z           `learn`
    z ← γ λ z               `decay`

as in Sutton and Barto, *Reinforcement Learning* (2018), section 12.2. Only the traces that are not
yet negligible are kept, so a step costs as much as there are of those, however long w is.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, options

NEGLIGIBLE = 1e-8
"""A trace that decays below this is dropped."""

Feature = tuple[int, float]
"""An index into the weights, and the feature's value. Kernels do not check the index."""

_IDLE = -1


class Traces(Struct):
    """Eligibility traces over `weights`, which are float32 or float64 and are changed in place.

    >>> traces = Traces(np.zeros(3))
    >>> traces.mark(0, 1.0); traces.decay(0.5); traces.mark(2, 1.0); traces.learn(0.1)
    >>> traces.weights
    array([0.05, 0.  , 0.1 ])
    """

    replacing: Final[bool]
    """Whether marking a feature sets its trace, rather than adds to it."""
    python_only = ("grow",)

    def __init__(
        self, weights: NDArray[Any], replacing: bool = False, negligible: float = NEGLIGIBLE
    ) -> None:
        self.replacing = bool(replacing)
        self.negligible = float(negligible)
        self.count = 0
        self.indices = np.zeros(0, np.uint32)
        """The first `count` name the weights that have a trace."""
        self.amounts = np.zeros(0)
        """Their traces, in the same order."""
        self.grow(weights)

    def grow(self, weights: NDArray[Any]) -> None:
        """Take on a weight vector that is no shorter than the last. Call it between kernels."""
        usable = weights.ndim == 1 and weights.flags.c_contiguous and weights.flags.writeable
        if not usable or weights.dtype not in (np.float32, np.float64) or len(weights) >> 31:
            raise ValueError("weights must be a writeable, contiguous float32 or float64 vector")
        room = 0, len(weights) - self.count
        self.indices = np.pad(self.indices[: self.count], room)
        self.amounts = np.pad(self.amounts[: self.count], room)
        self.places = np.full(len(weights), _IDLE, np.int32)
        """By weight, where its trace is in `amounts`."""
        self.places[self.indices[: self.count]] = np.arange(self.count)
        self.weights = weights

    @options(inline=True)
    def mark(self, index: int, value: float) -> None:
        """Make one feature eligible."""
        place = self.places[index]
        if place == _IDLE:
            self.places[index] = self.count
            self.indices[self.count] = index
            self.amounts[self.count] = value
            self.count += 1
        elif self.replacing:
            self.amounts[place] = value
        else:
            self.amounts[place] += value

    def trace(self, index: int) -> float:
        """How eligible one feature is."""
        place = self.places[index]
        return 0.0 if place == _IDLE else float(self.amounts[place])

    def learn(self, step: float) -> None:
        """Move the weights by `step` times their traces. `step` is α δ."""
        weights, indices, amounts = self.weights, self.indices, self.amounts
        for place in range(self.count):
            weights[indices[place]] += step * amounts[place]

    def decay(self, factor: float) -> None:
        """Scale every trace. A negative factor hands them to the opponent, and 0 clears them."""
        indices, amounts, places = self.indices, self.amounts, self.places
        kept, negligible = 0, self.negligible
        for place in range(self.count):
            index, amount = indices[place], amounts[place] * factor
            if abs(amount) > negligible:
                if kept != place:
                    indices[kept], places[index] = index, kept
                amounts[kept] = amount
                kept += 1
            else:
                places[index] = _IDLE
        self.count = kept


@options(inline=True)
def mark_feature(traces: Traces, feature: Feature) -> Traces:
    """The step for `fold` that marks what a generator yields: `fold(mark_feature, ..., traces)`."""
    traces.mark(feature[0], feature[1])
    return traces
