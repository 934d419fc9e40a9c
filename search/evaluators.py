"""Heuristic values of positions, for the player to move, on the scale of the game's rewards."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Final, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.binding import bind, falls_back
from planning.compiler import NeedsInterpreter, Struct, fold, kernel, options, provides
from planning.compiler.snapshot import is_library
from planning.errors import InterpretedWarning, MissingMethodError, ModelError, warn
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.mdp.rows import as_floats
from planning.model import Model, is_deterministic, require
from planning.rules import Rules, Store

T = TypeVar("T")

KIND, VERSION = "linear evaluator", 1


class LearnedEvaluator:
    """Weights for one game, which can be trained and saved."""

    game: str
    """The game that the weights are for, or nothing if they may be used for any that they fit."""

    def value(self, game: Model, state: Any) -> float:
        """The value of a state, for the player to move."""
        return evaluate(game, state, self)

    def compile(self, game: Model) -> "Compiled":
        """The evaluator for one thread's kernels, sharing its weights. It must fit the game."""
        raise NotImplementedError

    def check_game(self, game: Model) -> None:
        """Refuse a game that the weights were not made for."""
        if self.game and self.game != describe(game):
            raise ValueError(f"these weights are for {self.game}, not {describe(game)}")


class LinearEvaluator(LearnedEvaluator):
    """Weights times a game's sparse `features`.

    With `squash` the sum goes through tanh and is stretched over the game's `value_range`, so that
    no heuristic value rivals a real win. `game` records which game the weights are for.

    >>> LinearEvaluator([1.0, 3.0, 3.0, 5.0, 9.0])
    LinearEvaluator(5 weights)
    """

    def __init__(self, weights: ArrayLike, *, squash: bool = True, game: Model | str = "") -> None:
        self.weights: NDArray[np.float32] = np.array(as_floats("weights", weights), np.float32)
        if self.weights.ndim != 1 or not np.isfinite(self.weights).all():
            raise ValueError("an evaluator's weights must be a flat list of finite numbers")
        self.squash = bool(squash)
        self.game = game if isinstance(game, str) else describe(game)

    @classmethod
    def zeros(cls, game: Model) -> Self:
        """An untrained evaluator, which squashes if the game has a `value_range`."""
        squash = squash_range(game) == value_range(game)
        return cls(np.zeros(feature_count(game)), squash=squash, game=game)

    def __repr__(self) -> str:
        return f"LinearEvaluator({len(self.weights)} weights{self.game and ' for '}{self.game})"

    def compile(self, game: Model) -> "Linear":
        self.check_game(game)
        weights = np.ascontiguousarray(self.weights, np.float32).view()
        if weights.shape != (feature_count(game),):
            raise ValueError(
                f"{describe(game)} has {feature_count(game)} features, not {weights.size}"
            )
        weights.flags.writeable = False  # one type for shared and private weights: one compilation
        low, high = squash_range(game)
        incremental = provides(game, "feature_deltas") and is_deterministic(game)
        trusted = is_library(type(game))
        return Linear(
            weights, self.squash, incremental, trusted, (low + high) / 2, (high - low) / 2
        )

    def save(self, path: StrPath) -> None:
        """Write an `.npz` file."""
        # Compression is slow, and gains little except where most features were never seen.
        sparse = 2 * np.count_nonzero(self.weights) < len(self.weights)
        arrays = {"weights": self.weights}
        save_archive(path, KIND, VERSION, self.settings(), arrays, compress=bool(sparse))

    def settings(self) -> dict[str, Any]:
        """All but the weights."""
        return {"squash": self.squash, "game": self.game}

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote, or the weights in a training checkpoint."""
        return cls._from_archive(path, *load_archive(path, {KIND: VERSION}))

    @classmethod
    def _from_archive(
        cls, path: StrPath, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> Self:
        with refusing_damage(path):
            return cls(arrays["weights"], squash=meta["squash"], game=str(meta["game"]))


Evaluator = LearnedEvaluator | Callable[[Any], float]
"""Or a plain function of the state, which is compiled along with the search."""


def describe(game: Model) -> str:
    """A game's name with its simple parameters."""
    fields: Any = dataclasses.fields(game) if dataclasses.is_dataclass(game) else ()
    values = [(field.name, getattr(game, field.name)) for field in fields]
    shown = [f"{name}={value!r}" for name, value in values if isinstance(value, int | float | str)]
    return f"{type(game).__name__}({', '.join(shown)})"


def feature_count(game: Model) -> int:
    """How many weights a game's linear evaluator has."""
    require(game, "features", "a linear evaluator")
    if not provides(game, "feature_count"):
        raise MissingMethodError(f"{type(game).__name__} has features() but no feature_count")
    return int(game.feature_count)  # type: ignore[attr-defined]


