"""Reads the table that Gymnasium's toy-text environments, and those like them, keep in `P`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from planning.errors import ModelError
from planning.mdp import MDP, Labels
from planning.randomness import make_rng
from planning.tables.transitions import TransitionList, table_of

_HARMLESS_WRAPPERS = frozenset({
    "HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics",
    "RecordVideo", "RenderCollection", "TimeLimit",
})  # fmt: skip
_CHECKED_STEPS = 300


def from_gymnasium(env: Any, discount: float = 1.0) -> MDP:
    """The table of an environment, or of the one registered under a name, from its `P`.

    `P[state][action]` lists (probability, next state, reward, terminated). If an episode can end on
    a state from which `P` goes on, one terminal state is added after the environment's own. A time
    limit is not part of the table: pass `horizon=` to `solve`.
    """
    if isinstance(env, str):
        import gymnasium

        try:
            env = gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise ValueError(str(error)) from None
    inner = _unwrapped(env)
    name = type(inner).__name__
    if not isinstance(getattr(inner, "P", None), Mapping | list | tuple):
        raise ModelError(
            f"{name} has no table of transitions, P: write it as a planning.Model to plan in it"
        )
    if getattr(inner, "fickle_passenger", False) and getattr(inner, "fickle_probability", 1):
        raise ModelError(
            f"{name}'s P leaves out fickle_passenger, so it is not this environment's model: "
            "make it with fickle_passenger=False"
        )
    states = Labels("state", _size(inner, "observation_space"))
    actions = Labels("action", _size(inner, "action_space"))
    listed = _listed(inner.P, states, actions)
    table = table_of(listed, states, actions, discount=discount, start=_start(inner, len(states)))
    _check_steps(inner)
    return table


def _unwrapped(env: Any) -> Any:
    if not hasattr(env, "unwrapped"):
        raise TypeError(f"from_gymnasium takes an environment or its name, not {env!r:.80}")
    while env is not env.unwrapped:
        if type(env).__name__ not in _HARMLESS_WRAPPERS or not hasattr(env, "env"):
            raise ModelError(
                f"the wrapper {type(env).__name__} may change what P describes: "
                "pass env.unwrapped to plan without it"
            )
        env = env.env
    return env


def _size(env: Any, name: str) -> int:
    space = getattr(env, name)
    if type(space).__name__ != "Discrete" or getattr(space, "start", 0) != 0:
        raise ModelError(f"the {name} must be Discrete and start at 0, not {space}")
    return int(space.n)


def _items(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, Mapping) else enumerate(container)


def _listed(P: Any, states: Labels, actions: Labels) -> TransitionList:
    rows = []
    for state, choices in _items(P):
        for action, outcomes in _items(choices):
            try:
                pair = states.index(state), actions.index(action)
                for chance, after, reward, done in outcomes:
                    rows.append((*pair, states.index(after), float(chance), float(reward), done))
            except (TypeError, ValueError) as error:
                raise ModelError(
                    f"state {state!r}, action {action!r}: P must list (probability, next state, "
                    f"reward, terminated), but {error}"
                ) from None
    return TransitionList.of(rows)


def _start(env: Any, count: int) -> dict[int, float]:
    """The start distribution: declared, or else the one state that `reset` always gives."""
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is not None:
        if np.shape(chances) != (count,):
            raise ModelError(f"initial_state_distrib must hold {count} probabilities")
        return {state: float(chance) for state, chance in enumerate(chances) if chance != 0}
    trial = _copy(env)
    seen = {int(trial.reset(seed=seed)[0]) for seed in range(100)}
    if len(seen) > 1:
        raise ModelError(
            f"{type(env).__name__} starts at random but does not say how: give it "
            "initial_state_distrib, an array of probabilities by state"
        )
    return {seen.pop(): 1.0}


def _copy(env: Any) -> Any:
    """A shallow copy to try out, which draws no window and takes its own random numbers."""
    trial = object.__new__(type(env))
    vars(trial).update(vars(env), render_mode=None)
    return trial


def _check_steps(env: Any) -> None:
    """Refuse an environment whose `step` does what its `P` rules out, as a subclass's may."""
    if type(env).__module__.startswith("gymnasium.envs.") and "step" not in vars(env):
        return
    trial, rng = _copy(env), make_rng(0)
    try:
        state = trial.reset(seed=0)[0]
    except NotImplementedError:
        return
    for _ in range(_CHECKED_STEPS):
        legal = [action for action, outcomes in _items(env.P[state]) if outcomes]
        if not legal:  # P ends the episode here
            return
        action = legal[rng.integers(len(legal))]
        after, reward, done, truncated, _ = trial.step(action)
        if not any(
            chance and (to, bool(ends)) == (after, bool(done)) and np.isclose(pays, reward)
            for chance, to, pays, ends in env.P[state][action]
        ):
            raise ModelError(
                f"state {state}, action {action}: step() went to {after} for reward {reward}, "
                "which P does not list, so P is not this environment's model"
            )
        state = trial.reset()[0] if done or truncated else after
