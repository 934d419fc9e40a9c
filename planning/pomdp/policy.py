"""A POMDP policy as alpha vectors: at a belief, take the action of the vector worth most there."""

import copy
import numbers
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from planning.compiler import kernel
from planning.files import StrPath
from planning.mdp.labels import Labels
from planning.mdp.rows import Floats, as_floats
from planning.model import Model
from planning.pomdp.arrays import NONE, Longs
from planning.pomdp.dynamics import live_states
from planning.pomdp.lookup import Belief, as_beliefs, number_of
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import table_of
from planning.pomdp.vectors import Chooser, Group, Vectors

MAX_DENSE_CELLS = 1 << 29
"""The most numbers that `vectors` will spread a policy out to."""


class AlphaPolicy:
    """Vectors of values by state, each with an action. `model` gives them labels.

    >>> policy = AlphaPolicy([[1.0, 0.0], [0.0, 2.0]], actions=[0, 1])
    >>> policy.action([0.75, 0.25]), policy.value([0.75, 0.25])
    (0, 0.75)
    """

    model: POMDP | None
    horizon: int | None
    """If not None, there are vectors for each of this many steps."""
    packed: Vectors

    def __init__(self, vectors: ArrayLike, actions: Sequence[Any], model: Model | None = None):
        values = as_floats("vectors", vectors)
        if values.ndim != 2 or not values.size or len(values) != len(actions):
            raise ValueError(
                f"vectors must have a row for each of the {len(actions)} actions given, and a "
                f"column for each state, but it has shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("an alpha vector holds a value that is not finite")
        self.model, self.horizon = None if model is None else table_of(model), None
        count = values.shape[1]
        if self.model is not None and count != self.model.n_states:
            raise ValueError(
                f"the vectors span {count} states, but the model has {self.model.n_states}"
            )
        chosen = np.array([number_of(self._action_labels, action) for action in actions])
        self.packed = Vectors([Group(0, np.arange(count), values.T, chosen)], np.zeros(count))

    @classmethod
    def from_groups(
        cls, groups: Sequence[Group], floor: Floats, model: POMDP | None, horizon: int | None
    ) -> Self:
        """A policy from a solver's own vectors, unchecked."""
        policy = object.__new__(cls)
        policy.model, policy.horizon, policy.packed = model, horizon, Vectors(groups, floor)
        return policy

    @property
    def _action_labels(self) -> Labels:
        return Labels("action", 1 << 31) if self.model is None else self.model.action_labels

    def __len__(self) -> int:
        """How many vectors there are for the first step."""
        return len(self.actions)

    def __repr__(self) -> str:
        horizon = f", horizon={self.horizon}" if self.horizon else ""
        return f"AlphaPolicy({len(self)} vectors, {len(self.packed.floor)} states{horizon})"

    @property
    def vectors(self) -> Floats:
        """(vectors, states), for the first step."""
        floor = self.packed.floor
        if len(self) * len(floor) > MAX_DENSE_CELLS:
            raise ValueError(f"{self} is too large to spread out in full: save it as .npz")
        dense, at = np.tile(floor, (len(self), 1)), 0
        for group in self._groups(0):
            dense[at : at + len(group.actions), group.states] = group.values.T
            at += len(group.actions)
        return dense

    @property
    def actions(self) -> Longs:
        """The number of each vector's action."""
        return np.concatenate([group.actions for group in self._groups(0)])

    def _groups(self, step: int) -> list[Group]:
        return [group._replace(step=0) for group in self.packed.groups() if group.step == step]

    def at(self, step: int) -> Self:
        """The vectors for one step of the horizon, counted from 0, as a policy of their own."""
        return self.from_groups(
            self._groups(self._stage(step)), self.packed.floor, self.model, None
        )

    def _stage(self, step: int) -> int:
        if not isinstance(step, numbers.Integral) or not 0 <= step < (self.horizon or np.inf):
            allowed = f"from 0 to {self.horizon - 1}" if self.horizon else "from 0 on"
            raise ValueError(f"step must be a whole number {allowed}, not {step!r}")
        return int(step) if self.horizon else 0

    def best(self, belief: Belief, step: int = 0) -> tuple[Longs, Floats]:
        """The best vector's number in `packed` and its value, for a belief or each of a batch."""
        states = self.model.state_labels if self.model else Labels("state", len(self.packed.floor))
        beliefs = as_beliefs(states, belief, batch=True)
        rows = np.atleast_2d(beliefs)
        chosen, values = np.empty(len(rows), np.int64), np.empty(len(rows))
        _choose_all(Chooser(self.packed), rows, self._stage(step), chosen, values)
        return chosen.reshape(beliefs.shape[:-1]), values.reshape(beliefs.shape[:-1])

    def value(self, belief: Belief, step: int = 0) -> Any:
        """The best vector's value at a belief, or an array of them for a row of beliefs each."""
        values = self.best(belief, step)[1]
        return values if values.ndim else float(values)

    def action(self, belief: Belief, step: int = 0) -> Any:
        """The action to take at a belief, by its label, or a list of them for a batch."""
        chosen = self.best(belief, step)[0]
        taken = np.where(chosen == NONE, 0, self.packed.action[chosen])
        labels = self._action_labels
        return [labels[number] for number in taken] if taken.ndim else labels[taken]

    __call__ = action

    def table(self, model: Model | None = None) -> POMDP:
        """The table of `model`, if this policy fits it, or else the policy's own."""
        table = self.model if model is None else table_of(model)
        if table is None:
            raise ValueError("this policy has no model: give one when reading or making it")
        if table.n_states != len(self.packed.floor) or self.packed.action.max() >= table.n_actions:
            raise ValueError(f"{self} was not made for {table}")
        if self.model is not None and table is not self.model:
            for name in ("state_labels", "action_labels"):
                ours, theirs = getattr(self.model, name), getattr(table, name)
                if ours.given is not None and theirs.given is not None:
                    for number in range(0, len(ours), 1 + len(ours) // 100):
                        if ours[number] not in theirs or theirs.index(ours[number]) != number:
                            raise ValueError(
                                f"this policy was made for another model, with "
                                f"{ours.describe(number)} as number {number}"
                            )
        return table

    def for_model(self, model: Model) -> Self:
        """The same vectors with the labels of a model that they fit."""
        policy = copy.copy(self)
        policy.model = self.table(model)
        return policy

    def simulate(self, model: Model | None = None, limit: Any = None, **keywords: Any) -> Any:
        """The policy's mean return and its interval. See `planning.simulate`."""
        simulate = import_module("planning.pomdp.simulation").simulate_vectors
        return simulate(self, self.table(model), limit, **keywords)

    def to_networkx(self, belief: Belief | None = None) -> Any:
        """The policy graph from a belief, by default the start. See `policy_graph`."""
        return import_module("planning.pomdp.policy_graph").policy_graph(self, belief)

    def save(self, path: StrPath) -> None:
        """Write pomdp-solve's `.alpha`, SARSOP's `.policy`, or else an `.npz` archive."""
        extension = Path(path).suffix.lower()
        if extension in (".alpha", ".policy"):
            import_module("planning.pomdp.policy_files").write_policy(self, path)
        else:
            import_module("planning.pomdp.archive").save_policy(self, path)


def floor_of(table: POMDP, least: float) -> Floats:
    """A vector that any plan is worth at least."""
    return np.where(live_states(table), least, 0.0)


@kernel
def _choose_all(chooser: Chooser, rows: Floats, step: int, chosen: Longs, values: Floats) -> None:
    for row in range(len(rows)):
        chosen[row] = chooser.choose(rows[row], step)
        values[row] = chooser.value
