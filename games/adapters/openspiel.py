"""OpenSpiel's turn-based games of perfect information.

States are OpenSpiel's own `State` objects, and actions its integers. OpenSpiel gives chance a turn
of its own; here the chance nodes after an action are that action's outcomes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from games.adapters.shared import HIDDEN, SIMULTANEOUS, START, hash_bytes, import_extra
from planning import IllegalActionError, Model, ModelError
from planning.randomness import below, uniform
from planning.registry import suggest

# In these the printed board, the player and the move number settle all that can follow, so a search
# may merge transpositions. Elsewhere the print leaves things out, such as repetitions or ko.
POSITIONAL = frozenset({
    "breakthrough", "clobber", "connect_four", "dots_and_boxes", "gomoku", "havannah", "hex",
    "mancala", "mnk", "nim", "othello", "pentago", "tic_tac_toe", "y",
})  # fmt: skip


_SIZE = re.compile("rows|col|size|width|height|players|outcomes")


def from_openspiel(game: Any, /, **parameters: Any) -> Model:
    """A `pyspiel.Game`, or the one with this name and these parameters, as a model.

    >>> from_openspiel("breakthrough", rows=6, columns=6).players
    2
    """
    pyspiel = import_extra("pyspiel", "openspiel")
    if isinstance(game, str):
        game = _load(pyspiel, game, parameters)
    elif not isinstance(game, pyspiel.Game) or parameters:
        raise TypeError(f"give a pyspiel.Game, or a name and its parameters, not {game!r:.60}")
    kind = game.get_type()
    if reason := _misfit(kind):
        raise ModelError(f"OpenSpiel's {kind.short_name} cannot be searched: {reason}")
    players = game.num_players()
    zero_sum = players == 2 and kind.utility.name == "ZERO_SUM"
    at_end = kind.reward_model.name == "TERMINAL"
    adapter = DeterministicGame if kind.chance_mode.name == "DETERMINISTIC" else ChanceGame
    return adapter(
        name=str(game),
        game=game,
        players=players,
        one_reward=zero_sum or players == 1,
        rewards_at_end=at_end,
        positional=kind.short_name in POSITIONAL,
        value_range=(game.min_utility(), game.max_utility()) if zero_sum and at_end else None,
    )


def _load(pyspiel: Any, text: str, parameters: dict[str, Any]) -> Any:
    # OpenSpiel answers a wrong name with pages of text on standard error, so look first.
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    name = text.partition("(")[0].strip()
    if name not in kinds:
        raise ValueError(f"OpenSpiel has no game called {name!r}: {suggest(name, sorted(kinds))}")
    accepted = kinds[name].parameter_specification
    try:
        given = pyspiel.game_parameters_from_string(text) | parameters
        given.pop("name", None)
        for key, value in given.items():
            if key not in accepted:
                raise ValueError(f"{name} has no parameter {key!r}: {suggest(key, accepted)}")
            if _SIZE.search(key) and type(value) is int and value < 1 and accepted[key] != value:
                raise ValueError(f"{name}: {key} must be at least 1")  # or OpenSpiel may crash
            if isinstance(accepted[key], float) and type(value) is int:
                given[key] = float(value)
        return pyspiel.load_game(name, given)
    except (pyspiel.SpielError, TypeError) as error:
        raise ValueError(f"OpenSpiel cannot load {text}: {error}") from None


def _misfit(kind: Any) -> str | None:
    if kind.dynamics.name == "SIMULTANEOUS":
        return SIMULTANEOUS
    if kind.dynamics.name != "SEQUENTIAL":
        return "it is a mean-field game, not a turn-based one"
    if kind.information.name != "PERFECT_INFORMATION":
        return HIDDEN
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
        return "it draws its own random numbers, so a search would foresee them"
    if kind.short_name == "morpion_solitaire":
        return "OpenSpiel 2.0.2 can crash the process when it copies this game's states"
    return None


@dataclass(frozen=True, kw_only=True)
class _Game(Model):
    name: str
    game: Any = field(repr=False, compare=False)
    players: int = field(repr=False)
    one_reward: bool = field(repr=False)
    """Whether the mover's reward says it all. If not, a reward is a tuple by player."""
    rewards_at_end: bool = field(repr=False)
    positional: bool = field(repr=False)
    value_range: tuple[float, float] | None = field(repr=False)
    compilable: ClassVar[bool] = False

    def start(self) -> Any:
        """With the likeliest outcome at each chance node, since there may be too many to list."""
        state = self.game.new_initial_state()
        while state.is_chance_node():
            state.apply_action(max(state.chance_outcomes(), key=lambda outcome: outcome[1])[0])
        return state

    def starts(self) -> Iterator[tuple[float, Any]]:
        return _settled(self.game.new_initial_state(), 1.0)

    def sample_start(self, rng: np.random.Generator) -> Any:
        return _settle(self.game.new_initial_state(), rng)

    def terminal(self, state: Any) -> bool:
        return state.is_terminal()  # type: ignore[no-any-return]

    def player(self, state: Any) -> int:
        return max(state.current_player(), 0)

    def actions(self, state: Any) -> list[int]:
        return state.legal_actions()  # type: ignore[no-any-return]

    def key(self, state: Any) -> int:
        past = state.move_number() if self.positional else state.history_str()
        return hash_bytes(f"{state.current_player()} {past} {state}".encode())

    def random_action(self, state: Any, rng: np.random.Generator) -> int:
        legal = state.legal_actions()
        return legal[below(rng, len(legal))]  # type: ignore[no-any-return]

    def rollout(self, state: Any, rng: np.random.Generator) -> Any:
        """A whole playout in one call, inside OpenSpiel."""
        import pyspiel

        seed = below(rng, (1 << 31) - self.players - 1)
        bots = [pyspiel.make_uniform_random_bot(n, seed + n + 1) for n in range(self.players)]
        return self._gain(state, pyspiel.evaluate_bots(state.clone(), bots, seed))

    def _reward(self, state: Any, after: Any) -> Any:
        if self.rewards_at_end and not after.is_terminal():
            return 0.0 if self.one_reward else (0.0,) * self.players
        return self._gain(state, after.returns())

    def _gain(self, state: Any, returns: list[float]) -> Any:
        """What has been earned since `state`, given OpenSpiel's running totals."""
        if not self.rewards_at_end:
            returns = [now - then for now, then in zip(returns, state.returns(), strict=True)]
        return returns[state.current_player()] if self.one_reward else tuple(returns)

    def validate(self, state: Any) -> None:
        if not hasattr(state, "get_game") or str(state.get_game()) != self.name:
            raise ValueError(f"it is not a state of OpenSpiel's {self.name}")
        if state.is_chance_node():
            raise ValueError("chance is to move there: apply one of its chance_outcomes() first")

    def parse(self, text: str) -> Any:
        """The state after a list of action numbers, or of their names. Chance's are included."""
        state = self.game.new_initial_state()
        rest = "" if text.strip() == START else " ".join(text.split())
        numbered = re.fullmatch(r"[\d\s,]*", rest) is not None
        while rest := rest.lstrip(" ,"):
            if state.is_terminal():
                raise IllegalActionError(f"cannot play {rest!r:.40}: the game is already over")
            names = {
                str(action) if numbered else self.format_action(state, action): action
                for action in state.legal_actions()
            }
            fitting = [name for name in names if _starts_with(rest, name)]
            if not fitting:
                listed = ", ".join(list(names)[:30]) + ", ..." * (len(names) > 30)
                raise IllegalActionError(
                    f"{rest.split()[0]!r} is not legal after {self.format(state)}: try {listed}"
                )
            name = max(fitting, key=len)
            state.apply_action(names[name])
            rest = rest.removeprefix(name)
        self.validate(state)
        return state

    def format(self, state: Any) -> str:
        """The action numbers that led here."""
        return " ".join(map(str, state.history())) or START

    def draw(self, state: Any) -> str:
        return str(state).rstrip()

    def format_action(self, state: Any, action: int) -> str:
        return " ".join(state.action_to_string(action).split())


