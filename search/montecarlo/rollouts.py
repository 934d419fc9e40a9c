"""Values a leaf by random play, by a compiled evaluator, or by the one and then the other."""

import math
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.compiler import Struct
from planning.compiler.store import conform
from planning.rules import Rules, Store
from search.evaluators import Compiled
from search.montecarlo.rave import Rave
from search.montecarlo.returns import Returns

MAX_STEPS = 10_000
_NEGLIGIBLE = 1e-3


def useful_steps(discount: float) -> int:
    """How far to play before the discount leaves next to nothing."""
    if discount == 1:
        return MAX_STEPS
    return min(MAX_STEPS, math.ceil(math.log(_NEGLIGIBLE, discount))) if discount else 0


@dataclass
class Rollouts(Struct):
    """How leaves are valued."""

    scratch: Store
    """Room for the actions of one state."""
    discount: float
    steps: int
    evaluator: Compiled | None
    """Values the state where a rollout is cut off."""
    hooked: Final[bool]
    """Whether the model's own `rollout` stands in for random play."""
    rave: Rave | None
    allowed: int = UNLIMITED
    taken: int = 0
    """Steps simulated, those in the tree included. The search stops once they reach `allowed`."""

    def spent(self) -> bool:
        """Whether the limit on steps is reached."""
        return self.taken >= self.allowed

    def play(
        self,
        rules: Rules,
        state: Any,
        horizon: int,
        returns: Returns,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        """Add the value of a state that is not terminal, looking at most `horizon` steps on."""
        if self.hooked:
            total = conform(rules.reward, rules.model.rollout(state, rng))
            returns.add(rules, rules.player(state), total, 1.0)
            return
        weight, step = 1.0, 0
        for step in range(1, min(self.steps, horizon) + 1):
            action = rules.random_action(state, self.scratch, rng)
            if self.rave is not None:
                self.rave.note(self.rave.label(action), rules.player(state))
            after, reward = rules.sample(state, action, rng)
            if not rules.zero_sum or reward != 0:
                returns.add(rules, rules.player(state), reward, weight)
            if rules.terminal(after):
                self.taken += step
                return
            state = after
            weight *= self.discount
            # One long rollout must not outlast the clock.
            if step & (15 if rules.interpreted else 4095) == 0 and budget.poll():
                break
        self.taken += step
        if self.evaluator is not None:
            returns.add(rules, rules.player(state), self.evaluator.value(rules, state), weight)
