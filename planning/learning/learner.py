"""What every learner does with one real step: a temporal-difference update, planning, a choice.

The update is semi-gradient TD(λ) on a table or on linear values. Its target makes it Q-learning
(Watkins's Q(λ), whose traces are cut by exploration), SARSA, expected SARSA or, on state values,
prediction. Dutch traces give true online TD(λ) (van Seijen and Sutton, 2014), which at λ = 1 is
every-visit Monte Carlo. See Sutton and Barto, *Reinforcement Learning* (2018), chapters 6 and 12.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from planning.budget import Budget
from planning.compiler import entry_point, fold, kernel, options
from planning.errors import ModelError
from planning.learning.parts import (
    AGAIN,
    EMPTY,
    END,
    LAST,
    START,
    Array,
    Part,
    Step,
    choose,
    greatest,
    longer,
    within,
)
from planning.learning.table import Table
from planning.learning.tiles import Linear
from planning.learning.traces import Feature, Traces
from planning.randomness import Dice

GREATEST, SAMPLED, EXPECTED, NO_UPDATE = range(4)
"""Targets: the best next action, the one chosen, the ε-greedy mean, or none but planning's."""

_OVERSHOOT = 100


class DivergenceError(ValueError):
    """Learned values have left the range that any return could have."""


class Learner(Part):
    """Values, traces if λ > 0, and a planner if any. States and actions are only numbers here."""

    direct: Final[bool]
    python_only = (*Part.python_only, "turn")

    def __init__(
        self,
        values: Table | Linear,
        dice: Dice,
        target: int,
        discount: float,
        planner: Any = None,
        lam: float = 0.0,
        traces: str = "dutch",
    ) -> None:
        self.values: Any = values
        self.dice, self.planner, self.target = dice, planner, target
        self.traces = Traces(values.weights, traces == "replacing") if lam else None
        self.direct = target != NO_UPDATE
        self.dutch = traces == "dutch"
        self.discount, self.lam = discount, lam
        self.alpha, self.epsilon = 1.0, 0.0
        self.here = END
        self.chosen = 0
        self.steps = 0
        self.fresh = True
        """Whether `here` is the first state of an episode."""
        self.scale = 0.0
        """The largest reward or starting value so far, in size."""
        self.before = np.zeros(0)
        """The values of `here` as they were before the last update."""

    def fit(self, width: int) -> None:
        """Make room for one more step, into a state of `width` actions."""
        self.values.fit(width)
        self.before = longer(self.before, width + 1)
        if self.traces is not None and self.traces.weights is not self.values.weights:
            self.traces.grow(self.values.weights)
        if self.planner is not None:
            self.planner.fit(self.values, len(self.before))

    def turn(self, dial: str, value: float) -> None:
        """Set `alpha` or `epsilon`. Tilings share the step size, so that 1 is a full step."""
        tiled = dial == "alpha" and getattr(self.values, "tilings", None) is not None
        setattr(self, dial, value / self.values.indices.shape[1] if tiled else value)

    def sound(self, values: Any) -> bool:
        traces, rows = self.traces, len(values.weights)
        if traces is not None:
            active = traces.indices
            if not (len(np.unique(active)) == traces.count and within(active, 0, rows)):
                return False
        return bool(values.holds(self.here) and values.widths.max() <= max(len(self.before), 1))

    def take(self, step: Step, budget: Budget) -> bool:
        """Learn from a step and answer with a choice. False if there is no room: `fit` first."""
        if not self._has_room(step):
            return False
        if step.kind == EMPTY:
            return True
        there, choice = self.here, step.choice
        if step.kind != AGAIN:
            there = END if step.kind == LAST else self.values.enter(step, self.here)
        decided = False
        if step.kind == START:
            self.fresh = True
            if self.traces is not None:
                self.traces.decay(0.0)
        elif step.kind != AGAIN:
            decided = self._learn(step, choice, there, budget)
        self.here = there
        if there != END and not decided:
            self.chosen = self._choose(there, step.width)
        step.choice = self.chosen
        return True

    def _has_room(self, step: Step) -> bool:
        if self.planner is not None and not self.planner.experience.has_room(len(self.before)):
            return False
        return step.width < len(self.before) and self.values.has_room(step)

    def _choose(self, state: int, width: int) -> int:
        if self.values.by_state:
            return self.dice.below(width)
        return choose(self.values.scores(state), self.epsilon, self.dice)

    def _learn(self, step: Step, choice: int, there: int, budget: Budget) -> bool:
        """Learn from a transition, and say whether that took choosing the next action."""
        reward = step.reward
        if not abs(reward) < math.inf:
            raise ModelError("a reward is NaN or infinite")
        self.steps += 1
        self.scale = max(self.scale, abs(reward))
        step.row = self.values.row(self.here, choice)
        if self.direct:
            self._update(choice, reward, there)
        if self.planner is not None:
            if self.fresh:
                self.planner.experience.starts[self.here] += 1
                self.planner.begin(self.here)
            self.planner.experience.add(self.values, self.here, step.row, reward, there, self.steps)
            self.planner.plan(self, step.row, reward, budget)
        self.fresh = False
        return self.target == SAMPLED

    def _update(self, choice: int, reward: float, there: int) -> None:
        values, here = self.values, self.here
        now = old = values.value(here, choice)
        if self.traces is not None:
            if self._strayed(choice, now):
                self.traces.decay(0.0)
            if self.traces.count:
                old = self.before[0 if values.by_state else choice]
        error = reward + self.discount * self._ahead(there) - now
        self._check(now + error)
        if self.traces is None:
            self._nudge(choice, self.alpha * error)
            return
        share, drift = 1.0, 0.0
        if self.dutch:
            overlap = fold(_overlap, values.features(here, choice), (self.traces, 0.0))[1]
            share, drift = 1.0 - self.alpha * overlap, now - old
            self._nudge(choice, -self.alpha * drift)
        fold(_mark, values.features(here, choice), (self.traces, share))
        self.traces.learn(self.alpha * (error + drift))
        self.traces.decay(self.discount * self.lam)

    def _strayed(self, choice: int, value: float) -> bool:
        """Whether an action breaks with the policy whose value is being learned."""
        if self.values.by_state:
            return False
        if self.target == GREATEST:
            return value < greatest(self.values.scores(self.here))
        return choice != self.chosen

    def _ahead(self, there: int) -> float:
        """What the next state is taken to be worth."""
        if there == END:
            return 0.0
        scores = self.values.scores(there)
        if self.traces is not None:
            for choice in range(len(scores)):
                self.before[choice] = scores[choice]
        if self.target == SAMPLED:
            self.chosen = choose(scores, self.epsilon, self.dice)
            return float(scores[self.chosen])
        best = greatest(scores)
        if self.target == EXPECTED:
            return best + self.epsilon * (_mean(scores) - best)
        return best

    def _nudge(self, choice: int, step: float) -> None:
        fold(_add, self.values.features(self.here, choice), (self.values.weights, step))

    def _check(self, target: float) -> None:
        """No return exceeds the largest reward times the horizon, so a target far past it is lost.

        With a planner the values are a table, and each update an average, which cannot diverge.
        """
        if self.planner is None:
            reach = abs(target) / _OVERSHOOT
            if not (
                reach * (1.0 - self.discount) <= self.scale and reach <= self.scale * self.steps
            ):
                raise DivergenceError(
                    "the weights have diverged, far past any possible return: lower alpha or lam, "
                    "or use dutch or replacing traces"
                )


def compiled_take(learner: Learner, budget: Budget) -> Callable[[Step, Budget], bool]:
    """`learner.take` as machine code, for a loop that runs in Python."""
    return functools.partial(entry_point(_take, learner, Step(), budget), learner)


@kernel
def _take(learner: Learner, step: Step, budget: Budget) -> bool:
    return learner.take(step, budget)


@kernel
def score(values: Linear, step: Step) -> None:
    """Leave in `values.scratch` the values of the state that was shown, and learn nothing."""
    values.read(step)
    values.scores(0)


def _mean(scores: Array) -> float:
    total = 0.0
    for choice in range(len(scores)):
        total += scores[choice]
    return total / len(scores)


@options(inline=True)
def _add(move: tuple[Array, float], feature: Feature) -> tuple[Array, float]:
    move[0][feature[0]] += move[1] * feature[1]
    return move


@options(inline=True)
def _mark(share: tuple[Traces, float], feature: Feature) -> tuple[Traces, float]:
    share[0].mark(feature[0], share[1] * feature[1])
    return share


@options(inline=True)
def _overlap(total: tuple[Traces, float], feature: Feature) -> tuple[Traces, float]:
    return total[0], total[1] + total[0].trace(feature[0]) * feature[1]
