"""A model held as a sparse table of state-action rows."""

import copy as copying
import functools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.binding import check_settings
from planning.errors import IllegalActionError, ModelError
from planning.files import StrPath
from planning.mdp.episodes import constant, listed_states, start_arrays
from planning.mdp.labels import Labels
from planning.mdp.matrices import Pairs, parse_layout, stack, to_rows
from planning.mdp.rows import (
    MAX_ENTRIES,
    Floats,
    Ints,
    Rows,
    as_floats,
    as_indices,
    checked,
    every_state,
)
from planning.model import Model
from planning.parameters import whole
from planning.randomness import below, uniform

_NO_MOVERS = constant([], np.int8)


class MDP(Model):
    """A finite MDP, or a turn-based zero-sum game, over states 0..S-1 and actions 0..A-1.

    `P` is sparse or dense (S*A, S) with row `s * A + a`; dense (S, A, S) or (A, S, S), told apart
    by `layout` if need be; a list of one (S, S) matrix for each action; or one row for each pair in
    `s_indices` and `a_indices`. `R` is by state (S,), by pair (S, A), by row of `P`, or by
    transition and shaped like `P`. A reward of -inf, or False in `allowed` (S, A), bars an action.

    `states` and `actions` are labels. `terminal` lists the states that end an episode. `start` is a
    state, a mapping from states to probabilities, or S probabilities. `player` says who moves in
    each state, 0 or 1. The table cannot be changed. With `copy=False` it takes over the arrays of
    `P`, which the caller must then leave alone.

    >>> MDP([[0.0, 1.0], [0.0, 1.0]], [-1.0, 0.0], discount=0.9)
    MDP(2 states, 1 actions, 2 transitions, discount=0.9)
    """

    first_row: Ints
    """(S + 1,): state s has the rows from `first_row[s]` up to `first_row[s + 1]`, if any."""
    row_action: Ints
    """(rows,): each row's action. Those of one state differ, and come in any order."""
    first_entry: Ints
    """(rows + 1,): row r has the entries from `first_entry[r]` up to `first_entry[r + 1]`."""
    probability: Floats
    """(entries,): positive, and summing to 1 in each row."""
    reward: Floats
    """(rows,): the expected reward, to the player who acts."""
    transition_reward: Floats
    """(entries,), or empty if rewards depend on the row alone."""
    mover: NDArray[np.int8]
    """(S,): who moves, or empty if there is one player."""
    start_state: Ints
    start_probability: Floats
    """The states that may come first, and their positive probabilities."""
    start_cumulative: Floats
    longest_row: int
    """No row has more entries."""
    ascending: bool
    """If true, the successors in each row rise strictly."""
    n_states: int
    n_actions: int
    state_labels: Labels
    action_labels: Labels
    costs: bool
    """Whether the source spoke in costs. `reward` holds their negatives."""

    players = 1
    python_only = (
        *Model.python_only, "describe", "from_rows", "matrix", "nbytes", "replace", "row_state",
        "save", "start_distribution", "to_networkx", "to_pandas", "_fill", "_start_at",
    )  # fmt: skip

    def __init__(
        self,
        P: Any,
        R: Any,
        discount: float = 1.0,
        *,
        layout: str | None = None,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
        terminal: Iterable[Any] | None = None,
        start: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        player: ArrayLike | None = None,
        copy: bool = True,
    ) -> None:
        transitions = stack("P", P, parse_layout(layout))
        pairs = Pairs(transitions.matrix.shape, s_indices, a_indices, actions)
        labels = Labels("state", pairs.states, states), Labels("action", pairs.actions, actions)
        for each in labels:
            each.check_distinct()
        ends = [] if terminal is None else listed_states(terminal, labels[0])
        rows, shared = to_rows(transitions, R, pairs, allowed, ends, labels[0])
        self._fill(rows, *labels, discount, player, costs=False, copy=copy and shared)
        self._start_at(start, labels[0])

    @classmethod
    def from_rows(
        cls,
        first_row: ArrayLike,
        row_action: ArrayLike,
        first_entry: ArrayLike,
        successor: ArrayLike,
        probability: ArrayLike,
        *,
        discount: float,
        reward: ArrayLike | None = None,
        transition_reward: ArrayLike | None = None,
        n_actions: int | None = None,
        start: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        player: ArrayLike | None = None,
        costs: bool = False,
        copy: bool = True,
    ) -> Self:
        """A table from the arrays that it keeps, all of them checked.

        Give `reward` or `transition_reward`, already negated if `costs`. `start` is by state number
        here: one, a mapping to probabilities, or S probabilities. Labels may be lazy, and are taken
        to be distinct. With `copy=False` the table takes the arrays over.
        """

        def own(array: NDArray[Any]) -> NDArray[Any]:
            return array.copy() if copy or not array.flags.writeable else array

        row_action = own(as_indices("row_action", row_action))
        by_entry = as_floats("rewards", () if transition_reward is None else transition_reward)
        by_entry = by_entry if by_entry.size else np.empty(0)
        if reward is None and transition_reward is None:
            raise ModelError("give reward= or transition_reward=")
        rows = Rows(
            own(as_indices("first_row", first_row)),
            row_action,
            own(as_indices("first_entry", first_entry)),
            as_indices("successor", successor),
            as_floats("probability", probability),
            np.zeros(len(row_action)) if reward is None else own(as_floats("reward", reward)),
            own(by_entry),
        )
        if reward is None and by_entry.shape != rows.successor.shape:
            raise ModelError(f"transition_reward must have shape {rows.successor.shape}")
        if len(rows.first_row) < 2:
            raise ModelError("a table needs at least one state")
        if n_actions is None:
            n_actions = int(row_action.max(initial=0)) + 1 if actions is None else len(actions)
        count, n_actions = len(rows.first_row) - 1, whole("n_actions", n_actions, 0, MAX_ENTRIES)
        table = object.__new__(cls)
        labels = Labels("state", count, states), Labels("action", n_actions, actions)
        table._fill(rows, *labels, discount, player, costs, copy)
        table._start_at(start, Labels("state", count))
        return table

    def _fill(
        self,
        rows: Rows,
        states: Labels,
        actions: Labels,
        discount: float,
        player: ArrayLike | None,
        costs: bool,
        copy: bool,
    ) -> None:
        mover = _NO_MOVERS
        if player is not None and np.size(player):
            if np.shape(player) != (len(states),) or not np.isin(player, (0, 1)).all():
                raise ModelError(f"player must be 0 or 1 for each of the {len(states)} states")
            mover = constant(player, np.int8)
        vars(self).update(discount=discount, players=2 if len(mover) else 1)
        check_settings(self)
        arrays = dict(vars(checked(rows, states, actions, copy)))
        if arrays.pop("full"):
            del arrays["successor"]
        vars(self).update(
            arrays,
            discount=float(discount),
            mover=mover,
            n_states=len(states),
            n_actions=len(actions),
            state_labels=states,
            action_labels=actions,
            costs=bool(costs),
        )

    def _start_at(self, start: Any, names: Labels) -> None:
        vars(self).update(start_arrays(start, names))

    @functools.cached_property
    def successor(self) -> Ints:
        """(entries,): the next state. One may come twice in a row.

        A table that was dense, with no zeros, lists them only when they are first needed.
        """
        return every_state(self.n_states, len(self.reward))

    def replace(self, *, discount: float | None = None, start: Any = None) -> Self:
        """The same table, sharing its arrays, with another discount or start."""
        table = copying.copy(self)
        if discount is not None:
            vars(table)["discount"] = discount
            check_settings(table)
            vars(table)["discount"] = float(discount)
        if start is not None:
            table._start_at(start, self.state_labels)
        return table

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"an MDP cannot be changed: use replace() or make another ({name})")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states} states, {self.n_actions} actions, {len(self.probability)} "
            f"transitions, discount={self.discount}{', players=2' * (self.players == 2)})"
        )

    # The model interface. States and actions are numbers here; notation uses the labels.

    def start(self) -> int:
        return _number(self.start_state[np.argmax(self.start_probability)])

    def starts(self) -> Iterator[tuple[float, int]]:
        for index in range(len(self.start_state)):
            yield float(self.start_probability[index]), _number(self.start_state[index])

    def sample_start(self, rng: np.random.Generator) -> int:
        low, high = 0, len(self.start_state) - 1
        point = uniform(rng) if high else 0.0
        while low < high:
            middle = (low + high) // 2
            if self.start_cumulative[middle] > point:
                high = middle
            else:
                low = middle + 1
        return _number(self.start_state[low])

    def terminal(self, state: int) -> bool:
        """True if a state has no rows, or only rows that stay there for no reward."""
        first, last = self.first_row[state], self.first_row[state + 1]
        for entry in range(self.first_entry[first], self.first_entry[last]):
            if self.successor[entry] != state:
                return False
        for row in range(first, last):
            if self.reward[row] != 0:
                return False
        return True

    def player(self, state: int) -> int:
        return _number(self.mover[state]) if len(self.mover) else 0

    def actions(self, state: int) -> Iterator[int]:
        for row in range(self.first_row[state], self.first_row[state + 1]):
            yield _number(self.row_action[row])

    def random_action(self, state: int, rng: np.random.Generator) -> int:
        first = self.first_row[state]
        return _number(self.row_action[first + below(rng, self.first_row[state + 1] - first)])

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        row = self.row(state, action)
        for entry in range(self.first_entry[row], self.first_entry[row + 1]):
            after = _number(self.successor[entry])
            yield float(self.probability[entry]), after, self.entry_reward(row, entry)

    def sample(self, state: int, action: int, rng: np.random.Generator) -> tuple[int, float]:
        row = self.row(state, action)
        entry, last = _number(self.first_entry[row]), self.first_entry[row + 1] - 1
        if entry < last:
            point = uniform(rng) - self.probability[entry]
            while point >= 0 and entry < last:
                entry += 1
                point -= self.probability[entry]
        return _number(self.successor[entry]), self.entry_reward(row, entry)

    def row(self, state: int, action: int) -> int:
        """The row of a legal action."""
        first, last = _number(self.first_row[state]), _number(self.first_row[state + 1])
        if 0 <= action < last - first and self.row_action[first + action] == action:
            return first + action
        for row in range(first, last):
            if self.row_action[row] == action:
                return row
        raise IllegalActionError("that action is barred in that state")

    def entry_reward(self, row: int, entry: int) -> float:
        """The reward of one of a row's entries."""
        if len(self.transition_reward):
            return float(self.transition_reward[entry])
        return float(self.reward[row])

    def validate(self, state: Any) -> None:
        if not isinstance(state, numbers.Integral) or not 0 <= int(state) < self.n_states:
            raise ValueError(f"a state is a number from 0 to {self.n_states - 1}, not {state!r}")

    def format(self, state: int) -> str:
        return super().format(self.state_labels[state])

    def format_action(self, state: int, action: int) -> str:
        return super().format_action(state, self.action_labels[action])

    def parse(self, text: str) -> int:
        """The state whose label prints as `text`."""
        wanted = " ".join(text.split())
        if self.state_labels.given is None and wanted.isdecimal():
            return self.state_labels.index(int(wanted))
        for state in range(self.n_states if self.state_labels.given is not None else 0):
            if self.format(state) == wanted:
                return state
        if not wanted:
            return self.start()
        raise ValueError(f"{text!r} is not among the states: {self.state_labels!r}")

    # Views and exports.

    def describe(self, row: int) -> str:
        """Such as `state 'low', action 'wait'`, for a message."""
        state = int(np.searchsorted(self.first_row, row, side="right")) - 1
        action = self.action_labels.describe(self.row_action[row])
        return f"{self.state_labels.describe(state)}, {action}"

    def row_state(self) -> Ints:
        """Each row's state."""
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_row))

    def start_distribution(self) -> Floats:
        """The probability of starting in each state."""
        return np.bincount(self.start_state, self.start_probability, self.n_states).astype(float)

    def matrix(self) -> Any:
        """A copy of the transitions, as a SciPy CSR array of shape (rows, S)."""
        from scipy.sparse import csr_array

        parts = self.probability, self.successor, self.first_entry
        matrix = csr_array(parts, shape=(len(self.reward), self.n_states), copy=True)
        matrix.sum_duplicates()
        return matrix

    @property
    def nbytes(self) -> int:
        """The memory that the table's arrays take."""
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    def to_pandas(self) -> Any:
        """The transitions as a data frame, in the table's labels."""
        return import_module("planning.tables.export").model_to_pandas(self)

    def to_networkx(self) -> Any:
        """The transitions as a graph, in the table's labels."""
        return import_module("planning.tables.export").model_to_networkx(self)

    def save(self, path: StrPath) -> None:
        """Write an `.npz` archive that `planning.load` reads."""
        import_module("planning.tables.archive").save_model(self, path)


def _number(element: Any) -> int:
    """An array's element as a Python integer, or as a 64-bit one when compiled."""
    return int(element) + 0
