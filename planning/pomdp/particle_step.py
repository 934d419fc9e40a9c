"""The kernels of the particle filter. Particles in the same state are merged as they are made."""

import math
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from planning.compiler import Struct, identity, kernel, provides
from planning.compiler.store import digest
from planning.errors import ModelError
from planning.index import FULL, Index
from planning.mdp.rows import Floats
from planning.randomness import uniform
from planning.rules import Rules, Store


@dataclass
class Cloud(Struct):
    """Weighted states, as they are gathered."""

    states: Index
    weights: Floats
    full: bool = False

    def add(self, state: Any, weight: float) -> None:
        if weight > 0:
            number = self.states.add(state)
            if number == FULL:
                self.full = True
            else:
                self.weights[number] += weight


@dataclass
class Step(Struct):
    """An action, what was seen after it, and how to carry particles through them."""

    action: Store
    observation: Store
    enumerated: Final[bool]
    """Whether every outcome is followed. Otherwise about `draws` in all are sampled."""
    draws: int
    rng: np.random.Generator
    actions: Store
    outcomes: Store
    observations: Store
    """Scratch space."""
    total: float = 0.0
    squares: float = 0.0
    """Of the weights before merging, whose effective number is `total ** 2 / squares`."""


@kernel
def draw_starts(rules: Rules, cloud: Cloud, count: int, rng: np.random.Generator) -> None:
    for _ in range(count):
        cloud.add(rules.sample_start(rng), 1.0)


@kernel
def drop_ended(rules: Rules, states: Store, weights: Floats) -> None:
    for particle in range(len(weights)):
        if rules.terminal(states[particle]):
            weights[particle] = 0.0


@kernel
def advance(rules: Rules, states: Store, weights: Floats, step: Step, cloud: Cloud) -> None:
    """Carry each particle through the action, and weigh it by the observation."""
    action = step.action[0]
    for particle in range(len(weights)):
        state, weight = states[particle], weights[particle]
        if cloud.full or rules.terminal(state) or not _allows(rules, state, step):
            continue
        if step.enumerated:
            for index in range(rules.outcomes(state, action, step.outcomes, 0)):
                chance, after, _ = step.outcomes[index]
                _arrive(rules, after, weight * chance, step, cloud)
        else:
            copies = max(1, int(weight * step.draws + uniform(step.rng)))
            for _ in range(copies):
                _arrive(
                    rules, rules.sample(state, action, step.rng)[0], weight / copies, step, cloud
                )


def _allows(rules: Rules, state: Any, step: Step) -> bool:
    if provides(rules.model, "actions"):
        for index in range(rules.actions(state, step.actions, 0)):
            if _same(rules, rules.action, step.actions[index], step.action[0]):
                return True
        return False
    return True


def _same(rules: Rules, like: Store, one: Any, other: Any) -> bool:
    if rules.interpreted:
        return identity(one) == identity(other)
    return digest(like, one) == digest(like, other)


def _arrive(rules: Rules, state: Any, weight: float, step: Step, cloud: Cloud) -> None:
    weight *= _likelihood(rules, state, step)
    if not 0 <= weight < math.inf:
        raise ModelError(
            "a probability is negative or not finite; planning.check_model finds where"
        )
    step.total += weight
    step.squares += weight * weight
    cloud.add(state, weight)


def _likelihood(rules: Rules, state: Any, step: Step) -> float:
    action, seen = step.action[0], step.observation[0]
    if provides(rules.model, "likelihood"):
        return float(rules.model.likelihood(action, state, seen))
    if provides(rules.model, "observations"):
        total = 0.0
        for index in range(rules.observations(action, state, step.observations, 0)):
            chance, observation = step.observations[index]
            total += chance if _same(rules, rules.observation, observation, seen) else 0.0
        return total
    drawn = rules.sample_observation(action, state, step.rng)
    return 1.0 if _same(rules, rules.observation, drawn, seen) else 0.0
