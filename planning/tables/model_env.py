"""Any model as a Gymnasium environment. Importing this module imports Gymnasium."""

import copy
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from planning.binding import bind
from planning.compiler import identity, provides
from planning.errors import IllegalActionError, ModelError
from planning.mdp import MDP, Labels
from planning.model import Model, supports
from planning.playouts import Playouts
from planning.tables.reachable import small_table

_LARGE = float(np.finfo(np.float32).max)


class Coding(NamedTuple):
    """How the agent sees states, or observations."""

    space: spaces.Space[Any]
    encode: Callable[[Any], Any]
    blank: Any = None
    """What is seen before a POMDP's first action."""


class ModelEnv(gymnasium.Env[Any, Any]):
    """See `planning.to_gymnasium`."""

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        model: Model,
        actions: Sequence[Any] | spaces.Space[Any] | None = None,
        vectors: bool = False,
        strict: bool = False,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise ValueError(f"render_mode must be None or 'ansi', not {render_mode!r}")
        self.model, self.render_mode = model, render_mode
        self.state: Any = None
        self._strict, self._max_steps, self._steps = strict, max_episode_steps, -1
        self._hidden = supports(model, "sample_observation")
        table = small_table(model) if _is_zero_sum(model) else None
        samples = None if table and not vectors else Playouts(model, 20, 100)
        self._coding = _coding(model, table, samples)
        self.observation_space = self._coding.space
        self.actions: Labels | None = None
        """The model's action for each number, unless actions are continuous."""
        if isinstance(actions, spaces.Space):
            self.action_space = actions
        elif actions is None and not provides(model, "actions"):
            self.action_space = _box_of_actions(model)
        else:
            self.actions = _actions(model, table, samples, actions)
            self.action_space = spaces.Discrete(len(self.actions))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self._steps = self.model.sample_start(self.np_random), 0
        seen = copy.copy(self._coding.blank) if self._hidden else self._coding.encode(self.state)
        return seen, self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._steps < 0:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        model, reward = self.model, 0.0
        chosen, legal = self._choose(action)
        if not model.terminal(self.state):
            mover = model.player(self.state)
            self.state, paid = model.sample(self.state, chosen, self.np_random)
            reward = float(paid[mover] if isinstance(paid, tuple) else paid)
        self._steps += 1
        seen = self.state
        if self._hidden:
            seen = model.sample_observation(chosen, self.state, self.np_random)
        ended = bool(model.terminal(self.state))
        cut = self._max_steps is not None and self._steps >= self._max_steps
        return self._coding.encode(seen), reward, ended, cut, self._info() | {"illegal": not legal}

    def render(self) -> Any:
        return self.model.draw(self.state) if self.render_mode else None

    def _choose(self, action: Any) -> tuple[Any, bool]:
        """The model's action, and whether it is the one that was asked for."""
        if self.actions is None:
            return self._continuous(action), True
        if type(action) in (int, np.int64) and action in self._legal:
            return self._legal[action], True
        if not self.action_space.contains(action):
            raise IllegalActionError(f"{action!r} is not in the action space, {self.action_space}")
        if int(action) in self._legal or not self._legal:
            return self._legal.get(int(action), self.actions[action]), True
        if self._strict:
            raise IllegalActionError(
                f"{self.actions.describe(action)} is not legal in {self.model.format(self.state)}"
            )
        return next(iter(self._legal.values())), False

    def _continuous(self, action: Any) -> Any:
        if not isinstance(box := self.action_space, spaces.Box):
            return action
        values = np.clip(np.reshape(action, box.shape), box.low, box.high).ravel().tolist()
        like = self.model.random_action(self.state, np.random.default_rng(0))  # type: ignore[attr-defined]
        return _shaped(like, iter(values))

    def _info(self) -> dict[str, Any]:
        model, state = self.model, self.state
        over = model.terminal(state)
        info: dict[str, Any] = {}
        if model.players > 1:
            info["player"] = 0 if over else int(model.player(state))
        if self.actions is not None:
            self._legal: dict[int, Any] = {}
            for action in () if over else model.actions(state):
                try:
                    self._legal[self.actions.index(action)] = action
                except ValueError:
                    raise ModelError(
                        f"state {model.format(state)} has the action {action!r}, which is not in "
                        "the action space: list them all in to_gymnasium(model, actions=...)"
                    ) from None
            info["action_mask"] = mask = np.zeros(len(self.actions), np.int8)
            for number in self._legal:
                mask[number] = 1
        return info


