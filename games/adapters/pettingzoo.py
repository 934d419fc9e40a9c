"""PettingZoo's classic games of perfect information: tic-tac-toe, Connect Four, chess and Go.

An environment changes in place, and most come back reset when they are copied. So a state here is
a frozen image of the environment's attributes, and a step plays on a thawed copy.
"""

import pickle
import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from games.adapters.shared import HIDDEN, SIMULTANEOUS, START, hash_bytes, import_extra
from games.specs import call_with
from planning import Model, ModelError
from planning.randomness import below
from planning.registry import suggest

_MISFITS = {
    "hanabi": HIDDEN,
    "leduc_holdem": HIDDEN,
    "rps": SIMULTANEOUS,
    "texas_holdem": HIDDEN,
    "texas_holdem_no_limit": HIDDEN,
}
_POSITIONAL = ("connect_four", "tictactoe")  # the observation is the whole state
_GAMES = ("chess", "go", *_POSITIONAL)
_NOT_RULES = frozenset(
    {"action_spaces", "observation_spaces", "screen", "clock", "bg_image", "piece_images"}
)
_UNKNOWN = "..."


class Position:
    """A PettingZoo environment at one moment. `env()` gives a copy to observe or play on."""

    __slots__ = ("_image", "_kind", "key", "legal", "moves", "player")

    def __init__(self, env: Any, moves: str, key: int | None = None) -> None:
        self._kind, self._image = type(env), _freeze(env)
        self.moves = moves
        self.player: int = env.possible_agents.index(env.agent_selection)
        seen = env.observe(env.agent_selection) if env.agents else None
        self.legal: list[int] = [] if _is_over(env) else _legal(seen)
        if seen is not None and _family(env.metadata["name"]) in _POSITIONAL:
            key = hash_bytes(seen["observation"].tobytes())
        self.key = hash_bytes(self._image) if key is None else key

    def env(self) -> Any:
        """A bare environment in this state, which the caller may change."""
        return _thaw(self._kind, self._image)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Position) and self.key == other.key

    def __hash__(self) -> int:
        return self.key

    def __repr__(self) -> str:
        return f"Position({self.moves or START})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Chess learns what its action numbers mean by observing, so each process must observe.
        return _revive, (self._kind, self._image, self.moves, self.key)


@dataclass(frozen=True)
class PettingZooGame(Model):
    """A classic PettingZoo game. Actions are the environment's own numbers."""

    name: str
    first: Position = field(repr=False)
    compilable: ClassVar[bool] = False
    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def state_of(self, env: Any) -> Position:
        """The state that a running environment is in."""
        state = Position(env.unwrapped, _UNKNOWN)
        self.validate(state)
        return state

    def start(self) -> Position:
        return self.first

    def terminal(self, state: Position) -> bool:
        return not state.legal

    def player(self, state: Position) -> int:
        return state.player

    def actions(self, state: Position) -> list[int]:
        return state.legal

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        env = state.env()
        env.step(action)
        key = hash_bytes(b"%d %d" % (state.key, action))
        after = Position(env, f"{state.moves} {action}".lstrip(), key)
        return after, float(env.rewards[env.possible_agents[state.player]])

    def key(self, state: Position) -> int:
        return state.key

    def rollout(self, state: Position, rng: np.random.Generator) -> float:
        """A playout on one copy of the environment. These games pay only at the end."""
        env, legal = state.env(), state.legal
        while legal:
            env.step(legal[below(rng, len(legal))])
            legal = [] if _is_over(env) else _legal(env.observe(env.agent_selection))
        return float(env.rewards[env.possible_agents[state.player]])

    def validate(self, state: Any) -> None:
        if not isinstance(state, Position) or state._kind is not self.first._kind:
            raise ValueError(f"it is not from {self.name}; state_of(env) reads an environment")

    def parse(self, text: str) -> Any:
        """The state after a list of action numbers."""
        return super().parse(text.strip().removeprefix(START))

    def format(self, state: Position) -> str:
        return state.moves or START


def from_pettingzoo(env: Any, /, **parameters: Any) -> PettingZooGame:
    """A classic environment, or the one with this name and these parameters, as a model.

    >>> from_pettingzoo("tictactoe_v3").players
    2
    """
    if isinstance(env, str):
        env = _make(env, parameters)
    elif not hasattr(env, "unwrapped") or parameters:
        raise TypeError(f"give an environment, or a name and its parameters, not {env!r:.60}")
    name = env.unwrapped.metadata.get("name", type(env.unwrapped).__name__)
    _check_fits(name)
    fresh = _thaw(type(env.unwrapped), _freeze(env.unwrapped))
    fresh.reset()
    return PettingZooGame(name, Position(fresh, ""))


def _make(text: str, parameters: dict[str, Any]) -> Any:
    name = text.strip().lower().removeprefix("classic/")
    _check_fits(name)
    module = import_extra(f"pettingzoo.classic.{_family(name)}.{_family(name)}", "pettingzoo")
    installed = module.raw_env.metadata["name"]
    if name.replace("-v", "_v") not in (installed, _family(name)):
        raise ValueError(f"the installed PettingZoo has {installed}, not {text}")
    return call_with(module.raw_env, installed, parameters)


def _check_fits(name: str) -> None:
    family = _family(name)
    if family in _MISFITS:
        raise ModelError(f"PettingZoo's {name} cannot be searched: {_MISFITS[family]}")
    if family not in _GAMES:
        raise ModelError(
            f"{name!r} is not one of PettingZoo's classic games that are known to be turn-based, "
            f"without chance and with nothing hidden: {suggest(family, _GAMES)}"
        )


def _family(name: str) -> str:
    return re.sub(r"[_-]v\d+$", "", name)


def _is_over(env: Any) -> bool:
    return not env.agents or any(env.terminations.values()) or any(env.truncations.values())


def _legal(seen: Any) -> list[int]:
    return seen["action_mask"].nonzero()[0].tolist()  # type: ignore[no-any-return]


def _freeze(env: Any) -> bytes:
    attributes = {name: value for name, value in vars(env).items() if name not in _NOT_RULES}
    return pickle.dumps(attributes | {"render_mode": None})


def _thaw(kind: Any, image: bytes) -> Any:
    env = object.__new__(kind)
    vars(env).update(pickle.loads(image))
    if hasattr(env, "_overwrite_go_global_variables"):  # Go keeps its board size in a module
        from pettingzoo.classic.go import go_base

        if go_base.N != env._N:
            env._overwrite_go_global_variables(env._N)
    return env


def _revive(kind: Any, image: bytes, moves: str, key: int) -> Position:
    return Position(_thaw(kind, image), moves, key)
