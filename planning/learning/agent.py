"""What every learning agent offers: `train`, `act` and `observe`, questions, and `save`."""

import dataclasses
from dataclasses import KW_ONLY, InitVar, dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget, ProgressOption
from planning.compiler import identity
from planning.errors import IllegalActionError
from planning.files import StrPath
from planning.index import FULL
from planning.learning.learner import compiled_take, score
from planning.learning.parts import AGAIN, LAST, MOVE, START, Step
from planning.learning.run import Run
from planning.learning.surroundings import Surroundings
from planning.learning.table import Table
from planning.learning.training import HISTORY, train
from planning.learning.worlds import plain
from planning.limit import Limit
from planning.model import Model
from planning.parameters import real
from planning.randomness import Dice, Seed, make_rng
from planning.registry import suggest
from planning.rules import MAX_ACTIONS

DEFAULT_DISCOUNT = 0.99
"""For a problem that has no discount of its own."""

NOWHERE: Any = ...
"""Stands for no state. Unlike a fresh object, it survives copying an agent."""

_TRAINING_OPTIONS = ("max_episode_steps", "history", "progress")
_DIALS = {
    "alpha": lambda value: real("alpha, the step size,", value, 0, 1, above=True),
    "epsilon": lambda value: real("epsilon", value, 0, 1),
}