def value_range(game: Model) -> tuple[float, float]:
    """The least and greatest total reward that any play can bring, from any state."""
    low, high = getattr(game, "value_range", None) or (-math.inf, math.inf)
    if not low < high:
        raise ModelError(f"value_range must be (low, high) with low below high, not {low, high}")
    return float(low), float(high)


def squash_range(game: Model) -> tuple[float, float]:
    """What a squashed evaluator's values lie between."""
    low, high = value_range(game)
    return (low, high) if math.isfinite(high - low) else (-1.0, 1.0)


@dataclass
class Linear(Struct):
    """A `LinearEvaluator` as kernels take it."""

    weights: NDArray[np.float32]
    squash: Final[bool]
    incremental: Final[bool]
    """Whether a search can carry the weighted sum from move to move."""
    trusted: Final[bool]
    """Whether the game is built in, so that its indices need no checking."""
    middle: float
    radius: float

    def value(self, rules: Rules, state: Any) -> float:
        return self.from_sum(self.sum(rules, state))

    def sum(self, rules: Rules, state: Any) -> float:
        _, one, other = fold(_add_term, rules.model.features(state), (self, 0.0, 0.0))
        return one + other

    def sum_after(self, rules: Rules, total: float, state: Any, action: Any) -> float:
        """The sum after an action, still from the side of the player who took it."""
        _, one, other = fold(
            _add_term, rules.model.feature_deltas(state, action), (self, total, 0.0)
        )
        return one + other

    def from_sum(self, total: float) -> float:
        if self.squash:
            return self.middle + self.radius * (
                1.0 - 2.0 / (math.exp(min(2.0 * total, 700.0)) + 1.0)
            )
        return total

    def scale(self) -> float:
        """How much a value changes with its sum, at most."""
        return self.radius if self.squash else 1.0

    @options(inline=True)
    def checked(self, index: int) -> Any:
        if not self.trusted and not 0 <= index < len(self.weights):
            raise ModelError("features() gave an index outside 0 to feature_count - 1")
        return np.uint64(index)  # which spares the test for a negative index


@options(inline=True)
def _add_term(
    sums: tuple[Linear, float, float], feature: tuple[int, float]
) -> tuple[Linear, float, float]:
    """Terms go to two sums in turn, so that each addition need not wait for the last."""
    linear, one, other = sums
    return linear, other, one + float(linear.weights[linear.checked(feature[0])]) * feature[1]


@dataclass
class Heuristic(Struct):
    """A user's function, or else the game's `evaluate`, or else zero."""

    function: Callable[[Any], float] | None
    incremental: Final[bool] = False

    def value(self, rules: Rules, state: Any) -> float:
        if self.function is not None:
            return float(self.function(state))
        if provides(rules.model, "evaluate"):
            return float(rules.model.evaluate(state))
        return 0.0


Compiled = Any
"""A struct with `value(rules, state)` and `incremental`: `Linear`, `Heuristic` or a `Network`."""


def compile_evaluator(game: Model, evaluator: Evaluator | None) -> Compiled:
    """A struct with `value(rules, state)`. None stands for the game's own evaluator."""
    if evaluator is None and provides(game, "default_evaluator") and not provides(game, "evaluate"):
        evaluator = game.default_evaluator()  # type: ignore[attr-defined]
    if isinstance(evaluator, LearnedEvaluator):
        return evaluator.compile(game)
    if evaluator is None or isinstance(evaluator, FunctionType):
        return Heuristic(evaluator)
    if not callable(evaluator):
        raise TypeError(f"an evaluator is a function, or linear or neural, not {evaluator!r:.80}")
    return Heuristic(lambda state: evaluator(state))


def for_thread(evaluator: Compiled, number: int) -> Compiled:
    """A network has scratch space, so every thread but the first needs its own."""
    return evaluator._again() if number and hasattr(evaluator, "_again") else evaluator


@falls_back
def evaluate(game: Model, state: Any, evaluator: Evaluator | None = None) -> float:
    """A state's heuristic value for the player to move, by default the game's own."""
    state = game.adopt(state)
    return with_evaluator(
        game,
        evaluator,
        lambda rules, compiled: _evaluate(rules, compiled, rules.check_state(state)),
    )


def with_evaluator(
    game: Model, evaluator: Evaluator | None, run: Callable[[Rules, Compiled], T]
) -> T:
    """Call `run`, interpreted if the evaluator cannot be compiled. The game is not to blame."""
    rules, compiled = bind(game), compile_evaluator(game, evaluator)
    if not isinstance(compiled, Heuristic) or compiled.function is None or rules.interpreted:
        return run(rules, compiled)
    try:
        return run(rules, compiled)
    except NeedsInterpreter as reason:
        warn(f"with this evaluator, the search runs interpreted: {reason}", InterpretedWarning)
    return run(bind(game, interpreted=True), compiled)


@kernel
def _evaluate(rules: Rules, evaluator: Compiled, root: Store) -> float:
    return float(evaluator.value(rules, root[0]))
