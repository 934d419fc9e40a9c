"""Ties a learner to its problem: makes the world to act in, and the coder that goes with it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from planning.binding import bind
from planning.choosers import choosers
from planning.compiler import NeedsInterpreter, entry_point, kernel, provides
from planning.errors import ModelError
from planning.learning.coders import StateFeatures, StateNumbers
from planning.learning.learner import Learner
from planning.learning.parts import END, Step
from planning.learning.table import Table
from planning.learning.tiles import Linear
from planning.learning.vectors import flatten, vectors_for
from planning.learning.worlds import (
    FixedActions,
    LiveWorld,
    ModelWorld,
    World,
    check_countable,
    check_single,
    is_env,
    listed_actions,
)
from planning.model import Model, require
from planning.randomness import make_rng
from planning.rules import Rules, Store

Coder = StateNumbers | StateFeatures

_PLAIN: Store = [None]


class Surroundings:
    """A learner's problem, and its own names for that problem's states and actions.

    Names are kept in lists for Python and in packed stores for kernels. Whichever is about to be
    used first catches up with the other.
    """

    def __init__(self, name: str, learner: Learner, policy: Any, actions: list[Any]) -> None:
        self.name, self.learner, self.policy, self.actions = name, learner, policy, actions
        self.values: Table | Linear = learner.values
        self.problem: Any = None
        self._plain: Coder | None = None
        self._packed: Any = None
        self._layouts: object = None
        self._world: World | None = None
        self._problems = 0

    def attach(self, problem: Any) -> None:
        """Take on a problem, once it is known to suit the values."""
        if problem is self.problem:
            return
        if isinstance(problem, Model):
            check_single(problem, self.name)
            require(problem, "actions", self.name)
        else:
            listed_actions(problem)
        if isinstance(self.values, Table):
            check_countable(problem, self.name)
        else:
            self._check_features(problem, self.values)
        self.problem, self._world = problem, None
        self._problems += 1

    def _check_features(self, problem: Any, values: Linear) -> None:
        if values.tilings is None:
            count = getattr(problem, "feature_count", None)
            if not provides(problem, "features") or count != len(values.weights) // values.actions:
                raise ModelError("the agent needs the model whose features() it has weights for")
            return
        if is_env(problem):
            space = problem.observation_space
            if space.shape is None and not isinstance(space, Sequence):
                raise ValueError(f"the observation space {space} is not supported by tile coding")
            size = len(space) if space.shape is None else int(np.prod(space.shape))
        elif isinstance(problem, Model):
            size = len(flatten(problem.start()))
        else:
            return
        if size != len(values.point):
            raise ValueError(f"the tiles have {len(values.point)} dimensions, but a state {size}")

    def bystander(self) -> World:
        """The world for a loop that the user runs. It is never stepped."""
        if self._world is None:
            if self.problem is None:
                raise ValueError(
                    "this agent takes its actions from a model, which is not saved with it: "
                    "load it with planning.load_agent(path, model)"
                )
            if isinstance(self.problem, Model):
                self._world = self._model_world(bind(self.problem, interpreted=True), make_rng(0))
            else:
                self._world = FixedActions(self.problem, make_rng(0), self.policy)
        return self._world

    def world(self, problem: Any, rng: np.random.Generator) -> World:
        """A model or an environment to train in."""
        if isinstance(problem, Model):
            return self._model_world(bind(problem), rng)
        return LiveWorld(problem, rng, self.policy)

    def _model_world(self, rules: Rules, rng: np.random.Generator) -> World:
        if self.policy is None:
            return ModelWorld(rules, rng, None)
        *faster, surest = choosers(rules, self.policy)
        for way in faster:
            # Compiled apart from the loop, so that a fault in it is not laid on the model.
            with suppress(NeedsInterpreter):
                world = ModelWorld(rules, rng, way(rng))
                entry_point(_try_policy, world)
                return world
        return ModelWorld(rules, rng, surest(rng))

    def coder(self, world: World | None = None) -> Any:
        """The coder for a world. Without one, the coder for Python."""
        rules = None if world is None or world.interpreted else world.rules
        if rules is None:
            self._plain = self._plain or self._new_coder(_PLAIN, _PLAIN)
            return self._caught_up(self._plain, self._packed)
        layouts = rules.state.format, rules.action.format
        if isinstance(self.values, Linear) or self._packed is None or layouts != self._layouts:
            if self._packed is not None:
                self.coder()  # so that nothing is lost with the old one
            self._packed, self._layouts = self._new_coder(rules.state, rules.action), layouts
        try:
            return self._caught_up(self._packed, self._plain)
        except ValueError as error:
            raise ValueError(f"the agent has learned about another problem: {error}") from None

    def _new_coder(self, state: Store, action: Store) -> Coder:
        if isinstance(self.values, Table):
            return StateNumbers(state, action)
        vectors = None if self.values.tilings is None else vectors_for(state)
        return StateFeatures(self.values, vectors, action, self.actions)

    def _caught_up(self, coder: Any, other: Any) -> Any:
        if isinstance(coder, StateNumbers):
            if other is not None and other.index.count > coder.index.count:
                coder.catch_up(*other.listed(coder.index.count))
            coder.world = self._problems
            table = self.learner.values
            while table.states <= coder.index.count:  # Ctrl-C came between naming and learning
                width = int(coder.first[table.states] - coder.first[table.states - 1])
                self.learner.fit(width)
                table.enter(Step(number=table.states, width=width), END)
        return coder


@kernel
def _try_policy(world: ModelWorld) -> None:
    world.policy.choose(world.rules, world.state[0], 0, world.scratch, world.rng)
