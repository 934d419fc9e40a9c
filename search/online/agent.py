"""POMCP (Silver and Veness 2010), for one decision or for an agent that keeps its tree."""

import contextlib
from typing import Any

from planning.compiler import provides
from planning.limit import Limit
from planning.model import Model
from planning.pomdp.agent import BeliefAgent
from planning.pomdp.particles import EpisodeOverError, ParticleBelief
from planning.pomdp.table import POMDP
from planning.randomness import Seed, make_rng
from search.online.planner import Options, Planner
from search.online.result import POMCPResult


def pomcp(
    model: Model,
    belief: Any = None,
    limit: Limit | None = None,
    *,
    seed: Seed = None,
    particles: int | None = None,
    **options: Any,
) -> POMCPResult:
    """Choose an action at `belief`, by default the start, within `limit`.

    `limit` takes `simulations`, `seconds`, simulated `steps`, and `depth`, the steps to look ahead.
    With none of the first three there are 10,000 simulations. The other options are `exploration`,
    `rollouts`, `rollout_depth`, `evaluator`, `megabytes`, `threads` and `progress`: see
    `docs/pomdps.md`.

    >>> import planning
    >>> pomcp(planning.domains.load("tiger"), seed=0).move
    'listen'
    """
    if isinstance(belief, Limit):
        raise TypeError(
            "pomcp takes (model, belief, limit): for the start belief, give limit= by name"
        )
    return POMCPAgent(model, limit, belief, seed=seed, particles=particles, **options).search()


class POMCPAgent(BeliefAgent):
    """Plans each action by POMCP, and carries the tree over to the history that comes true.

    The belief is filtered apart from the search, so it is as good after two simulations as after a
    million. The arguments are those of `pomcp`.
    """

    result: POMCPResult | None
    """That of the last search."""

    def __init__(
        self,
        model: Model,
        limit: Limit | None = None,
        belief: Any = None,
        *,
        seed: Seed = None,
        particles: int | None = None,
        **options: Any,
    ) -> None:
        self.limit, self._options = limit, Options(**options)
        super().__init__(model, self._choose, belief, particles=particles, seed=seed)

    def reset(self, seed: Seed = None) -> None:
        rng = make_rng(seed)
        super().reset(rng)
        self._planner, self.result = Planner(self.model, self._options, rng), None

    def search(self, limit: Limit | None = None) -> POMCPResult:
        """Think about the present belief, or go on thinking, within `limit` or the agent's own."""
        belief = self._as_particles(self.belief)
        self.result = self._planner.search(belief, self.limit if limit is None else limit)
        return self.result

    def _as_particles(self, belief: Any) -> ParticleBelief:
        if isinstance(belief, ParticleBelief):
            return belief
        return ParticleBelief.holding(self.model, belief)

    def _choose(self, _: Any) -> Any:
        action = self.search().action
        return self.model.action_labels[action] if isinstance(self.model, POMDP) else action

    def _advance(self, before: Any, action: Any, observation: Any) -> None:
        model: Any = self.model
        action, observation = self._as_particles(before).interpret(action, observation)
        self._planner.advance(action, observation)
        if provides(model, "remember"):
            with contextlib.suppress(EpisodeOverError):
                state = self._as_particles(self.belief).likeliest()
                memory = model.remember(self._planner.memory, state, action, observation)
                self._planner.memory = int(memory)