@dataclass(eq=False)
class Agent:
    """Base of the learners.

    `problem` is a model, a Gymnasium environment, a number of actions or a list of them. `discount`
    defaults to the model's, or else to 0.99. `alpha` and `epsilon` may be changed at any time.
    """

    problem: InitVar[Any]
    _: KW_ONLY
    discount: float | None = None
    seed: InitVar[Seed] = None

    name: ClassVar[str]
    """That of the function which makes such an agent and trains it."""

    def __post_init__(self, problem: Any, seed: Seed) -> None:
        if self.discount is None:
            self.discount = problem.discount if isinstance(problem, Model) else DEFAULT_DISCOUNT
        self.discount = real("discount", self.discount, 0, 1)
        own, worlds = make_rng(seed).integers(1 << 63, size=2).tolist()
        self._around = self._build(problem, Dice(own), self.discount)
        self._worlds = Dice(worlds)
        """Seeds each world, so that the learner's own draws do not depend on what it runs in."""
        if problem is not None:
            self._around.attach(problem)
        self._step = Step()
        self._at = self._key = NOWHERE
        """The state that the user's loop is in, and its identity."""
        self._answered = False
        self._calls: tuple[Any, Budget] | None = None
        self._learner = self._around.learner
        self._learner.fit(0)
        for name in _DIALS.keys() & vars(self).keys():
            setattr(self, name, getattr(self, name))

    def _build(self, problem: Any, dice: Dice, discount: float) -> Surroundings:
        """Check the settings, and make the learner. `problem` is None for an agent being loaded."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and "_learner" in vars(self):
            if name not in _DIALS or name not in vars(self):
                raise AttributeError(f"{name} cannot be set on a {type(self).__name__} once made")
            value = _DIALS[name](value)
            self._learner.turn(name, value)
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_calls": None}

    def settings(self) -> dict[str, Any]:
        """The keywords that the agent was made with, defaults included."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def steps(self) -> int:
        """Real steps so far."""
        return self._learner.steps

    @property
    def simulated_steps(self) -> int:
        """Planning updates so far."""
        planner = self._learner.planner
        return 0 if planner is None else int(planner.updates)

    def train(
        self,
        problem: Any,
        limit: Limit,
        *,
        max_episode_steps: int | None = None,
        history: int = HISTORY,
        progress: ProgressOption = False,
    ) -> Run:
        """Learn in a model or a Gymnasium environment, from the start of a new episode.

        `limit` takes `episodes`, `steps` and `seconds`. An episode is truncated after
        `max_episode_steps`. The result keeps the first `history` steps one by one.
        """
        self._at = self._key = NOWHERE
        return train(self, problem, limit, max_episode_steps, history, progress)

    def act(self, state: Any) -> Any:
        """The action to take, exploration included. Then tell `observe` what came of it."""
        coder = self._arrive(state)
        if self._answered:
            self._take(AGAIN)
        vars(self)["_answered"] = True  # here and below, `__setattr__` would cost a tenth
        world = self._around.bystander()
        if world.policy is not None:  # its draws must follow from what `save` writes
            world.rng.bit_generator.state = self._world_rng().bit_generator.state
        return world.decide(self._at, coder, self._step)

    def _world_rng(self) -> np.random.Generator:
        return make_rng(self._worlds.bits() % (1 << 64))

    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one transition, whoever chose the action.

        Nothing follows a `terminated` step. A `truncated` one ends the episode, but `next_state`
        keeps its value.
        """
        step, coder = self._step, self._arrive(state)
        step.reward = reward if type(reward) is float and reward - reward == 0 else _reward(reward)
        choice = self._choice(coder, state, action)
        vars(self)["_key"] = NOWHERE  # in case the next state is refused
        if not terminated:
            self._show(coder, next_state)
        step.choice = choice
        self._take(LAST if terminated else MOVE)
        if not (terminated or truncated):
            vars(self)["_key"] = identity(self._at)

    def _arrive(self, state: Any) -> Any:
        """Make `state` the current one. If it is not already, an episode begins."""
        coder, world = self._around.coder(), self._around.bystander()
        if self._key is NOWHERE or identity(world.own(state)) != self._key:
            self._key = NOWHERE
            self._learner.fit(0)  # in case Ctrl-C came while it was growing
            self._show(coder, state)
            self._take(START)
            self._key = identity(self._at)
        return coder

    def _show(self, coder: Any, state: Any) -> None:
        world = self._around.bystander()
        if not coder.has_room():
            coder.fit()
        vars(self)["_at"] = world.own(state)
        self._check_new(coder, self._at)
        coder.show(world, self._at, self._step)

    def _check_new(self, coder: Any, state: Any) -> None:
        """A table would give a malformed state a row of its own."""
        problem = self._around.problem
        strict = isinstance(problem, Model) and type(problem).validate is not Model.validate
        if strict and isinstance(self._learner.values, Table) and coder.index.find(state) == FULL:
            problem.validate(state)

    def _take(self, kind: int) -> None:
        if self._calls is None:
            budget = Budget(self.name, None, "steps")
            self._calls = compiled_take(self._learner, budget), budget
        self._step.kind, vars(self)["_answered"] = kind, False
        take, budget = self._calls
        while not take(self._step, budget):
            self._learner.fit(int(self._step.width))

    def _choice(self, coder: Any, state: Any, action: Any) -> int:
        """Which of the current state's actions this is."""
        step = self._step
        if self._learner.values.by_state or action is coder.action(step, step.choice):
            return step.choice
        legal = [coder.action(step, choice) for choice in range(step.width)]
        wanted = identity(plain(action))
        for choice, each in enumerate(legal):
            if identity(plain(each)) == wanted:
                return choice
        raise IllegalActionError(f"{action!r} is not legal in {state!r}: try {legal!r:.200}")

    def action_values(self, state: Any) -> list[tuple[Any, float]]:
        """Each action of a state with its learned value. Asking changes nothing."""
        world, coder, values = self._around.bystander(), self._around.coder(), self._learner.values
        state = world.own(state)
        self._check_new(coder, state)
        if isinstance(values, Table) and (place := coder.index.find(state)) != FULL:
            actions = coder.actions[coder.first[place] : coder.first[place + 1]]
            scores = values.scores(place + 1)
        elif isinstance(values, Table):
            listed: list[Any] = [None] * MAX_ACTIONS
            actions, scores = listed[: world.actions(state, listed, 0)], np.array([values.initial])
        else:
            step = Step()
            coder.show(world, state, step)
            step.number, step.width = int(step.number), int(step.width)
            score(values, step)
            actions, scores = coder.actions[: step.width], values.scratch[: values.widths[0]].copy()
            if self._key is not NOWHERE:  # the coder holds the actions of the state last shown
                coder.show(world, self._at, step)
        return list(zip(actions, np.broadcast_to(scores, len(actions)).tolist(), strict=True))

    def value(self, state: Any) -> float:
        """The value of a state's best action. A terminal state of a model is worth 0."""
        problem = self._around.problem
        self._check_new(self._around.coder(), state)
        if isinstance(problem, Model) and problem.terminal(state):
            return 0.0
        return max(value for _, value in self.action_values(state))

    def greedy(self, state: Any) -> Any:
        """The first of a state's best actions, with no exploration."""
        return max(self.action_values(state), key=lambda pair: pair[1])[0]

    @property
    def states(self) -> list[Any]:
        """The states in the table, in the order that they were met."""
        self._table()
        coder = self._around.coder()
        return list(coder.index.values[: coder.index.count])

    @property
    def values(self) -> NDArray[np.float64]:
        """The value of each of `states`."""
        table = self._table()
        best: NDArray[np.float64] = np.maximum.reduceat(
            table.weights[: table.rows()], table.first[: table.states].astype(np.intp)
        )
        return best[1:]

    def _table(self) -> Table:
        if not isinstance(self._learner.values, Table):
            raise ValueError("linear values have no list of states: ask for value(state)")
        return self._learner.values

    def save(self, path: StrPath) -> None:
        """Write an `.npz` archive, from which `planning.load_agent` continues exactly."""
        import_module("planning.learning.saving").save_agent(self, path)


def _reward(reward: Any) -> float:
    return real("reward", reward.item() if isinstance(reward, np.ndarray | np.generic) else reward)


def run_once(kind: type[Agent], problem: Any, limit: Limit, options: dict[str, Any]) -> Run:
    """Make an agent and train it, giving each of `options` to whichever of the two takes it."""
    settings = [field.name for field in dataclasses.fields(kind)]
    for name in options:
        if name not in (*settings, "seed", *_TRAINING_OPTIONS):
            raise TypeError(
                f"{kind.name} has no option {name!r}: "
                f"{suggest(name, [*settings, 'seed', *_TRAINING_OPTIONS])}"
            )
    training = {name: options.pop(name) for name in _TRAINING_OPTIONS if name in options}
    return kind(problem, **options).train(problem, limit, **training)
