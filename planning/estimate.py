"""A policy's value as estimated from simulated episodes, with its confidence interval."""

import math
import numbers
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planning.compiler import provides
from planning.errors import ModelError
from planning.mdp import MDP
from planning.model import Model, is_deterministic
from planning.randomness import uniform
from planning.result import Result

_ROULETTE_WEIGHT = 1e-4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Simulation(Result):
    """The returns of independent episodes. `lower` and `upper` bound their true mean."""

    returns: NDArray[np.float64]
    """Each episode's discounted return."""
    steps: int
    confidence: float = 0.95
    extremes: tuple[float, float] = (0.0, 0.0)
    """The least and greatest reward that chance may have kept out of every episode."""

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
        """Student's t interval, widened for a reward that is too large to have been seen.

        Such a reward would have spread the returns further than they are. Its chance is at most
        Clopper and Pearson's bound for an event that has never happened.
        """
        from scipy.special import stdtrit

        if self.episodes < 2:
            return -math.inf, math.inf
        margin = float(stdtrit(self.episodes - 1, (1 + self.confidence) / 2)) * self.standard_error
        chance, spread = (
            1 - ((1 - self.confidence) / 2) ** (1 / self.episodes),
            np.ptp(self.returns),
        )
        loss, gain = (float(max(x - spread, 0)) for x in (-self.extremes[0], self.extremes[1]))
        return self.mean - margin - chance * loss, self.mean + margin + chance * gain

    @property
    def lower(self) -> float:
        """The interval's lower end."""
        return self.interval[0]

    @property
    def upper(self) -> float:
        """The interval's upper end."""
        return self.interval[1]


def extremes_of(
    model: Model, returns: NDArray[np.float64], steady: bool = False
) -> tuple[float, float]:
    """The `extremes` of a simulation. `steady` says that the policy leaves nothing to chance."""
    from planning.tables.reachable import small_table

    table = model if isinstance(model, MDP) else None
    if table is None:
        # Returns that are all alike say nothing of what is rare, so the model must.
        certain = (
            steady
            and is_deterministic(model)
            and not any(provides(model, name) for name in ("starts", "sample_start"))
        )
        if certain or len(returns) < 2 or np.ptp(returns) > 0:
            return 0.0, 0.0
        if known := getattr(model, "value_range", None):
            return known[0] - returns[0], known[1] - returns[0]
        with suppress(ModelError):  # in a state that the policy never meets
            table = small_table(model)
        if table is None:
            return -math.inf, math.inf
    if steady and table.longest_row <= 1 and len(table.start_state) == 1:
        return 0.0, 0.0
    rewards = table.transition_reward if len(table.transition_reward) else table.reward
    low, high = float(rewards.min(initial=0)), float(rewards.max(initial=0))
    return (low, high) if table.players == 1 else (min(low, -high), max(high, -low))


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
