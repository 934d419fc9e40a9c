"""Estimates a policy's value by Monte Carlo, on any model, with a confidence interval.

Discounted episodes end by Russian roulette (`estimate.next_weight`), which adds no bias.
"""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Final

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.choosers import Chooser, choosers, takes_rng
from planning.compiler import NeedsInterpreter, Struct, identity, kernel, provides
from planning.compiler.store import digest
from planning.errors import ConvergenceWarning, IllegalActionError, ModelError, warn
from planning.estimate import Simulation, check_confidence, extremes_of, next_weight
from planning.limit import Limit, Stop
from planning.mdp import MDP
from planning.model import Model, supports
from planning.parameters import whole
from planning.randomness import Seed, make_rng, spawn_seeds
from planning.result import Result
from planning.rules import MAX_ACTIONS, Rules
from planning.solvers.policies import Policy
from planning.solvers.solution import Solution

DEFAULT_EPISODES = 1000
MAX_EPISODES = 50_000_000
MAX_EPISODE_STEPS = {False: 50_000_000, True: 1_000_000}
"""An undiscounted episode that is longer is taken to be endless: compiled, and interpreted."""

_CHUNK = 1 << 16


@falls_back
def simulate(
    model: Model,
    policy: Any = None,
    limit: Limit | None = None,
    *,
    horizon: int | None = None,
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int = 1,
    progress: ProgressOption = False,
) -> Simulation:
    """The mean discounted return of a policy from the start, over 1,000 episodes by default.

    `policy` is a solution, an array of action numbers, an (S, A) matrix of probabilities, a mapping
    from states to actions, a function of `(state)` or `(state, rng)`, or None for uniform choice.
    In a game it plays every side, and the return is the first mover's. `horizon` ends each episode
    after so many steps. `limit` may count episodes, steps or seconds.
    """
    rules = bind(model)
    by_belief = hasattr(policy, "simulate") or (callable(policy) and not hasattr(policy, "__len__"))
    if by_belief and supports(model, "sample_observation"):
        options = {"horizon": horizon, "confidence": confidence, "seed": seed, "threads": threads}
        return _on_beliefs(model, policy, limit, progress=progress, **options)
    confidence = check_confidence(confidence)
    horizon = None if horizon is None else whole("horizon", horizon, 1, UNLIMITED - 1)
    threads = whole("threads", threads, 1, 1024)
    policy, horizon = _policy_and_horizon(policy, horizon)
    ways = choosers(rules, policy)
    limit = Limit(episodes=DEFAULT_EPISODES) if limit in (None, Limit()) else limit
    seeds = spawn_seeds(seed, threads)
    with Budget("simulate", limit, "steps", ("episodes",), progress) as budget:
        wanted = budget.allowed("episodes")
        if MAX_EPISODES < wanted < UNLIMITED:
            raise ValueError(f"simulate keeps every return, so takes at most {MAX_EPISODES:,}")

        def work(number: int, share: Budget) -> list[Any]:
            count = (min(wanted, MAX_EPISODES) + threads - 1 - number) // threads
            return _returns(rules, ways, horizon, count, make_rng(seeds[number]), share)

        parts = budget.in_threads(threads, work)
        returns = np.concatenate([chunk for part in parts for chunk in part])
        stop = Stop.EPISODES if len(returns) == wanted else budget.stop or Stop.MEMORY
    if not len(returns) and stop is not Stop.INTERRUPTED:
        warn(f"simulate finished no episode before its {stop.value} ran out", ConvergenceWarning)
    return Simulation(
        returns=returns,
        extremes=extremes_of(model, returns, _is_steady(policy)),
        steps=budget.done,
        confidence=confidence,
        stop=stop,
        seconds=budget.seconds,
        compiled=not rules.interpreted,
    )


def _is_steady(policy: Any) -> bool:
    """Whether a policy has one action for each state."""
    if isinstance(policy, Solution):
        return policy.row_weights is None
    if isinstance(policy, Mapping):
        return not any(isinstance(choice, Mapping) for choice in policy.values())
    if callable(policy) and not isinstance(policy, Policy):
        return not takes_rng(policy)
    return isinstance(policy, Policy) or np.ndim(policy) == 1


def _on_beliefs(model: Model, policy: Any, limit: Limit | None, **options: Any) -> Simulation:
    """In a POMDP a policy sees observations, or beliefs, and never the state."""
    if hasattr(policy, "simulate"):
        return policy.simulate(model, limit, **options)  # type: ignore[no-any-return]
    simulate_agent = pkgutil.resolve_name("planning.pomdp.simulation:simulate_agent")
    return simulate_agent(model, policy, limit, **options)  # type: ignore[no-any-return]


