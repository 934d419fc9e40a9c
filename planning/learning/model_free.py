"""The model-free baselines: Q-learning, SARSA, expected SARSA and TD(λ), tabular or linear.

They differ only in the target of the update, which is in `learner`. Q-learning on a table is
Dyna-Q with no planning steps, draw for draw.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from planning.compiler import provides
from planning.learning.agent import Agent, run_once
from planning.learning.learner import EXPECTED, GREATEST, SAMPLED, Learner
from planning.learning.run import Run
from planning.learning.surroundings import Surroundings
from planning.learning.table import Table
from planning.learning.tiles import Linear, TileCoder
from planning.learning.worlds import listed_actions
from planning.limit import Limit
from planning.model import Model, require
from planning.parameters import real, whole
from planning.randomness import Dice

TRACES = ("dutch", "replacing", "accumulating")


def q_learning(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `QLearning`. `options` go to it and to `train`."""
    return run_once(QLearning, model, limit, options)


def sarsa(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `Sarsa`. `options` go to it and to `train`."""
    return run_once(Sarsa, model, limit, options)


def expected_sarsa(model: Any, limit: Limit, **options: Any) -> Run:
    """Train an `ExpectedSarsa`. `options` go to it and to `train`."""
    return run_once(ExpectedSarsa, model, limit, options)


def td_lambda(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `TDLambda`. `options` go to it and to `train`."""
    return run_once(TDLambda, model, limit, options)


@dataclass(eq=False, kw_only=True)
class _ModelFree(Agent):
    alpha: float = 0.1
    """The step size. With tiles it is shared out among the tilings."""
    lam: float = 0.0
    """λ, from 0 for one-step updates to 1 for Monte Carlo."""
    traces: str = "dutch"
    features: TileCoder | str | None = None
    """None for a table, a `TileCoder`, "tiles" for `TileCoder.over`, or "model" for its hook."""
    initial: float = 0.0

    _target: ClassVar[int] = GREATEST

    def _learner_of(self, values: Table | Linear, dice: Dice, discount: float) -> Learner:
        if self.traces not in TRACES:
            raise ValueError(f"traces must be one of {', '.join(TRACES)}, not {self.traces!r}")
        lam = real("lam, which is λ,", self.lam, 0, 1)
        learner = Learner(values, dice, self._target, discount, None, lam, self.traces)
        learner.scale = abs(float(self.initial))
        return learner

    def _values(self, problem: Any, actions: int, by_state: bool) -> Table | Linear:
        initial = real("initial", self.initial)
        if self.features is None:
            return Table(initial, by_state)
        if self.features == "tiles":
            self.features = TileCoder.over(problem)
        if isinstance(self.features, TileCoder):
            return Linear(self.features, actions, initial, by_state)
        if self.features != "model":
            raise ValueError(
                f'features must be None, a TileCoder, "tiles" or "model", not {self.features!r:.80}'
            )
        if not (provides(problem, "features") and hasattr(problem, "feature_count")):
            raise ValueError('features="model" needs a model with features() and feature_count')
        if initial:
            raise ValueError("with a model's own features the weights start at 0: drop initial=")
        return Linear(whole("feature_count", problem.feature_count, 1), actions, 0.0, by_state)


@dataclass(eq=False, kw_only=True)
class _Control(_ModelFree):
    epsilon: float = 0.1
    actions: list[Any] | None = field(default=None, repr=False)
    """For linear values, every action that any state has. By default, those of the start state."""

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        if self.features is not None and self.actions is None and isinstance(problem, Model):
            require(problem, "actions", self.name)
            self.actions = list(problem.actions(problem.start()))
        if self.features is not None or self.actions is not None:
            self.actions = listed_actions(problem if self.actions is None else self.actions)
        actions = self.actions or []
        values = self._values(problem, len(actions), by_state=False)
        return Surroundings(self.name, self._learner_of(values, dice, discount), None, actions)


@dataclass(eq=False, kw_only=True)
class QLearning(_Control):
    """Learns the optimal values while acting ε-greedily. With `lam`, it is Watkins's Q(λ)."""

    name = "q_learning"


@dataclass(eq=False, kw_only=True)
class Sarsa(_Control):
    """Learns the values of its own ε-greedy policy. With `lam`, it is SARSA(λ)."""

    name = "sarsa"
    _target = SAMPLED


@dataclass(eq=False, kw_only=True)
class ExpectedSarsa(_Control):
    """SARSA with the mean over its next action in place of the one drawn."""

    name = "expected_sarsa"
    _target = EXPECTED


@dataclass(eq=False, kw_only=True)
class TDLambda(_ModelFree):
    """Learns the state values of a fixed policy.

    `policy` takes the forms that `planning.simulate` does, and by default is uniformly random. In
    your own loop, the policy is whatever you `observe`.
    """

    policy: Any = field(default=None, repr=False)

    name = "td_lambda"

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        values = self._values(problem, 1, by_state=True)
        return Surroundings(self.name, self._learner_of(values, dice, discount), self.policy, [])
