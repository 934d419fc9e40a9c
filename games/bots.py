"""Bots: Plyward's searches and users' own functions behind one interface, made from SPECs."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

import games.chess
import search
from games.actions import random_action
from games.specs import call_with, import_object, is_import, parse_spec, plain_name, split_options
from planning import Limit, Model
from planning.budget import ProgressOption
from planning.compiler import provides
from planning.model import supports
from planning.randomness import make_rng
from planning.registry import suggest
from search.alphabeta import TranspositionTable
from search.result import SearchResult

_SET_BY_TURN = ("game", "model", "state", "limit", "seed", "progress", "history", "tree", "table")
_OFFERED = ("rng", "history", "seconds", "clock")
_MEGABYTES_PER_SECOND = 160


class Turn(NamedTuple):
    """What a bot may use, besides the game and the state."""

    rng: np.random.Generator
    history: Sequence[Any] = ()
    """The game's earlier states, oldest first."""
    seconds: float | None = None
    """How long to think, under a time control."""
    clock: float | None = None
    """What is left on the bot's clock."""
    progress: ProgressOption = False
    increment: float | None = None
    """What each move adds to a clock, where the time is for the whole game."""
    opponents_clock: float | None = None


class Bot:
    """Something that chooses actions. `games.bot` makes one from a SPEC or a function."""

    name: str = "bot"
    deterministic: ClassVar[bool] = False
    """Whether the bot is known to repeat itself, given the same state."""
    watches_its_start: ClassVar[bool] = False
    """Whether `new_game` has time limits of its own, and raises ValueError for a wrong SPEC."""

    def new_game(self, game: Model) -> None:
        """Get ready for a game. A match calls this off the clock."""

    def expect_time(self, seconds: float) -> None:
        """Get ready for moves of about this long. A match with a clock calls this next."""

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        """An action, its notation or a search result."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Bot({self.name!r})"


class RandomBot(Bot):
    """Plays a uniformly random legal action."""

    name = "random"

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        return random_action(game, state, turn.rng)


class SearchBot(Bot):
    """Plays what a search finds. Options are parts of its `Limit`, and the search's keywords."""

    algorithm: ClassVar[str]
    limits: ClassVar[tuple[str, ...]]
    default_limit: ClassVar[Limit]
    """Used when neither an option nor a clock limits a move."""

    def __init__(self, **options: Any) -> None:
        keywords = inspect.signature(getattr(search, self.algorithm)).parameters
        accepted = [*self.limits, *(name for name in keywords if name not in _SET_BY_TURN)]
        for key in options:
            if key not in accepted:
                raise ValueError(
                    f"{self.algorithm} has no option {key!r}: {suggest(key, accepted)}"
                )
        limit = Limit(**{part: options.pop(part) for part in self.limits if part in options})
        self.limit = limit if limit.given() else None
        if isinstance(options.get("evaluator"), (str, os.PathLike)):
            options["evaluator"] = _load_evaluator(os.fspath(options["evaluator"]))
        self.name, self.options = self.algorithm, options
        self._ready_for: Model | None = None

    def search(self, game: Model, state: Any, limit: Limit | None, turn: Turn) -> SearchResult:
        """Run the search with this bot's options."""
        raise NotImplementedError

    def new_game(self, game: Model) -> None:
        if self._ready_for is not game:  # compiles, and refuses options that do not fit the game
            given = self.limit or self.default_limit
            brief = Limit(**{part: 1 for part in given.given() if part != "seconds"}, seconds=1e-3)
            self.search(game, game.start(), brief, Turn(make_rng(0)))
            self._ready_for = game

    def choose(self, game: Model, state: Any, turn: Turn) -> SearchResult:
        if turn.seconds is None:
            return self.search(game, state, self.limit or self.default_limit, turn)
        own = self.limit or Limit()
        seconds = min(turn.seconds, own.seconds or turn.seconds)
        return self.search(game, state, dataclasses.replace(own, seconds=seconds), turn)


