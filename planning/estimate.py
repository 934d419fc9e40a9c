"""A policy's value as estimated from simulated episodes, with its confidence interval."""

import math
import numbers
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planning.randomness import uniform
from planning.result import Result

_ROULETTE_WEIGHT = 1e-4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Simulation(Result):
    """The returns of independent episodes. `lower` and `upper` are Student's t interval."""

    returns: NDArray[np.float64]
    """Each episode's discounted return."""
    steps: int
    confidence: float = 0.95

    headline = ("mean", "lower", "upper", "episodes")

    @property
    def episodes(self) -> int:
        """How many episodes were finished."""
        return len(self.returns)

    @property
    def mean(self) -> float:
        """The estimated value. NaN if no episode was finished."""
        return float(self.returns.mean()) if self.episodes else math.nan

    @property
    def value(self) -> float:
        """The same as `mean`, under the name that solutions use."""
        return self.mean

    @property
    def standard_error(self) -> float:
        """Of the mean. Infinite with fewer than two episodes."""
        if self.episodes < 2:
            return math.inf
        return float(self.returns.std(ddof=1)) / math.sqrt(self.episodes)

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true value with probability `confidence`, if the mean is close to normal."""
        from scipy.special import stdtrit

        if self.episodes < 2:
            return -math.inf, math.inf
        margin = float(stdtrit(self.episodes - 1, (1 + self.confidence) / 2)) * self.standard_error
        return self.mean - margin, self.mean + margin

    @property
    def lower(self) -> float:
        """The interval's lower end."""
        return self.interval[0]

    @property
    def upper(self) -> float:
        """The interval's upper end."""
        return self.interval[1]


def check_confidence(confidence: float) -> float:
    """Refuse a confidence level that is not a probability."""
    if not isinstance(confidence, numbers.Real) or not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}")
    return float(confidence)


def next_weight(weight: float, discount: float, rng: np.random.Generator) -> float:
    """The weight of the next reward, or 0 if the episode should stop here.

    Cutting off a discounted episode would bias its return. Instead, once the weight is small it
    stays as it is and the episode goes on with probability `discount`, which has the same mean.
    """
    if weight > _ROULETTE_WEIGHT:
        return weight * discount
    return weight if uniform(rng) < discount else 0.0
