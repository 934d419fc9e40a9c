"""Model-predictive control by the cross-entropy method.

Each iteration draws sequences of actions, plays them in the model, and moves the distribution that
they came from towards the best of them (de Boer, Kroese, Mannor and Rubinstein, 2005). It has a
weight for each listed action at each time, or a normal distribution for continuous actions.
"""

import math
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import Struct, kernel, provides
from planning.errors import ModelError
from planning.index import FULL, new_index
from planning.learning.parts import Array
from planning.learning.vectors import flatten, is_continuous, state_store, vectors_for
from planning.learning.worlds import check_single
from planning.limit import Limit, Stop
from planning.model import Model, is_deterministic
from planning.parameters import box, real, whole
from planning.randomness import Seed, make_rng
from planning.result import Result
from planning.rules import MAX_ACTIONS, Rules, Store, values_in

ITERATIONS = 4
"""The default limit."""

_MAX_DRAWS = 1 << 26
_MAX_WEIGHED = 1 << 12
_PROBES = 1000
_CHANCE_REPEATS = 16
_MEMORY = 0.2
"""How much of the last distribution an iteration keeps, so that no action dies out at once."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MPCResult(Result):
    """The best sequence of actions that was found."""

    action: Any
    """Its first."""
    actions: list[Any]
    """Up to the horizon, or to where the episode ended."""
    value: float
    """Its discounted return. Under chance, the mean of fresh playouts."""
    iterations: int
    simulations: int

    headline = ("action", "value", "iterations", "simulations")


def mpc(
    model: Model,
    state: Any = None,
    limit: Limit | None = None,
    *,
    progress: ProgressOption = False,
    **options: Any,
) -> MPCResult:
    """Plan once from `state`, which defaults to the start. `options` are those of `MPC`."""
    controller = MPC(model, limit, **options)
    return controller.plan(model.start() if state is None else state, progress)


@dataclass(eq=False)
class MPC:
    """A controller that plans afresh in each state, starting from what it found in the last.

    `limit`, for each plan, takes `iterations`, `simulations` and `seconds`. An iteration tries
    `samples` sequences of `horizon` actions and keeps the best share, `elite`. Each is played
    `repeats` times: by default once, or 16 times if the model has chance in it.
    """

    model: Model
    limit: Limit | None = None
    _: KW_ONLY
    horizon: int = 50
    samples: int = 100
    elite: float = 0.1
    repeats: int | None = None
    seed: InitVar[Seed] = None

    def __post_init__(self, seed: Seed) -> None:
        check_single(self.model, "mpc")
        self._rng = make_rng(seed)
        self._choices: _Weights | _Normal | None = None

    def act(self, state: Any) -> Any:
        """The first action of a new plan. `state` may be a Gymnasium observation."""
        return self.plan(state).action

    def reset(self) -> None:
        """Forget the last plan, as at the start of an episode."""
        self._choices = None

    def plan(self, state: Any, progress: ProgressOption = False) -> MPCResult:
        """The best plan from `state`."""
        return _plan(self.model, self, state, progress)


@falls_back
def _plan(model: Model, controller: MPC, state: Any, progress: ProgressOption) -> MPCResult:
    rules, rng = bind(model), controller._rng
    trial = _Trial(rules, state_store(rules, state), controller)
    if model.terminal(trial.root[0]):
        raise ValueError(f"there is nothing to plan: {model.format(trial.root[0])} is terminal")
    elites = max(1, round(real("elite", controller.elite, 0, 1, above=True) * controller.samples))
    choices = controller._choices = _next_choices(rules, trial, controller._choices)
    given = controller.limit is not None and controller.limit != Limit()
    limit = controller.limit if given else Limit(iterations=ITERATIONS)
    actions: list[Any] = []
    value, iterations = -math.inf, 0
    with Budget("mpc", limit, "simulations", ("iterations",), progress) as budget:
        while budget.stop is None and iterations < budget.allowed("iterations"):
            choices.draw(rng)
            tried = _try_all(rules, trial, choices, budget)
            if not np.isfinite(trial.returns[:tried]).all():
                raise ModelError("a reward is NaN or infinite")
            # Under chance an earlier best may have been lucky, so the newest whole batch stands.
            if trial.value > value or (not rules.deterministic and tried == len(trial.returns)):
                value, actions = trial.value, values_in(trial.line, 0, trial.length)
            choices.refit(np.argsort(-trial.returns[:tried], kind="stable")[:elites])
            iterations += 1
        return MPCResult(
            stop=budget.stop or Stop.ITERATIONS,
            seconds=budget.seconds,
            compiled=not rules.interpreted,
            action=actions[0],
            actions=actions,
            value=value,
            iterations=iterations,
            simulations=budget.done,
        )


class _Trial(Struct):
    def __init__(self, rules: Rules, root: Store, controller: MPC) -> None:
        self.root, self.rng = root, controller._rng
        self.horizon = whole("horizon", controller.horizon, 1, _MAX_DRAWS)
        self.returns = np.zeros(whole("samples", controller.samples, 2, _MAX_DRAWS // self.horizon))
        default = 1 if is_deterministic(rules.source) else _CHANCE_REPEATS
        repeats = default if controller.repeats is None else controller.repeats
        self.repeats = whole("repeats", repeats, 1, 1 << 12)
        self.discount = float(rules.source.discount)
        self.line, self.length = rules.new_store(rules.action, self.horizon), 0
        """The actions of the last playout."""
        self.value = 0.0


def _next_choices(rules: Rules, trial: _Trial, last: Any) -> Any:
    """The last distribution, one step on, if it still fits. Otherwise a fresh one."""
    shape = len(trial.returns), trial.horizon
    form = shape, getattr(rules.action, "format", None)
    if not provides(rules.source, "actions"):
        choices: Any = _Normal(rules, trial, last.mean if last and last._form == form else None)
    elif last and last._form == form:
        choices = last
        choices.move_on()
    else:
        choices = _Weights(rules, shape)
    choices._form = form
    return choices


class _Weights(Struct):
    """A weight for each action at each time. A sequence is a uniform number for each time."""

    python_only = ("draw", "move_on", "refit")

    def __init__(self, rules: Rules, shape: tuple[int, int]) -> None:
        capacity = max(min(_MAX_WEIGHED, _MAX_DRAWS // 64 // shape[1]), 2)
        self.known = new_index(rules.action, capacity)
        self.weights = np.ones((capacity + 1, shape[1]))
        """By action, then time. The last row is for actions past the capacity."""
        self.legal = rules.new_store(rules.action, MAX_ACTIONS)
        self.numbers = np.zeros(MAX_ACTIONS, np.int64)
        self.points = np.zeros(shape)
        self.picks = np.zeros(shape, np.int64)

    def draw(self, rng: np.random.Generator) -> None:
        rng.random(out=self.points)
        self.picks.fill(FULL)

    def pick(self, rules: Rules, state: Any, sample: int, time: int) -> Any:
        count, total, likeliest = rules.actions(state, self.legal, 0), 0.0, 0
        for at in range(count):
            self.numbers[at] = self.known.add(self.legal[at])
            total += self._weight(at, time)
            likeliest = at if self._weight(at, time) > self._weight(likeliest, time) else likeliest
        chosen, left = 0, self.points[sample, time] * total
        for at in range(count - 1):
            left -= self._weight(at, time)
            chosen += 1 if left >= 0 else 0
        chosen = chosen if sample else likeliest  # the first sequence is the distribution's mode
        self.picks[sample, time] = self.numbers[chosen]
        return self.legal[chosen]

    def _weight(self, at: int, time: int) -> float:
        return float(self.weights[self.numbers[at], time])

    def refit(self, elite: Array) -> None:
        count, horizon = self.known.count, self.picks.shape[1]
        cells = (self.picks[elite] + 1) * horizon + np.arange(horizon)
        votes = np.bincount(cells.ravel(), minlength=(count + 1) * horizon).reshape(-1, horizon)[1:]
        cast = votes.sum(axis=0)
        weights = self.weights[:count]
        target = np.where(cast > 0, votes * count / np.maximum(cast, 1), weights)
        weights += (1 - _MEMORY) * (target - weights)

    def move_on(self) -> None:
        weights = self.weights[: self.known.count]
        weights[:, :-1] = (weights[:, 1:] + 0.5) / 1.5  # loosened, as the state is a new one
        weights[:, -1] = 1.0


class _Normal(Struct):
    """A mean and a spread for each part of the action at each time, clipped to a box."""

    python_only = ("draw", "refit")

    def __init__(self, rules: Rules, trial: _Trial, last_mean: Array | None) -> None:
        model: Any = rules.source
        example = model.random_action(trial.root[0], trial.rng)
        if not is_continuous(example):
            raise ModelError(
                f"mpc needs actions(), or a random_action() that gives floats, not {example!r:.80}"
            )
        self.vectors = vectors_for(rules.action, example)
        size = len(flatten(example))
        if provides(model, "action_bounds"):
            self._low, self._high = box(*model.action_bounds)
            if len(self._low) != size:
                raise ModelError(f"action_bounds must have {size} numbers at each corner")
        else:
            probes = np.zeros((_PROBES, size))
            _probe(rules, trial, self.vectors, probes)
            self._low, self._high = probes.min(axis=0), probes.max(axis=0)
        self.mean = np.tile((self._low + self._high) / 2, (trial.horizon, 1))
        if last_mean is not None:
            self.mean[:-1] = last_mean[1:]
        self._spread = np.tile((self._high - self._low) / 2, (trial.horizon, 1))
        self.points = np.zeros((len(trial.returns), trial.horizon, size))

    def draw(self, rng: np.random.Generator) -> None:
        noise = rng.standard_normal(self.points.shape)
        noise[0] = 0.0
        np.clip(self.mean + self._spread * noise, self._low, self._high, out=self.points)

    def pick(self, rules: Rules, state: Any, sample: int, time: int) -> Any:
        return self.vectors.make(self.points[sample, time])

    def refit(self, elite: Array) -> None:
        self.mean += (1 - _MEMORY) * (self.points[elite].mean(axis=0) - self.mean)
        self._spread += (1 - _MEMORY) * (self.points[elite].std(axis=0) - self._spread)


@kernel
def _probe(rules: Rules, trial: _Trial, vectors: Any, probes: Array) -> None:
    for row in range(len(probes)):
        vectors.read(rules.random_action(trial.root[0], trial.line, trial.rng), probes[row])


@kernel
def _try_all(rules: Rules, trial: _Trial, choices: Any, budget: Budget) -> int:
    """Score sequences until the budget ends, and give how many. The best is then played again."""
    best = tried = 0
    while tried < len(trial.returns):
        trial.returns[tried] = _score(rules, trial, choices, tried)
        best = tried if trial.returns[tried] > trial.returns[best] else best
        tried += 1
        if budget.spend(1):
            break
    trial.value = _score(rules, trial, choices, best)
    return tried


def _score(rules: Rules, trial: _Trial, choices: Any, sample: int) -> float:
    total = 0.0
    for _ in range(trial.repeats):
        state, weight, time, ended = trial.root[0], 1.0, 0, False
        while time < trial.horizon and not ended:
            trial.line[time] = action = choices.pick(rules, state, sample, time)
            state, reward = rules.sample(state, action, trial.rng)
            total += weight * rules.reward_to(0, 0, reward)
            weight, time, ended = weight * trial.discount, time + 1, rules.terminal(state)
        if provides(rules.model, "evaluate") and not ended:
            total += weight * rules.model.evaluate(state)
        trial.length = time
    return total / trial.repeats