class MctsBot(SearchBot):
    """Plays by `search.mcts`. With `reuse`, it keeps its tree from move to move of one game."""

    algorithm = "mcts"
    limits = ("seconds", "simulations", "depth")
    default_limit = Limit(simulations=10_000)

    def __init__(self, reuse: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._tree = search.Tree() if reuse else None

    def new_game(self, game: Model) -> None:
        super().new_game(game)
        self._tree = None if self._tree is None else search.Tree()

    def search(self, game: Model, state: Any, limit: Limit | None, turn: Turn) -> SearchResult:
        return search.mcts(
            game,
            state,
            limit,
            seed=turn.rng,
            progress=turn.progress,
            tree=self._tree,
            **self.options,
        )


class MinimaxBot(SearchBot):
    """Plays by `search.minimax`. Under a time limit, it keeps its table through one game."""

    algorithm = "minimax"
    limits = ("seconds", "depth", "nodes")
    default_limit = Limit(nodes=100_000)
    deterministic = True
    _table: TranspositionTable | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_table": None}  # a copy gets a table of its own

    def new_game(self, game: Model) -> None:
        super().new_game(game)
        if self._table is not None:
            self._table.clear()
        elif self.limit and self.limit.seconds:
            self.expect_time(self.limit.seconds)

    def expect_time(self, seconds: float) -> None:
        if self._table is None:  # room for a few moves: any more only costs cache misses
            wanted = min(max(_MEGABYTES_PER_SECOND * seconds, 1), 256)
            self._table = TranspositionTable(self.options.get("megabytes", wanted))

    def search(self, game: Model, state: Any, limit: Limit | None, turn: Turn) -> SearchResult:
        table = self._table if limit and limit.seconds else None
        return search.minimax(
            game, state, limit, history=turn.history, table=table, progress=turn.progress,
            **self.options,
        )  # fmt: skip


class UsersBot(Bot):
    """A user's function of (game, state), or an object with such a `choose` method."""

    def __init__(self, player: Any, options: dict[str, Any]) -> None:
        self.player, self.options = player, options
        self.name = getattr(player, "__name__", type(player).__name__)
        if not callable(self._function):
            raise TypeError(
                "a bot is a SPEC such as 'mcts:simulations=1000', a function of (game, state), or "
                f"an object with a method choose(game, state), not {player!r:.60}"
            )
        signature = inspect.signature(self._function)
        others = list(signature.parameters)[2:]
        self._wanted = [name for name in _OFFERED if name in others and name not in options]
        try:
            signature.bind("game", "state", **options, **dict.fromkeys(self._wanted))
        except TypeError as error:
            raise ValueError(
                f"{self.name} cannot be called as a bot ({error}): it must take (game, state), "
                f"and may take {', '.join(_OFFERED)}"
            ) from None

    @property
    def _function(self) -> Any:
        return getattr(self.player, "choose", self.player)

    def new_game(self, game: Model) -> None:
        if hasattr(self.player, "new_game"):
            self.player.new_game(game)

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        offered = {name: getattr(turn, name) for name in self._wanted}
        return self._function(game, state, **self.options, **offered)


_BUILT_IN: dict[str, Callable[..., Bot]] = {
    "mcts": MctsBot,
    "minimax": MinimaxBot,
    "random": RandomBot,
}


def bot(spec: Any, /, **options: Any) -> Bot:
    """A bot from a SPEC, or from the user's function, class or object. Keywords add options.

    >>> bot("mcts:simulations=1000")
    Bot('mcts:simulations=1000')
    """
    if not isinstance(spec, str):
        return _from_object(spec, options)
    kind, _, command = spec.partition(":")
    engine = plain_name(kind) == "uci"
    name, given = split_options(command) if engine else parse_spec(spec, _BUILT_IN)
    if engine:
        made: Bot = games.chess.UciBot(name, **given | options)
    elif plain_name(name) in _BUILT_IN:
        made = call_with(_BUILT_IN[plain_name(name)], name, given | options)
    elif is_import(name):
        made = _from_object(import_object(name), given | options)
    else:
        hint = suggest(plain_name(name), [*_BUILT_IN, "uci:PATH"])
        raise ValueError(f"there is no bot called {name!r}: {hint}")
    added = ",".join(f"{key}={_brief(value)}" for key, value in options.items())
    made.name = spec.strip() + (added and ("," if given else ":") + added)
    return made


def default_spec(game: Model) -> str:
    """A search of one second. Minimax needs an evaluator to be of use in that time, unlike MCTS."""
    informed = provides(game, "evaluate") or provides(game, "default_evaluator")
    fits = game.players <= 2 and supports(game, "outcomes")
    return "minimax:seconds=1" if informed and fits else "mcts:seconds=1"


def _from_object(player: Any, options: dict[str, Any]) -> Bot:
    if isinstance(player, type):
        player, options = call_with(player, player.__name__, options), {}
    if not isinstance(player, Bot):
        return UsersBot(player, options)
    if options:
        raise ValueError(f"{player.name} is already made, so it takes no options")
    return copy.copy(player)


def _load_evaluator(text: str) -> Any:
    """A saved evaluator, or the user's own by `file.py:name`."""
    if is_import(text) and not os.path.exists(text) and not text.lower().endswith(".npz"):
        return import_object(text)
    return search.load_evaluator(os.path.expanduser(text))


def _brief(value: Any) -> str:
    plain = isinstance(value, (str, int, float, os.PathLike, type(None)))
    return str(value) if plain else getattr(value, "__name__", type(value).__name__)
