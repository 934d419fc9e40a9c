"""Dyna-Q and Dyna-Q+: Q-learning from real steps, and from steps replayed out of a learned model.

Each planning update takes a pair that has been tried, uniformly, and one of its outcomes. Dyna-Q+
adds κ√τ to the reward of a pair last tried τ steps ago, and plans with untried actions as if they
stayed put. See Sutton and Barto, *Reinforcement Learning* (2018), sections 8.2 and 8.3.
"""

import math
from dataclasses import dataclass
from typing import Any

from planning.budget import Budget
from planning.compiler.primitives import prefetch, shift_right
from planning.learning.agent import Agent, run_once
from planning.learning.experience import NONE, Experience, Planner
from planning.learning.learned import LearnedModel, model_of_agent
from planning.learning.learner import GREATEST, Learner
from planning.learning.parts import Array
from planning.learning.run import Run
from planning.learning.surroundings import Surroundings
from planning.learning.table import Table, best_in
from planning.limit import Limit
from planning.model import Model, is_deterministic
from planning.parameters import real, whole
from planning.randomness import Dice, Seed, next_bits


def dyna_q(
    model: Any,
    limit: Limit,
    *,
    planning_steps: int = 5,
    alpha: float = 0.1,
    epsilon: float = 0.1,
    seed: Seed = None,
    **options: Any,
) -> Run:
    """Train a `DynaQ` in a model or a Gymnasium environment. `options` go to it and to `train`.

    >>> import planning
    >>> maze = planning.domains.load("dyna_maze")
    >>> run = dyna_q(maze, Limit(episodes=50), planning_steps=50, seed=0)
    >>> bool(run.episode_steps[-10:].mean() < 25)
    True
    """
    options |= {"planning_steps": planning_steps, "alpha": alpha, "epsilon": epsilon, "seed": seed}
    return run_once(DynaQ, model, limit, options)


def dyna_q_plus(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `DynaQPlus`. `options` go to it and to `train`."""
    return run_once(DynaQPlus, model, limit, options)


@dataclass(eq=False, kw_only=True)
class PlanningAgent(Agent):
    """An agent that learns a model.

    If `stochastic`, the model counts outcomes. Otherwise it keeps the latest one of each pair, and
    so follows a world that changes. The default is to count unless the problem is a model that is
    known to be deterministic.
    """

    stochastic: bool | None = None

    def learned_model(self, unseen_value: float | None = None) -> LearnedModel:
        """The model as it stands, for `solve` or `mcts`. See `LearnedModel` for `unseen_value`."""
        return model_of_agent(self, unseen_value)

    def _experience(self, problem: Any, changing: bool = False) -> Experience:
        if self.stochastic not in (None, True, False):
            raise ValueError(f"stochastic must be True, False or None, not {self.stochastic!r}")
        if self.stochastic is not None:
            return Experience(bool(self.stochastic))
        if isinstance(problem, Model) and is_deterministic(problem):
            return Experience(False)
        return Experience(not changing, wary=changing)

    def _assemble(
        self, planner: Planner, target: int, initial: float, dice: Dice, discount: float
    ) -> Surroundings:
        table = Table(real("initial", initial), by_state=False)
        return Surroundings(self.name, Learner(table, dice, target, discount, planner), None, [])


@dataclass(eq=False, kw_only=True)
class DynaQ(PlanningAgent):
    """Q-learning, and `planning_steps` replayed updates after each real step."""

    planning_steps: int = 5
    alpha: float = 0.1
    epsilon: float = 0.1
    initial: float = 0.0
    """The value that every action starts with."""

    name = "dyna_q"

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        planner = self._planner(problem, whole("planning_steps", self.planning_steps, 0))
        return self._assemble(planner, GREATEST, self.initial, dice, discount)

    def _planner(self, problem: Any, steps: int) -> Planner:
        return _Replay(self._experience(problem), steps, None)


@dataclass(eq=False, kw_only=True)
class DynaQPlus(DynaQ):
    """Dyna-Q that is drawn back to what it has not tried for long, by a bonus of `kappa` √τ.

    By default its model keeps the latest outcomes, until some pair changes for a second time. That
    is taken for chance, and from then on it counts.
    """

    kappa: float = 1e-3

    name = "dyna_q_plus"

    def _planner(self, problem: Any, steps: int) -> Planner:
        return _Replay(
            self._experience(problem, changing=True), steps, real("kappa", self.kappa, 0)
        )


# Pairs are drawn by `next_bits`, seeded afresh for each bout. It
# stays in a register, and can be run ahead to fetch from memory what the next updates will need.
_CACHED_PAIRS = 1 << 14
_BATCH = 64


class _Replay(Planner):
    def __init__(self, experience: Experience, steps: int, kappa: float | None) -> None:
        super().__init__(experience, steps)
        self.curious, self.kappa = kappa is not None, kappa or 0.0

    def plan(self, learner: Learner, row: int, reward: float, budget: Budget) -> None:
        if self.curious:
            self._imagine_untried(learner.values, learner.here)
        left, cost = self.steps, self.experience.widest
        large = self.experience.tried > _CACHED_PAIRS
        draw = learner.dice.bits() if left else 0
        while left > 0:
            count = min(left, _BATCH)
            if large:
                self._fetch(learner.values.weights, draw, count)
            draw = self._replay(learner, draw, count)
            self.updates += count
            left = 0 if self.must_stop(count * cost, budget) else left - count

    def _imagine_untried(self, table: Table, state: int) -> None:
        for choice in range(table.widths[state]):
            row = table.row(state, choice)
            if self.experience.pairs[row]["head"] == NONE:
                self.experience.imagine(table, state, row, state)

    def _fetch(self, weights: Array, first_draw: int, count: int) -> None:
        """Ask memory for all that a batch will read, so that the waits overlap."""
        experience, draw = self.experience, first_draw
        outcomes, tried = experience.outcomes, experience.tried
        for _ in range(count):
            draw = next_bits(draw)
            prefetch(outcomes, self._head(_pick(draw, tried)))
        draw = first_draw
        for _ in range(count):
            draw = next_bits(draw)
            outcome = outcomes[self._head(_pick(draw, tried))]
            prefetch(weights, outcome["row"])
            prefetch(weights, outcome["first"])
            if self.curious or outcome["sibling"] != NONE:
                prefetch(experience.pairs, outcome["row"])
                prefetch(outcomes, outcome["sibling"])

    def _head(self, pair: int) -> int:
        """While no pair has two outcomes, they are numbered as the pairs are."""
        return int(self.experience.heads[pair]) + 0 if self.experience.widest > 1 else pair + 1

    def _replay(self, learner: Learner, draw: int, count: int) -> int:
        experience, weights, dice = self.experience, learner.values.weights, learner.dice
        outcomes, tried = experience.outcomes, experience.tried
        alpha, discount, now, kappa = learner.alpha, learner.discount, learner.steps, self.kappa
        branching, curious = experience.widest > 1, self.curious
        for _ in range(count):
            draw = next_bits(draw)
            at = _pick(draw, tried) + 1
            if branching:
                at = experience.sample(experience.heads[at - 1], dice) + 0
            outcome = outcomes[at]
            row, reward = outcome["row"], outcome["reward"]
            if curious:
                reward += kappa * math.sqrt(now - experience.pairs[row]["last"])
            target = reward + discount * best_in(weights, outcome["first"], outcome["end"])
            weights[row] += alpha * (target - weights[row])
        return draw


def _pick(draw: int, count: int) -> int:
    return shift_right(shift_right(draw, 32) * count, 32)
