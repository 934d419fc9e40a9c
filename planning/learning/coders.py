"""Puts a world's states and actions into the numbers that a learner takes.

The same source runs compiled, on packed stores, and in the interpreter, on lists.
"""

from typing import Any

import numpy as np

from planning.compiler import Packed, Struct, fold, options
from planning.errors import ModelError
from planning.index import FULL, Index, PackedIndex, new_index
from planning.learning.parts import Step, longer
from planning.learning.tiles import Linear
from planning.learning.traces import Feature
from planning.learning.vectors import Vectors
from planning.learning.worlds import same
from planning.rules import MAX_ACTIONS, Store, grown, values_in

_FIRST_CAPACITY = 255


def _store(like: Store, size: int) -> Store:
    return like.like(size) if isinstance(like, Packed) else [None] * size


def _extend(index: Index, values: list[Any]) -> None:
    """Add distinct new values from Python, to an index that has room for them."""
    if not isinstance(index, PackedIndex):
        for value in values:
            index.add(value)
    elif values:  # only compiled code hashes as compiled code does, so let `grow` do it
        for at, value in enumerate(values, index.count):
            index.values[at] = value
        index.count += len(values)
        index.grow(index.capacity())


class StateNumbers(Struct):
    """Numbers states as they are met, and keeps the actions of each."""

    python_only = ("catch_up", "fit", "listed", "reserve")

    def __init__(self, state: Store, action: Store) -> None:
        self.index = new_index(state, _FIRST_CAPACITY)
        self.actions = _store(action, MAX_ACTIONS + 4 * _FIRST_CAPACITY)
        self.first = np.zeros(_FIRST_CAPACITY + 1, np.int64)
        """The state at place i of `index` has the actions from `first[i]` up to `first[i + 1]`."""
        self.checked = np.zeros(_FIRST_CAPACITY + 1, np.int32)
        self.world = 0
        """Counts the worlds that the learner has been in. `checked` holds each state's last."""

    def has_room(self) -> bool:
        count = self.index.count
        return count < len(self.first) - 1 and self.first[count] + MAX_ACTIONS <= len(self.actions)

    def fit(self) -> None:
        self.reserve(self.index.count, int(self.first[self.index.count]))

    def reserve(self, states: int, actions: int) -> None:
        """Make room for more than so many states, and their actions."""
        if states >= len(self.first) - 1:
            self.index.grow(2 * states + 1)
            self.checked = longer(self.checked, 2 * states + 2)
            self.first = longer(self.first, 2 * states + 2)
        if actions + MAX_ACTIONS > len(self.actions):
            self.actions = grown(self.actions, 2 * actions + MAX_ACTIONS)

    def catch_up(self, states: list[Any], actions: list[Any], first: Any) -> None:
        """Add states that were met elsewhere. `first` covers the earlier states too."""
        count = self.index.count
        total = count + len(states)
        self.reserve(total, int(first[total]))
        self.first[: total + 1] = first[: total + 1]
        for at, action in enumerate(actions, int(first[count])):
            self.actions[at] = action
        _extend(self.index, states)

    def listed(self, since: int = 0) -> tuple[list[Any], list[Any], Any]:
        """The arguments of `catch_up`, for a coder that has the first `since` states."""
        count = self.index.count
        actions = values_in(self.actions, int(self.first[since]), int(self.first[count]))
        return values_in(self.index.values, since, count), actions, self.first[: count + 1]

    def show(self, world: Any, state: Any, step: Step) -> None:
        """Put a state that is not terminal into a step."""
        place = self.index.find(state)
        if place == FULL or self.checked[place] != self.world:
            place = self._meet(world, state, place)
        step.number, step.width = place + 1, self.first[place + 1] - self.first[place]

    @options(inline=False)
    def _meet(self, world: Any, state: Any, place: int) -> int:
        actions, spare = self.actions, int(self.first[self.index.count])
        end = world.actions(state, actions, spare)
        if place == FULL:
            self.first[self.index.count + 1] = end
            place = self.index.add(state)
        else:
            first = self.first[place]
            agree = end - spare == self.first[place + 1] - first
            for at in range(end - spare if agree else 0):
                agree &= same(actions, actions[first + at], actions[spare + at])
            if not agree:
                raise ModelError("a state's actions are not those that the agent has learned about")
        self.checked[place] = self.world
        return place

    def action(self, step: Step, choice: int) -> Any:
        """One of the actions of the state that was last shown."""
        return self.actions[self.first[step.number - 1] + choice]


class StateFeatures(Struct):
    """Shows states to linear values: as points for their tiles, or by the model's `features`."""

    python_only = ("fit",)

    def __init__(self, values: Linear, vectors: Vectors | None, action: Store, known: list[Any]):
        self.vectors = vectors
        self.point, self.legal = values.point, values.legal
        self.indices, self.amounts = values.indices, values.amounts
        self.feature_count = len(values.weights) // values.actions
        self.actions = _store(action, MAX_ACTIONS)
        self.known = None if values.by_state else new_index(action, len(known))
        if self.known is not None:
            _extend(self.known, known)

    def has_room(self) -> bool:
        return True

    def fit(self) -> None:
        pass

    def show(self, world: Any, state: Any, step: Step) -> None:
        step.width = world.actions(state, self.actions, 0)
        if self.known is not None:
            for choice in range(step.width):
                number = self.known.find(self.actions[choice])
                if number == FULL or choice >= self.legal.shape[1]:
                    raise ModelError(
                        "a state has an action that the start state lacks: "
                        "list every action with actions="
                    )
                self.legal[0, choice] = number
        if self.vectors is not None:
            self.vectors.read(state, self.point)
        else:
            step.number = fold(_put, world.rules.model.features(state), (self, 0))[1]

    def action(self, step: Step, choice: int) -> Any:
        return self.actions[choice]


@options(inline=True)
def _put(cursor: tuple[StateFeatures, int], feature: Feature) -> tuple[StateFeatures, int]:
    coder, at = cursor
    if not (0 <= feature[0] < coder.feature_count and abs(feature[1]) < np.inf):
        raise ModelError("features() gave an index outside feature_count, or NaN or infinity")
    if at >= coder.indices.shape[1]:
        raise ModelError("features() gave more than twice feature_count items")
    coder.indices[0, at], coder.amounts[0, at] = feature[0], feature[1]
    return coder, at + 1
