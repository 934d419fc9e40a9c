"""The self-play kernel: each move is a minimax search, and each search teaches the evaluator.

- TD(λ) (Sutton, 1988) moves a position's value toward what the search found there, and passes the
  change back to earlier positions. At depth 1 that is the reward plus the next position's value.
- TD-Leaf(λ) (Baxter, Tridgell and Weaver, 1998) moves the value of the leaf that ends the best line
  toward the next search's value.
- TreeStrap (Veness, Silver, Uther and Blair, 2009) moves every position inside the search to within
  the bounds that the search proved for it.

Steps are divided by the squared length of the feature vector, so one step size suits all games.
The slope of the squashing is left out, as in logistic regression, so a saturated value can recover.
"""

from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, fold, kernel, options, provides
from planning.learning.traces import Traces
from planning.randomness import uniform
from planning.rules import Rules
from search.alphabeta.deepening import deepen
from search.alphabeta.pruning import reversible_plies
from search.alphabeta.scores import decode
from search.alphabeta.table import LOWER, UPPER
from search.alphabeta.worker import Worker

LONGEST_GAME = 10_000
"""A game that has not ended after this many actions is abandoned."""

_FADED = 1e-3  # a trace is dropped at this share of the length of a new one


@dataclass
class Learner(Struct):
    """The settings and running totals of one training run."""

    method: Final[str]
    worker: Worker
    traces: Traces
    rng: np.random.Generator
    depth: int
    alpha: float
    lam: float
    epsilon: float
    settling: float
    """The step size falls as 1 / sqrt(1 + episodes / settling)."""
    episodes: int = 0
    steps: int = 0
    updates: int = 0
    squared_error: float = 0.0

    def learn(self, error: float) -> None:
        if not abs(error) < 1e20:
            raise ValueError("the weights diverged: lower alpha")
        self.updates += 1
        self.squared_error += error * error
        scale = self.worker.evaluator.scale()
        self.traces.learn(self.alpha / (1.0 + self.episodes / self.settling) ** 0.5 * error / scale)


@kernel
def play_games(rules: Rules, learner: Learner, budget: Budget, until: int) -> None:
    """Play until `until` episodes have been played in all."""
    while learner.episodes < until:
        _play(rules, learner)
        if learner.worker.aborted:
            return
        learner.episodes += 1
        if budget.spend(1):
            return


def _play(rules: Rules, learner: Learner) -> None:
    worker, traces = learner.worker, learner.traces
    worker.forget()  # so that a game depends on the weights and the seed alone, and can be resumed
    traces.decay(0.0)
    state = rules.sample_start(learner.rng)
    # The last search's value less the reward since, and what turns a value now into one then.
    remainder, carry = 0.0, 1.0
    for _ in range(0 if rules.terminal(state) else LONGEST_GAME):
        chosen = rules.random_action(state, worker.order.actions, learner.rng)
        worker.begin(learner.depth > 1)
        # Searched first, it wins ties, so that equal moves all get played.
        worker.lines.suggest(chosen)
        deepen(rules, worker, state, learner.depth)
        if worker.aborted:
            return
        best = worker.lines.finished(0)
        value, action = decode(int(worker.lines.scores[best])), worker.lines.first(best)
        if learner.method == "td_leaf" and traces.count:
            learner.learn(carry * value - remainder)
        traces.decay(carry * learner.lam)
        if learner.method == "td":
            _mark(rules, learner, state, 1.0)
            learner.learn(value - worker.evaluator.value(rules, state))
        elif learner.method == "td_leaf":
            _mark_leaf(rules, learner, state)
        else:
            _tree_strap(rules, learner)
        if _repeats(rules, worker, state) or uniform(learner.rng) < learner.epsilon:
            action = chosen
            traces.decay(0.0)  # what follows says nothing of the best play before it
        mover = rules.player(state)
        state, reward = rules.sample(state, action, learner.rng)
        learner.steps += 1
        remainder = value - rules.reward_to(mover, mover, reward)
        if rules.terminal(state):
            if learner.method == "td_leaf" and traces.count:
                learner.learn(-remainder)
            break
        carry = worker.discount if rules.player(state) == mover else -worker.discount


def _repeats(rules: Rules, worker: Worker, state: Any) -> bool:
    """Add a position to the game's history, and say whether it was there already.

    A game that is going round in circles teaches nothing, so a random move then breaks the circle.
    """
    if not provides(rules.model, "repetition_limit"):
        return False
    if reversible_plies(rules, state) == 0:
        worker.trail_start = 0
    return worker.remember(rules.key(state)) > 0


def _mark_leaf(rules: Rules, learner: Learner, state: Any) -> None:
    """Mark the leaf that ends the best line. Past a chance node, that is one drawn at random."""
    worker, mover, weight, left = learner.worker, rules.player(state), 1.0, learner.depth
    while True:
        best = worker.lines.finished(0)
        for position in range(worker.lines.lengths[best]):
            state, _ = rules.sample(state, worker.lines.at(best, position), learner.rng)
            weight, left = weight * worker.discount, left - 1
        if rules.terminal(state) or worker.aborted:
            return
        if left <= 0:
            break
        worker.begin(False)
        deepen(rules, worker, state, left)
    _mark(rules, learner, state, weight if rules.player(state) == mover else -weight)


def _tree_strap(rules: Rules, learner: Learner) -> None:
    log: Any = learner.worker.log
    for index in range(log.count):
        state = log.states[index]
        error = log.values[index] - learner.worker.evaluator.value(rules, state)
        if log.bounds[index] & (LOWER if error > 0 else UPPER):
            _mark(rules, learner, state, 1.0)
            learner.learn(error)
            learner.traces.decay(0.0)
    log.count = 0


def _mark(rules: Rules, learner: Learner, state: Any, sign: float) -> None:
    length = fold(_add_square, rules.model.features(state), 0.0)
    if length > 0:
        learner.traces.negligible = _FADED / length**0.5
        fold(_mark_feature, rules.model.features(state), (learner, sign / length))


@options(inline=True)
def _add_square(total: float, feature: tuple[int, float]) -> float:
    return total + feature[1] * feature[1]


@options(inline=True)
def _mark_feature(
    marking: tuple[Learner, float], feature: tuple[int, float]
) -> tuple[Learner, float]:
    learner, scale = marking
    index = learner.worker.evaluator.checked(feature[0])
    learner.traces.mark(index, scale * feature[1])
    return marking
