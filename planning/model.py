"""The one interface that every planner takes: MDPs, POMDPs and games."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from planning.compiler import derived, fold, identity, provides
from planning.compiler.primitives import present
from planning.display import Picture
from planning.errors import IllegalActionError, MissingMethodError, ModelError
from planning.randomness import Seed, make_rng, uniform

PROBABILITY_TOLERANCE = 1e-5
"""How far a distribution's sum may miss 1. Within this it is rescaled; beyond it, refused."""

_RULES = ("actions", "terminal", "player", "step", "outcomes")
_SHORTCUTS = (
    "key", "random_action", "rollout", "value_range", "outlook", "plies_left", "search_actions",
    "noisy_actions", "feature_deltas", "default_evaluator", "rollout_action", "remember",
    "afterstate", "results", "move_filter",
)  # fmt: skip
_SOURCES = {
    "start": ("start", "starts", "sample_start"),
    "starts": ("starts", "start"),
    "outcomes": ("outcomes", "step"),
    "sample": ("sample", "outcomes", "step"),
    "sample_observation": ("sample_observation", "observations"),
}


class Model:
    """A decision problem. Subclass it as a frozen dataclass and write plain methods.

    Write `start`, `actions`, `terminal` if it ends, and **one** of `step` (deterministic),
    `outcomes` (enumerated) or `sample` (sampled). The rest are derived. Add `player` for a game and
    `observations` for a POMDP. No method may change a state in place.

    A reward goes to the player who acts. With two players the other gets its negative; otherwise
    give a tuple with a reward for each player. `docs/models.md` lists the optional hooks.

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Countdown(Model):
    ...     def start(self): return 3
    ...     def terminal(self, left): return left == 0
    ...     def actions(self, left): yield from range(1, left + 1)
    ...     def step(self, left, taken): return left - taken, 1.0
    >>> list(Countdown().outcomes(3, 2))
    [(1.0, 1, 1.0)]
    """

    __slots__ = ("__binding__", "__dict__", "__weakref__")

    discount: float = 1.0
    players: int = 1
    """Defaults to 2 in a model that has `player`."""
    compilable: ClassVar[bool] = True
    """Set to False to run in the interpreter without trying to compile, and without a warning."""
    python_only: ClassVar[tuple[str, ...]] = (
        "adopt", "apply", "default_evaluator", "draw", "draw_svg", "format", "format_action",
        "format_chance", "legal_action", "network_presets", "parse", "parse_action", "show",
        "untrained_evaluator", "validate", "_repr_svg_",
    )  # fmt: skip
    """Methods that kernels never call, so that editing them recompiles nothing."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        own, parent = vars(cls), super(cls, cls)
        if provides(cls, "player") and not any(
            "players" in vars(base) for base in cls.__mro__ if base is not Model
        ):
            cls.players = 2
        # A variant must not inherit shortcuts that were only true of the rules it replaces.
        if any(name in own and provides(parent, name) for name in _RULES):
            for name in _SHORTCUTS:
                if name not in own and provides(cls, name):
                    setattr(cls, name, None)
        if "features" in own and provides(parent, "features"):
            for name in {
                "changed_features",
                "feature_deltas",
                "default_evaluator",
                "untrained_evaluator",
            } - own.keys():
                setattr(cls, name, None)
        if "sample" not in own and any(
            n in own and provides(parent, n) for n in ("outcomes", "step")
        ):
            cls.sample = Model.sample  # type: ignore[method-assign]
        if "start" in own and "starts" not in own:
            cls.starts = Model.starts  # type: ignore[method-assign]
        if ("start" in own or "starts" in own) and "sample_start" not in own:
            cls.sample_start = Model.sample_start  # type: ignore[method-assign]

    def __getstate__(self) -> object:
        return vars(self)  # without the binding, which belongs to this process

    @derived
    def start(self) -> Any:
        """The first state. With `starts`, the likeliest one."""
        require(self, "start", "starting")
        if provides(self, "starts"):
            return max(self.starts(), key=lambda start: start[0])[1]
        return self.sample_start(make_rng(0))

    @derived
    def starts(self) -> Iterable[tuple[float, Any]]:
        """Yield (probability, state) for each possible first state."""
        yield 1.0, self.start()

    @derived
    def sample_start(self, rng: np.random.Generator) -> Any:
        """Draw a first state."""
        if provides(self, "starts"):
            return _drawn(fold(_weigh, self.starts(), _undrawn(rng)))[1]
        return self.start()

    @derived
    def actions(self, state: Any) -> Iterable[Any]:
        """Yield the legal actions of a state that is not terminal. There is at least one."""
        raise _missing(self, "actions", "listing actions")

    @derived
    def terminal(self, state: Any) -> bool:
        """Whether the episode or game is over. A terminal state is worth nothing more."""
        return False

    @derived
    def player(self, state: Any) -> int:
        """Whose turn it is, from 0. Turns need not alternate."""
        return 0

    @derived
    def step(self, state: Any, action: Any) -> tuple[Any, Any]:
        """The (next state, reward) of a deterministic model."""
        raise _missing(self, "step", "a deterministic step")

    @derived
    def outcomes(self, state: Any, action: Any) -> Iterable[tuple[float, Any, Any]]:
        """Yield (probability, next state, reward) for each outcome. A state may come twice."""
        after, reward = self.step(state, action)
        yield 1.0, after, reward

    @derived
    def sample(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        """Draw a (next state, reward), taking all randomness from `rng`."""
        if provides(self, "outcomes"):
            _, after, reward = _drawn(fold(_weigh, self.outcomes(state, action), _undrawn(rng)))
            return after, reward
        return self.step(state, action)

    @derived
    def observations(self, action: Any, state: Any) -> Iterable[tuple[float, Any]]:
        """Yield (probability, observation) for what is seen on arriving in `state` by `action`."""
        raise _missing(self, "observations", "listing observations")

    @derived
    def sample_observation(self, action: Any, state: Any, rng: np.random.Generator) -> Any:
        """Draw an observation."""
        return _drawn(fold(_weigh, self.observations(action, state), _undrawn(rng)))[1]

    def adopt(self, state: Any) -> Any:
        """The state that a caller of a search means. None is the start."""
        return self.start() if state is None else state

    def validate(self, state: Any) -> None:
        """Raise ValueError if a state that a caller supplied is not one of this model's."""

    def parse(self, text: str) -> Any:
        """The state that `text` describes. By default, the actions from the start, spaced."""
        state = self.start()
        for word in text.replace(",", " ").split():
            state = self.apply(state, self.parse_action(state, word))
        return state

    def format(self, state: Any) -> str:
        """A state on one line."""
        return " ".join(str(state.tolist() if isinstance(state, np.ndarray) else state).split())

    def draw(self, state: Any) -> str:
        """A state as a person would like to see it."""
        return self.format(state)

    def show(self, state: Any = None) -> Picture:
        """A state, by default the start, as a notebook or a terminal displays it."""
        return Picture(self, self.adopt(state))

    def _repr_svg_(self) -> str | None:
        return self.show()._repr_svg_() if hasattr(self, "draw_svg") else None

    def format_action(self, state: Any, action: Any) -> str:
        """An action in the model's notation."""
        return str(getattr(action, "name", action))

    def parse_action(self, state: Any, text: str) -> Any:
        """The legal action whose notation is `text`."""
        legal = {self.format_action(state, action): action for action in self._legal(state, text)}
        text = text.strip()
        matches = [text] if text in legal else [n for n in legal if n.casefold() == text.casefold()]
        if len(matches) != 1:
            raise self._illegal(state, text)
        return legal[matches[0]]

    def apply(self, state: Any, action: Any, seed: Seed = None) -> Any:
        """The state after a legal action, given as itself or in notation. Chance is sampled."""
        self.validate(state)
        legal = self.legal_action(state, action)
        if is_deterministic(self):
            return self.step(state, legal)[0]
        return self.sample(state, legal, make_rng(seed))[0]

    def legal_action(self, state: Any, action: Any) -> Any:
        """The legal action that is `action`, or that it spells."""
        wanted = identity(action)
        for legal in self._legal(state, action):
            if identity(legal) == wanted:
                return legal
        if not isinstance(action, str):
            raise self._illegal(state, action)
        return self.parse_action(state, action)

    def _legal(self, state: Any, tried: object) -> Iterable[Any]:
        if self.terminal(state):
            raise IllegalActionError(f"cannot play {tried!r}: {self.format(state)} is already over")
        continuous = provides(self, "random_action") and not provides(self, "actions")
        return [tried] if continuous else self.actions(state)

    def _illegal(self, state: Any, tried: object) -> IllegalActionError:
        show = (lambda a: self.format_action(state, a)) if isinstance(tried, str) else repr
        legal = [show(action) for action, _ in zip(self.actions(state), range(31), strict=False)]
        listed = ", ".join(legal[:30]) + ", ..." * (len(legal) > 30)
        return IllegalActionError(f"{tried!r} is not legal in {self.format(state)}: try {listed}")


