"""An agent that tracks its belief as it acts."""

from importlib import import_module
from typing import Any

from planning.limit import Limit
from planning.model import Model, require
from planning.pomdp.beliefs import start_belief, update_belief
from planning.pomdp.lookup import as_beliefs
from planning.pomdp.particles import ParticleBelief
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.solution import POMDPSolution
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import table_of
from planning.randomness import Seed

_UNSET: Any = object()


class BeliefAgent:
    """Follows a policy: a solution, an `AlphaPolicy`, or a function from a belief to an action.

    `belief` is an exact vector for a table or alpha vectors, and otherwise a `ParticleBelief`.
    Actions and observations go by their labels.

    >>> import planning
    >>> tiger = planning.domains.load("tiger")
    >>> agent = BeliefAgent(tiger, planning.solve(tiger))
    >>> agent.observe(agent.act(), "tiger-left")
    array([0.85, 0.15])
    """

    def __init__(
        self,
        model: Model,
        policy: Any,
        belief: Any = None,
        *,
        particles: int | None = None,
        seed: Seed = None,
    ) -> None:
        require(model, "sample_observation", "an agent")
        if isinstance(policy, POMDPSolution):
            policy, belief = policy.policy, policy.belief if belief is None else belief
        if not callable(policy):
            raise TypeError(
                f"policy must be a solution or a function of a belief, not {policy!r:.80}"
            )
        self.model, self.policy = model, policy
        self.told = belief is not None
        """Whether the first belief was given, and is not just the model's start."""
        if isinstance(policy, AlphaPolicy):
            self.policy = policy.for_model(model)
        if isinstance(belief, ParticleBelief) and not isinstance(policy, AlphaPolicy):
            self.first_belief: Any = belief.for_model(model)
        elif isinstance(policy, AlphaPolicy) or (isinstance(model, POMDP) and particles is None):
            states = table_of(model).state_labels
            self.first_belief = (
                start_belief(model) if belief is None else as_beliefs(states, belief)
            )
        else:
            self.first_belief = ParticleBelief(model, belief, particles, seed)
        self.reset(seed)

    def reset(self, seed: Seed = None) -> None:
        """Begin a new episode."""
        first = self.first_belief
        self.belief = first.reseeded(seed) if isinstance(first, ParticleBelief) else first.copy()
        self.steps = 0
        self._action = _UNSET

    def act(self) -> Any:
        """The action to take now. It changes nothing until `observe` is called."""
        if isinstance(self.policy, AlphaPolicy):
            self._action = self.policy.action(self.belief, self.steps)
        else:
            self._action = self.policy(self.belief)
        return self._action

    def observe(self, action: Any, observation: Any = _UNSET) -> Any:
        """Take in an action and what was seen after it, and give the new belief.

        Given only an observation, the action is the one that `act` last chose.
        """
        if observation is _UNSET:
            if self._action is _UNSET:
                raise ValueError("call act() first, or give observe(action, observation)")
            action, observation = self._action, action
        before = self.belief
        self.belief = update_belief(self.model, before, action, observation)
        self._advance(before, action, observation)
        self.steps, self._action = self.steps + 1, _UNSET
        return self.belief

    def _advance(self, before: Any, action: Any, observation: Any) -> None:
        """For a subclass that keeps more than a belief."""

    def simulate(
        self, model: Model | None = None, limit: Limit | None = None, **keywords: Any
    ) -> Any:
        """The agent's mean return in `model`, by default its own. See `planning.simulate`."""
        simulate = import_module("planning.pomdp.simulation").simulate_agent
        return simulate(self.model if model is None else model, self, limit, **keywords)
