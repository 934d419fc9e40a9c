"""Trajectory sampling: Dyna that plans along the paths its own policy would take.

It walks the learned model ε-greedily from the start of a recent episode, and makes an expected
update of each pair on the way. See Sutton and Barto, *Reinforcement Learning* (2018), section 8.6.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.budget import Budget
from planning.learning.agent import run_once
from planning.learning.dyna import DynaQ
from planning.learning.experience import NONE, Experience, Planner
from planning.learning.learner import Learner
from planning.learning.parts import END, choose, within
from planning.learning.run import Run
from planning.limit import Limit

_RECENT_STARTS = 1024


def trajectory_sampling(model: Any, limit: Limit, **options: Any) -> Run:
    """Train a `TrajectorySampling`. `options` go to it and to `train`."""
    return run_once(TrajectorySampling, model, limit, options)


@dataclass(eq=False, kw_only=True)
class TrajectorySampling(DynaQ):
    """Q-learning, and after each real step `planning_steps` more of a simulated episode.

    `alpha` is the step size for real steps. Planning's expected updates need none.
    """

    name = "trajectory_sampling"

    def _planner(self, problem: Any, steps: int) -> Planner:
        return _Walker(self._experience(problem), steps)


class _Walker(Planner):
    def __init__(self, experience: Experience, steps: int) -> None:
        super().__init__(experience, steps)
        self.state = END
        self.episodes = 0
        self.starts = np.zeros(_RECENT_STARTS, np.uint32)

    def sound(self, values: Any) -> bool:
        return self.episodes >= 0 and within(np.append(self.starts, self.state), 0, values.states)

    def begin(self, state: int) -> None:
        self.starts[self.episodes % _RECENT_STARTS] = state
        self.episodes += 1
        self.state = END  # or a walk in a world that never terminates would never start again

    def plan(self, learner: Learner, row: int, reward: float, budget: Budget) -> None:
        table, experience, dice = learner.values, self.experience, learner.dice
        for _ in range(self.steps):
            if self.state == END:
                self.state = self.starts[dice.below(min(self.episodes, _RECENT_STARTS))]
            row = table.row(self.state, choose(table.scores(self.state), learner.epsilon, dice))
            head = experience.pairs[row]["head"]
            self.state = END  # where the model has nothing to say
            if head != NONE:
                table.weights[row] = experience.expected(table, row, learner.discount)
                self.state = experience.outcomes[experience.sample(head, dice)]["after"]
                self.updates += 1
            if self.must_stop(experience.widest, budget):
                break