def _is_zero_sum(model: Model) -> bool:
    """Whether its form makes it so."""
    return model.players == 1 or bind(model).zero_sum


def _coding(model: Model, table: MDP | None, samples: Playouts | None) -> Coding:
    hidden = supports(model, "sample_observation")
    if samples is None and table is not None:
        if not hidden:
            number = int if table is model else _Numbers(table.state_labels)
            return Coding(spaces.Discrete(table.n_states), number)
        if provides(model, "observations"):
            seen = _observations(model, table)
            return Coding(spaces.Discrete(len(seen) + 1), seen.index, len(seen))
    examples = (samples or Playouts(model, 20, 100)).examples("observation" if hidden else "state")
    try:
        vectors = np.array([_flat(example) for example in examples])
    except (TypeError, ValueError):  # not numbers, or not always as many
        describe = str if hidden else model.format
        text = spaces.Text(1 << 20, min_length=0, charset=string.printable)
        return Coding(text, lambda value: ascii(describe(value))[1:-1], "")
    whole = np.iinfo(np.int64)
    low, high = (-_LARGE, _LARGE) if vectors.dtype.kind == "f" else (whole.min, whole.max)
    dtype: Any = np.float64 if vectors.dtype.kind == "f" else np.int64
    box = spaces.Box(low, high, vectors.shape[1:], dtype)
    return Coding(box, lambda value: _flat(value).astype(dtype), np.zeros(box.shape, dtype))


class _Numbers:
    """Remembers states' numbers. A table finds one by packing it, which is slower than a step."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self._met = labels, dict[Any, int]()

    def __call__(self, state: Any) -> int:
        if (key := identity(state)) not in self._met:
            self._met[key] = self._labels.index(state)
        return self._met[key]


def _observations(model: Model, table: MDP) -> Labels:
    if hasattr(table, "n_observations"):
        return Labels("observation", table.n_observations)
    action = np.repeat(table.row_action, np.diff(table.first_entry)).astype(np.int64)
    states, found = list(table.state_labels), {}
    for pair in np.unique(action * len(states) + table.successor).tolist():
        arrival = table.action_labels[pair // len(states)], states[pair % len(states)]
        found.update(
            {identity(seen): seen for chance, seen in model.observations(*arrival) if chance}
        )
    return _in_order("observation", list(found.values()))


def _actions(
    model: Model, table: MDP | None, samples: Playouts | None, given: Sequence[Any] | None
) -> Labels:
    if given is not None:
        labels = Labels("action", len(given), given)
        labels.check_distinct()
        return labels
    if table is not None:
        return Labels("action", table.n_actions, None if table is model else table.action_labels)
    assert samples is not None
    states = [state for state in samples.examples("state") if not model.terminal(state)]
    found = {identity(action): action for state in states for action in model.actions(state)}
    return _in_order("action", list(found.values()))


def _in_order(kind: str, values: list[Any]) -> Labels:
    with suppress(TypeError, ValueError):
        values = sorted(values)
    return Labels(kind, len(values), values)


def _box_of_actions(model: Any) -> spaces.Box:
    """The span of many random actions, with an end that is all but a round number made so."""
    rng = np.random.default_rng(0)
    state = model.sample_start(rng)
    drawn = np.array([_flat(model.random_action(state, rng)) for _ in range(4096)], np.float64)
    span = np.array([drawn.min(axis=0), drawn.max(axis=0)])
    near = np.abs(span.round(1) - span) <= (span[1] - span[0]) / 400
    low, high = np.where(near, span.round(1), span)
    return spaces.Box(low, high, dtype=np.float64)


def _flat(value: Any) -> Any:
    """The numbers in a value, as one vector."""
    if isinstance(value, tuple | list):
        return np.concatenate([np.zeros(0, np.int8), *map(_flat, value)])
    array = np.asarray(value).ravel()
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{value!r} is not made of numbers")
    return array.view(np.int64) if array.dtype == np.uint64 else array


def _shaped(like: Any, numbers: Iterator[float]) -> Any:
    """The inverse of `_flat`."""
    if isinstance(like, tuple | list):
        parts = [_shaped(part, numbers) for part in like]
        return like._make(parts) if hasattr(like, "_make") else type(like)(parts)
    if isinstance(like, np.ndarray):
        return np.fromiter(numbers, like.dtype, like.size).reshape(like.shape)
    return round(next(numbers)) if isinstance(like, int | np.integer) else next(numbers)
