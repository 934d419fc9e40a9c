"""A model as kernels see it: one set of calls, compiled or interpreted."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

import numpy as np

from planning.compiler import (
    Layout,
    NeedsInterpreter,
    Packed,
    Struct,
    fold,
    identity,
    in_python,
    options,
    provides,
)
from planning.compiler.primitives import mix
from planning.compiler.store import conform, digest
from planning.errors import ModelError
from planning.model import Model, is_deterministic
from planning.randomness import below

MAX_ACTIONS = 1 << 16
"""The most actions that one state may have."""

MAX_OUTCOMES = 1 << 20
"""The most outcomes that one action may have."""

Store = Any
"""A `Packed` in compiled code and a list in the interpreter. Index it, and take its `len`."""


class Rules(Struct):
    """What `bind` makes of a model. It is the first argument of every kernel that runs a model.

    States, actions and rewards come out with one type each, whatever mix of integers and floats the
    model returns. Hooks are reached through `rules.model`, behind `provides`.
    """

    interpreted: Final[bool]
    deterministic: Final[bool]
    players: Final[int]
    zero_sum: Final[bool]
    """True if a reward is one float, to the player who acts. Otherwise it is a tuple by player."""
    python_only = (
        "check_actions",
        "check_state",
        "check_states",
        "new_outcomes",
        "new_store",
        "source",
    )

    def __init__(self, source: Model, view: object, stores: dict[str, Store], zero_sum: bool):
        self._source = source
        self.model: Any = view
        self.interpreted = view is source
        self.deterministic = is_deterministic(source)
        self.players = int(source.players)
        self.zero_sum = zero_sum
        # One row each: they carry the layouts, and the culprit when a kernel finds a fault.
        self.state, self.action = stores["state"], stores["action"]
        self.reward, self.observation = stores["reward"], stores["observation"]

    @property
    def source(self) -> Model:
        """The model itself."""
        return self._source

    def new_store(self, like: Store, size: int) -> Store:
        """Room for `size` values such as `like` holds: `rules.state`, `rules.action` and so on."""
        return [None] * size if self.interpreted else like.like(size)

    def new_outcomes(self, size: int, *parts: Store) -> Store:
        """Room for tuples of a probability and `parts`: by default, a state and a reward."""
        if self.interpreted:
            return [None] * size
        parts = parts or (self.state, self.reward)
        layout = Layout("tuple", (Layout("float"), *[part._layout for part in parts]))
        return Packed(layout, (1.0, *[part._example for part in parts]), size)

    def check_state(self, state: Any) -> Store:
        """A store of one row that holds a caller's state, which is refused if malformed."""
        return self.check_states([state])

    def check_states(self, states: Sequence[Any], validate: bool = True) -> Store:
        """The same for several. Without `validate`, only their layout is checked."""
        store = self.new_store(self.state, len(states))
        try:
            for row, state in enumerate(states):
                store[row] = state
                if validate:
                    self._source.validate(state)
        except NeedsInterpreter:
            raise
        except ValueError as error:
            raise ValueError(f"not a state of {type(self._source).__name__}: {error}") from None
        return store

    def check_actions(self, state: Any, actions: Iterable[Any]) -> Store:
        """A store of a caller's actions, each once. They may be in notation, and must be legal."""
        legal = [self._source.legal_action(state, action) for action in actions]
        distinct = {identity(action): action for action in legal}
        store = self.new_store(self.action, len(distinct))
        for row, action in enumerate(distinct.values()):
            store[row] = action
        return store

    def terminal(self, state: Any) -> bool:
        return bool(self.model.terminal(state))

    def player(self, state: Any) -> int:
        if self.players == 1:
            return 0
        player = self.model.player(state)
        if not 0 <= player < self.players:
            self.state[0] = state
            self._bad_player()
        return int(player)

    def key(self, state: Any) -> int:
        """A 64-bit hash that stands for the state."""
        if provides(self.model, "key"):
            return mix(self.model.key(state))
        return digest(self.state, state)

    def actions(self, state: Any, out: Store, at: int) -> int:
        """Write the legal actions to `out` from `at` on, and give the index after the last."""
        end = fold(append, self.model.actions(state), (out, at))[1]
        if end == at:
            self.state[0] = state
            self._dead_end()
        return end

    def random_action(self, state: Any, scratch: Store, rng: np.random.Generator) -> Any:
        """A legal action, by the model's own `random_action` or else uniformly."""
        if provides(self.model, "random_action"):
            return conform(self.action, self.model.random_action(state, rng))
        return scratch[below(rng, self.actions(state, scratch, 0))]

    def step(self, state: Any, action: Any) -> tuple[Any, Any]:
        """The next state and reward, where `deterministic`."""
        after, reward = self.model.step(state, action)
        return conform(self.state, after), conform(self.reward, reward)

    def afterstate(self, state: Any, action: Any) -> tuple[Any, Any]:
        """The position before chance acts, and the reward, where the model has this hook."""
        after, reward = self.model.afterstate(state, action)
        return conform(self.state, after), conform(self.reward, reward)

    def sample(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        after, reward = self.model.sample(state, action, rng)
        return conform(self.state, after), conform(self.reward, reward)

    def outcomes(self, state: Any, action: Any, out: Store, at: int) -> int:
        """Write (probability, state, reward) rows, unchecked, and give the index after the last."""
        return fold(append, self.model.outcomes(state, action), (out, at))[1]

    def sample_start(self, rng: np.random.Generator) -> Any:
        return conform(self.state, self.model.sample_start(rng))

    def observations(self, action: Any, state: Any, out: Store, at: int) -> int:
        """Write (probability, observation) rows, and give the index after the last."""
        return fold(append, self.model.observations(action, state), (out, at))[1]

    def sample_observation(self, action: Any, state: Any, rng: np.random.Generator) -> Any:
        return conform(self.observation, self.model.sample_observation(action, state, rng))

    def reward_to(self, player: int, mover: int, reward: Any) -> float:
        """What `player` gets of the reward for an action by `mover`."""
        if self.zero_sum:
            return reward if player == mover else -reward  # type: ignore[no-any-return]
        return reward[player]  # type: ignore[no-any-return]

    @in_python
    def _dead_end(self) -> bool:
        raise ModelError(
            f"state {self._source.format(self.state[0])} is a dead end: it has no actions, "
            "yet terminal() is false there"
        )

    @in_python
    def _bad_player(self) -> bool:
        state = self.state[0]
        raise ModelError(
            f"state {self._source.format(state)}: player() gave {self._source.player(state)!r}, "
            f"but the players are numbered 0 to {self.players - 1}"
        )


@options(inline=True)
def append(cursor: tuple[Store, int], item: Any) -> tuple[Store, int]:
    """The step for `fold` that writes what a model yields into a store."""
    out, at = cursor
    if at >= len(out):
        raise ModelError(
            "too many actions or outcomes from one state: see the limits in the manual"
        )
    out[at] = item
    return out, at + 1


def values_in(store: Store, start: int, stop: int) -> list[Any]:
    """Part of a store as Python values."""
    return store.tolist(start, stop) if isinstance(store, Packed) else list(store[start:stop])


def grown(store: Store, size: int) -> Store:
    """A longer store that starts with the same values."""
    if not isinstance(store, Packed):
        return store + [None] * (size - len(store))
    longer = store.like(size)
    longer.words[: len(store)] = store.words
    return longer