def is_deterministic(model: Model) -> bool:
    """Whether `step` is the whole of a model's dynamics."""
    return (
        provides(model, "step")
        and not provides(model, "outcomes")
        and not provides(model, "sample")
    )


def supports(model: Model, method: str) -> bool:
    """Whether a model has `method`, or another that it is derived from."""
    if method == "outcomes" and provides(model, "sample") and not provides(model, "outcomes"):
        return False  # `step` beside `sample` is a helper, not the dynamics
    return any(provides(model, name) for name in _SOURCES.get(method, (method,)))


def require(model: Model, method: str, purpose: str) -> None:
    """Raise at once if a model lacks a method that `purpose` needs."""
    if not isinstance(model, Model):
        hint = "; pass an instance of it" if isinstance(model, type) else ""
        raise TypeError(f"{purpose} takes a planning.Model, not {model!r:.80}{hint}")
    if not supports(model, method):
        raise _missing(model, method, purpose)


def _missing(model: Model, method: str, purpose: str) -> MissingMethodError:
    names = " or ".join(f"{name}()" for name in _SOURCES.get(method, (method,)))
    return MissingMethodError(
        f"{purpose} needs {names}, which {type(model).__name__} does not have"
    )


def _undrawn(rng: np.random.Generator) -> tuple[float, float, Any]:
    """A draw in progress: the point drawn, the probability passed so far, and the item chosen."""
    return uniform(rng), 0.0, None


def _weigh(draw: tuple[float, float, Any], item: Any) -> tuple[float, float, Any]:
    point, passed, chosen = draw
    if not item[0] >= 0:
        raise ModelError("a probability is negative or NaN; planning.check_model finds where")
    if passed <= point and item[0] > 0:
        chosen = item
    return point, passed + item[0], chosen


def _drawn(draw: tuple[float, float, Any]) -> Any:
    if not abs(draw[1] - 1.0) <= PROBABILITY_TOLERANCE:
        raise ModelError("probabilities do not sum to 1; planning.check_model finds where")
    return present(draw[2])