def _policy_and_horizon(given: Any, horizon: int | None) -> tuple[Any, int | None]:
    """The policy that a result holds, and for how long to follow it."""
    if hasattr(learner := getattr(given, "agent", given), "greedy"):
        return learner.greedy, horizon
    if isinstance(given, Result) and not isinstance(given, Solution):
        if not hasattr(given, "policy"):
            raise TypeError(f"a {type(given).__name__} holds no policy")
        return given.policy, horizon
    staged = given.policy if isinstance(given, Solution) else given
    if not (isinstance(staged, Policy) and staged.ndim == 2):
        return given, horizon
    if horizon is not None and horizon > len(staged):
        raise ValueError(f"the policy has {len(staged)} stages, but the horizon is {horizon}")
    return given, len(staged) if horizon is None else horizon


class _Episodes(Struct):
    """One thread's episodes, and where it last was, for a message."""

    checked: Final[bool]
    """Whether each action is looked for among the legal ones. A table does that for itself."""

    def __init__(self, rules: Rules, chooser: Chooser, horizon: int | None, rng: Any) -> None:
        model = rules.source
        sure = isinstance(model, MDP) or type(chooser) is Chooser
        self.checked = provides(model, "actions") and not sure
        self.rng, self.discount = rng, float(model.discount)
        self.horizon = UNLIMITED if horizon is None else int(horizon)
        endless = horizon is None and model.discount == 1
        self.patience = MAX_EPISODE_STEPS[rules.interpreted] if endless else UNLIMITED
        self.state, self.action = rules.new_store(rules.state, 1), rules.new_store(rules.action, 1)
        self.legal = rules.new_store(rules.action, MAX_ACTIONS)
        self.returns = np.empty(0)
        self.count = self.stage = 0
        self.chosen = self.begun = False


def _returns(
    rules: Rules,
    ways: list[Callable[[Any], Chooser]],
    horizon: int | None,
    count: int,
    rng: np.random.Generator,
    budget: Budget,
) -> list[Any]:
    """Up to `count` returns, in chunks."""
    chunks, spare = [np.empty(0)], list(ways)
    chooser = spare.pop(0)(rng)
    episodes = _Episodes(rules, chooser, horizon, rng)
    while count and not budget.poll():
        episodes.returns, episodes.count = np.empty(min(count, _CHUNK)), 0
        try:
            _play(rules, chooser, episodes, budget)
        except NeedsInterpreter:
            if not spare:
                raise
            chooser = spare.pop(0)(rng)
            continue
        except Exception as error:
            if episodes.begun:
                _locate(rules.source, episodes, error)
            raise
        chunks.append(episodes.returns[: episodes.count])
        count -= episodes.count
    return chunks


def _locate(model: Model, episodes: _Episodes, error: Exception) -> None:
    """Say where an error arose."""
    state = episodes.state[0]
    where = f"state {model.format(state)}"
    if episodes.stage >= episodes.patience:
        raise ModelError(
            f"an episode had not ended after {episodes.stage:,} steps, in {where}: give the model "
            "a discount below 1, or pass horizon="
        ) from None
    if not isinstance(error, IllegalActionError):
        error.add_note(f"while simulating {type(model).__name__} in {where}")
    elif episodes.chosen:
        action = episodes.action[0]
        if isinstance(model, MDP) and 0 <= action < model.n_actions:
            action = model.action_labels[action]
        raise IllegalActionError(
            f"{where}: the policy chose {action!r}, which is not legal"
        ) from None
    elif not str(error).startswith("state "):
        raise IllegalActionError(f"{where}: {error}") from None


@kernel
def _play(rules: Rules, chooser: Chooser, episodes: _Episodes, budget: Budget) -> None:
    """Fill `returns`. An episode that the budget cuts short is left out."""
    rng, stopped = episodes.rng, False
    while episodes.count < len(episodes.returns) and not stopped:
        state = rules.sample_start(rng)
        total, weight, player, episodes.stage = 0.0, 1.0, 0, 0
        while weight > 0 and episodes.stage < episodes.horizon and not rules.terminal(state):
            episodes.state[0], episodes.begun, episodes.chosen = state, True, False
            if episodes.stage >= episodes.patience:
                raise ModelError("the episode is endless")
            if stopped:
                return
            mover = rules.player(state)
            player = player if episodes.stage else mover
            action = chooser.choose(rules, state, episodes.stage, episodes.legal, rng)
            episodes.action[0], episodes.chosen = action, True
            if episodes.checked:
                _check_legal(rules, state, action, episodes)
            state, reward = rules.sample(state, action, rng)
            total += weight * rules.reward_to(player, mover, reward)
            weight = next_weight(weight, episodes.discount, rng)
            episodes.stage += 1
            stopped = budget.spend(1)
        if not abs(total) < np.inf:
            raise ModelError("a reward is not a finite number")
        episodes.returns[episodes.count] = total
        episodes.count += 1


def _check_legal(rules: Rules, state: Any, action: Any, episodes: _Episodes) -> None:
    """Built-in models have no bounds checks, so they must never be given an illegal action."""
    for index in range(rules.actions(state, episodes.legal, 0)):
        if rules.interpreted:
            if identity(episodes.legal[index]) == identity(action):
                return
        elif digest(rules.action, episodes.legal[index]) == digest(rules.action, action):
            return
    raise IllegalActionError("the policy chose an action that is not legal")
