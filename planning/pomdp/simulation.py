"""Estimates the value of a POMDP policy by playing it against a hidden state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.binding import bind
from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.compiler import Struct, kernel
from planning.estimate import Simulation, check_confidence, extremes_of, next_weight
from planning.limit import Limit, Stop
from planning.mdp.rows import Floats
from planning.model import Model, require
from planning.parameters import whole
from planning.pomdp.agent import BeliefAgent
from planning.pomdp.filtering import Links, filter_of, update
from planning.pomdp.lookup import Belief, as_beliefs, number_of
from planning.pomdp.particles import ParticleBelief
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.table import POMDP
from planning.pomdp.vectors import Chooser
from planning.randomness import Seed, make_rng, spawn_seeds
from planning.rules import Rules

_ENDLESS = 100_000
"""An undiscounted episode with no horizon is taken never to end once it is this long."""


def simulate_vectors(
    policy: AlphaPolicy,
    table: POMDP,
    limit: Limit | None = None,
    *,
    belief: Belief | None = None,
    horizon: int | None = None,
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int = 1,
    progress: ProgressOption = False,
) -> Simulation:
    """Play alpha vectors with an exact belief, in compiled code: by default, 1,000 episodes."""
    known = filter_of(table)
    start = known.start if belief is None else as_beliefs(known.states, belief)
    rules = bind(table.replace(start=start))
    length = _length(policy, horizon)
    threads = whole("threads", threads, 1, 1024)
    seeds = spawn_seeds(seed, threads)

    def work(number: int, budget: Budget) -> tuple[list[float], int]:
        beliefs, rng = np.zeros((2, known.size)), make_rng(seeds[number])
        play = _Play(Chooser(policy.packed), known.links, start, beliefs, rng, length)
        returns: list[float] = []
        while not budget.stop:
            batch = np.empty(4096)
            returns += batch[: _play(rules, play, batch, budget)].tolist()
        return returns, play.steps

    return _estimate(work, limit, 1000, confidence, threads, progress, table)


def simulate_agent(
    model: Model,
    policy: Any,
    limit: Limit | None = None,
    *,
    horizon: int | None = None,
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int = 1,
    progress: ProgressOption = False,
) -> Simulation:
    """Play a `BeliefAgent`, or a function of the belief, on one thread: by default 100 times."""
    require(model, "sample_observation", "simulating an agent")
    rng = make_rng(seed)
    agent = policy if isinstance(policy, BeliefAgent) else BeliefAgent(model, policy, seed=rng)
    length = _length(agent.policy, horizon)

    def work(_: int, budget: Budget) -> tuple[list[float], int]:
        returns, steps = [], 0
        while (total := _episode(model, agent, length, rng, budget)) is not None:
            returns.append(total)
            steps += agent.steps
            if budget.spend(1):
                break
        return returns, steps

    return _estimate(work, limit, 100, confidence, 1, progress, model)


def _length(policy: Any, horizon: int | None) -> int:
    own = policy.horizon if isinstance(policy, AlphaPolicy) else None
    if horizon is None:
        return own or UNLIMITED
    return whole("horizon", horizon, 1, own or UNLIMITED)


def _check_ends(steps: int, length: int, discount: float) -> None:
    if steps == _ENDLESS and length == UNLIMITED and discount == 1:
        raise ValueError(
            "an episode shows no sign of ending, and there is no discount: give horizon="
        )


def _estimate(
    work: Callable[[int, Budget], tuple[list[float], int]],
    limit: Limit | None,
    episodes: int,
    confidence: float,
    threads: int,
    progress: ProgressOption,
    model: Model,
) -> Simulation:
    confidence = check_confidence(confidence)
    limit = Limit(episodes=episodes) if limit is None or limit == Limit() else limit
    with Budget("simulate", limit, "episodes", (), progress) as budget:
        parts = budget.in_threads(threads, work)
    returns = np.array([total for part, _ in parts for total in part])
    return Simulation(
        returns=returns,
        extremes=extremes_of(model, returns),
        steps=sum(steps for _, steps in parts),
        confidence=confidence,
        stop=budget.stop or Stop.EPISODES,
        seconds=budget.seconds,
        compiled=not bind(model).interpreted,
    )


def _episode(
    model: Model, agent: BeliefAgent, length: int, rng: np.random.Generator, budget: Budget
) -> float | None:
    """One return, or None if the budget ran out on the way."""
    agent.reset(rng)
    state, total, weight = _first_state(model, agent, rng), 0.0, 1.0
    while weight and agent.steps < length and not model.terminal(state):
        if budget.poll():
            return None
        _check_ends(agent.steps, length, model.discount)
        action = chosen = agent.act()
        if isinstance(model, POMDP):
            action = number_of(model.action_labels, chosen)
        elif isinstance(chosen, str):
            action = model.parse_action(state, chosen)
        state, reward = model.sample(state, action, rng)
        seen = model.sample_observation(action, state, rng)
        agent.observe(chosen, model.observation_labels[seen] if isinstance(model, POMDP) else seen)
        total, weight = total + weight * reward, next_weight(weight, model.discount, rng)
    return total


def _first_state(model: Model, agent: BeliefAgent, rng: np.random.Generator) -> Any:
    """Drawn from the agent's first belief if it was given one, and otherwise by the model."""
    if not agent.told:
        return model.sample_start(rng)
    first = agent.first_belief
    first = first if isinstance(first, ParticleBelief) else ParticleBelief.holding(model, first)
    return first.store(bind(model))[int(rng.choice(len(first), p=first.weights))]


@dataclass
class _Play(Struct):
    chooser: Chooser
    links: Links
    start: Floats
    beliefs: Floats
    """This step's and the next one's, by turns."""
    rng: np.random.Generator
    length: int
    steps: int = 0


@kernel
def _play(rules: Rules, play: _Play, returns: Floats, budget: Budget) -> int:
    """Fill `returns`, or as many as the budget allows, and give their number."""
    table, vectors = rules.model, play.chooser.vectors
    for episode in range(len(returns)):
        state, total, weight = rules.sample_start(play.rng), 0.0, 1.0
        for index in range(len(play.start)):
            play.beliefs[0, index] = play.start[index]
        step = 0
        while weight > 0 and step < play.length and not rules.terminal(state):
            if step & 255 == 255 and budget.poll():
                return episode
            _check_ends(step, play.length, table.discount)
            belief, following = play.beliefs[step & 1], play.beliefs[1 - (step & 1)]
            action = vectors.action[play.chooser.choose(belief, min(step, vectors.steps - 1))]
            state, reward = rules.sample(state, action, play.rng)
            pair = action * table.n_observations + rules.sample_observation(action, state, play.rng)
            for index in range(len(following)):
                following[index] = 0.0
            update(play.links, pair, belief, following)
            total, weight = total + weight * reward, next_weight(weight, table.discount, play.rng)
            step += 1
        returns[episode] = total
        play.steps += step
        if budget.spend(1):
            return episode + 1
    return len(returns)