@dataclass(frozen=True, kw_only=True)
class DeterministicGame(_Game):
    """An OpenSpiel game without chance, or with chance only in how it is set up."""

    def step(self, state: Any, action: int) -> tuple[Any, Any]:
        after = state.child(action)
        return after, self._reward(state, after)


@dataclass(frozen=True, kw_only=True)
class ChanceGame(_Game):
    """An OpenSpiel game with chance nodes."""

    def outcomes(self, state: Any, action: int) -> Iterator[tuple[float, Any, Any]]:
        for probability, after in _settled(state.child(action), 1.0):
            yield probability, after, self._reward(state, after)

    def sample(self, state: Any, action: int, rng: np.random.Generator) -> tuple[Any, Any]:
        after = _settle(state.child(action), rng)
        return after, self._reward(state, after)


def _starts_with(text: str, name: str) -> bool:
    return text.startswith(name) and text[len(name) : len(name) + 1] in ("", " ", ",")


def _settled(state: Any, probability: float) -> Iterator[tuple[float, Any]]:
    """Every way through a run of chance nodes."""
    if state.is_chance_node():
        for action, share in state.chance_outcomes():
            yield from _settled(state.child(action), probability * share)
    else:
        yield probability, state


def _settle(state: Any, rng: np.random.Generator) -> Any:
    """One way through a run of chance nodes, drawn in place."""
    while state.is_chance_node():
        point = uniform(rng)
        for action, share in state.chance_outcomes():  # noqa: B007
            if (point := point - share) < 0:
                break
        state.apply_action(action)
    return state
