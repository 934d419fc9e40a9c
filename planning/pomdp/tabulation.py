"""Turns a model with observations into a `POMDP` table."""

import weakref
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import ProgressOption
from planning.compiler import Struct, kernel
from planning.compiler.snapshot import Snapshot, is_library
from planning.errors import ModelError
from planning.index import FULL, Index, new_index
from planning.mdp.labels import Labels
from planning.mdp.rows import Floats
from planning.model import Model, require
from planning.pomdp.arrays import Longs
from planning.pomdp.table import POMDP, arrivals
from planning.rules import MAX_OUTCOMES, Rules, Store
from planning.tables.packed_labels import PackedLabels, labels_of, sorted_order
from planning.tables.reachable import tabulate

T = TypeVar("T")

MAX_OBSERVATIONS = 1_000_000
MAX_TRANSITIONS = 20_000_000
"""By default. Solving takes about 200 bytes for each."""


@falls_back
def tabulate_pomdp(model: Model, *, progress: ProgressOption = False, **limits: Any) -> POMDP:
    """The table of a model's reachable states, labelled with its own values.

    The keywords are those of `tabulate`.
    """
    if isinstance(model, POMDP):
        return model
    require(model, "observations", "tabulating a POMDP")
    rules = bind(model)
    if not limits.keys() & {"max_states", "max_transitions"} and not rules.interpreted:
        limits["max_transitions"] = MAX_TRANSITIONS
    try:
        table = tabulate(model, progress=progress, **limits)
        if table.n_states * table.n_actions > 4 * max(len(table.reward), MAX_TRANSITIONS):
            raise ModelError(f"{table} has too many actions that are seldom legal")
    except ModelError as error:
        size, endless, _ = str(error).partition(", so its state space may be endless")
        if not endless:
            raise
        raise ModelError(
            f"{size}: plan online with search.pomcp, or solve "
            "planning.tabulate_pomdp(model, max_transitions=...)"
        ) from None
    rows = np.flatnonzero(np.bincount(arrivals(table), minlength=1))
    states = _store_of(rules, rules.state, table.state_labels)
    actions = _store_of(rules, rules.action, table.action_labels)
    scratch = rules.new_outcomes(MAX_OUTCOMES, rules.observation)
    seen, room = new_index(rules.observation, 256), 2 * len(rows)
    while True:
        found = _Found(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
        _list_observations(rules, states, actions, rows, scratch, seen, found)
        if found.count > room:
            room = found.count
        elif seen.count < seen.capacity():
            break
        elif seen.count > MAX_OBSERVATIONS:
            raise ModelError(
                f"{type(model).__name__} has over {MAX_OBSERVATIONS:,} observations: plan online "
                "with search.pomcp"
            )
        else:
            seen.grow(8 * seen.capacity())
    from scipy.sparse import csr_array

    order = sorted_order(seen.values, seen.count)
    cells = found.row[: found.count], order.argsort()[found.observation[: found.count]]
    shape = table.n_actions * table.n_states, max(seen.count, 1)
    matrix = csr_array((found.probability[: found.count], cells), shape)
    labels = labels_of(seen.values, order) if seen.count else None
    return POMDP.from_mdp(table, matrix, labels and tuple(labels))


def filled(rules: Rules, like: Store, values: Sequence[Any]) -> Store:
    """A store of these values."""
    store = rules.new_store(like, len(values))
    for at, value in enumerate(values):
        store[at] = value
    return store


def _store_of(rules: Rules, like: Store, labels: Labels) -> Store:
    if isinstance(labels.given, PackedLabels) and not rules.interpreted:
        return labels.given.store
    return filled(rules, like, labels)


@dataclass
class _Found(Struct):
    row: Longs
    observation: Longs
    probability: Floats
    count: int = 0
    """How many entries there are, which may be more than fit."""


@kernel
def _list_observations(
    rules: Rules,
    states: Store,
    actions: Store,
    rows: Longs,
    scratch: Store,
    seen: Index,
    found: _Found,
) -> None:
    for row in rows:
        action, state = actions[row // len(states)], states[row % len(states)]
        for index in range(rules.observations(action, state, scratch, 0)):
            chance, observation = scratch[index]
            if chance == 0:
                continue
            number = seen.add(observation)
            if number == FULL:
                return
            if found.count < len(found.row):
                found.row[found.count], found.observation[found.count] = row, number
                found.probability[found.count] = chance
            found.count += 1


class PerModel(Generic[T]):
    """Remembers something made from a model, for as long as the model lives and is unchanged."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make
        self.fixed: dict[int, T] = {}
        """By `id`, for models that cannot change. A hot path may look here first."""
        self._watched: dict[int, tuple[Any, object, T]] = {}

    def __call__(self, model: Model) -> T:
        """What is made must not refer to the model, or neither would ever be freed."""
        key = id(model)
        if key in self.fixed:
            return self.fixed[key]
        if key in self._watched:
            binding, contents, made = self._watched[key]
            if binding.current(model) and contents == _unwatched(model):
                return made
        made = self._make(model)
        if is_library(type(model)) or isinstance(model, POMDP):
            self.fixed[key] = made
            weakref.finalize(model, self.fixed.pop, key, None)
        else:
            if key not in self._watched:
                weakref.finalize(model, self._watched.pop, key, None)
            self._watched[key] = model.__binding__, _unwatched(model), made  # type: ignore[attr-defined]
        return made


def _unwatched(model: Model) -> object:
    """What a binding need not watch: the contents of arrays, and code that is not compiled."""
    arrays = [part for part in vars(model).values() if isinstance(part, np.ndarray)]
    code = None if model.compilable else Snapshot.of(type(model)).digest
    return code, [zlib.crc32(array.tobytes()) for array in arrays]


_tables = PerModel(tabulate_pomdp)


def table_of(model: Model) -> POMDP:
    """A model's table, made once."""
    return model if isinstance(model, POMDP) else _tables(model)
