"""The maximum-likelihood model of some experience, as a table that every planner takes."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from planning.compiler import identity
from planning.errors import ModelError
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.learning.parts import END, Array, within
from planning.mdp import MDP, Labels
from planning.parameters import real
from planning.tables.label_codec import decode_labels, encode_labels
from planning.tables.transitions import END as END_LABEL
from planning.tables.transitions import TransitionList, labelled, table_of

if TYPE_CHECKING:
    from planning.learning.agent import Agent

KIND, VERSION = "learned_model", 1
MAX_UNSEEN = 1 << 27
"""The most state-action pairs among which the unseen ones are listed."""


class Counts(NamedTuple):
    """Distinct transitions, sorted by state and action, and what is known of the states."""

    state: Array
    action: Array
    successor: Array
    done: Array
    times: Array
    reward: Array
    """The mean."""
    starts: Array
    """By state, how many episodes began there."""
    terminal: Array
    """By state, whether there is nothing to try there."""
    legal: Array
    """Every pair as `state * actions + action`, or empty if each action is legal everywhere."""


class _Evidence:
    """Kept out of sight of kernels, which compile in whatever they can read of a model."""

    def __init__(self, counts: Counts, states: Labels, actions: Labels, unseen_value: Any) -> None:
        self.counts, self.states, self.actions = counts, states, actions
        self.unseen_value = unseen_value
        self.pair = counts.state.astype(np.int64) * len(actions) + counts.action
        self.known = np.ones(len(states), bool)

    def unseen(self) -> Array:
        legal, width = self.counts.legal, len(self.actions)
        if not len(legal):
            live = np.flatnonzero(~self.counts.terminal)
            if len(live) * width > MAX_UNSEEN:
                raise ModelError(f"{len(live):,} states by {width:,} actions are too many to list")
            legal = (live[:, None] * width + np.arange(width)).ravel()
        return legal[~np.isin(legal, self.pair)]


class LearnedModel(MDP):
    """An `MDP` estimated by counting. `fit_model` and an agent's `learned_model` make one.

    A pair that was never tried is barred, so a plan uses only what was seen. A state in which
    nothing was tried has no known value. It is left out, with the transitions into it, and so is a
    state that then leads nowhere. With `unseen_value`, each unseen pair instead ends the episode
    with that reward, and nothing is left out.

    States and actions are numbers, as in any table. `state_labels` and `action_labels` hold yours.
    """

    _evidence: _Evidence
    python_only = (
        *MDP.python_only, "count", "dropped", "from_counts", "n_unseen", "unexplored", "unseen",
    )  # fmt: skip

    @classmethod
    def from_counts(
        cls,
        counts: Counts,
        states: Labels,
        actions: Labels,
        discount: float,
        unseen_value: float | None = None,
        costs: bool = False,
    ) -> "LearnedModel":
        if not len(counts.state):
            raise ModelError("there is no experience to learn a model from")
        if unseen_value is not None:
            unseen_value = real("unseen_value", unseen_value)
        evidence = _Evidence(counts, states, actions, unseen_value)
        columns = counts[:6]
        if unseen_value is None:
            evidence.known = _leading_on(counts)
        else:
            state, action = np.divmod(evidence.unseen(), len(actions))
            ones = np.ones(len(state))
            extra = state, action, state, ones > 0, ones, ones * unseen_value
            columns = tuple(map(np.concatenate, zip(columns, extra, strict=True)))  # type: ignore[assignment]
        model = object.__new__(cls)
        vars(model).update(vars(_table(columns, evidence, discount, costs)), _evidence=evidence)
        return model

    @property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that were never tried, in your labels."""
        evidence = self._evidence
        states, actions = np.divmod(evidence.unseen(), len(evidence.actions))
        pairs = zip(states.tolist(), actions.tolist(), strict=True)
        return [(evidence.states[state], evidence.actions[action]) for state, action in pairs]

    @property
    def n_unseen(self) -> int:
        """`len(unseen)`, without listing them."""
        evidence, counts = self._evidence, self._evidence.counts
        legal = len(counts.legal) or int((~counts.terminal).sum()) * len(evidence.actions)
        return legal - int(np.count_nonzero(np.diff(evidence.pair))) - 1

    @property
    def unexplored(self) -> list[Any]:
        """The states that were met, but are left out as their value cannot be known."""
        return [self._evidence.states[state] for state in np.flatnonzero(~self._evidence.known)]

    @property
    def dropped(self) -> int:
        """How many real steps led into `unexplored`, and so do not count."""
        counts = self._evidence.counts
        return int(counts.times[~(counts.done | self._evidence.known[counts.successor])].sum())

    def count(self, state: Any, action: Any) -> int:
        """How many tries of a pair, given in your labels, the estimate rests on."""
        evidence = self._evidence
        if state not in evidence.states or action not in evidence.actions:
            return 0
        pair = evidence.states.index(state) * len(evidence.actions) + evidence.actions.index(action)
        return int(
            evidence.counts.times[slice(*evidence.pair.searchsorted([pair, pair + 1]))].sum()
        )

    def __repr__(self) -> str:
        return f"LearnedModel{super().__repr__()[3:-1]}, {self.n_unseen} unseen pairs)"

    def save(self, path: StrPath) -> None:
        """Write the counts to an `.npz` archive that `planning.load` reads."""
        evidence = self._evidence
        meta = {"discount": self.discount, "costs": self.costs, "actions": len(evidence.actions)}
        meta["unseen_value"] = evidence.unseen_value
        arrays = evidence.counts._asdict() | encode_labels("state_labels", evidence.states)
        arrays |= {"start_state": self.start_state, "start_probability": self.start_probability}
        arrays |= encode_labels("action_labels", evidence.actions)
        save_archive(path, KIND, VERSION, meta, arrays)


def load_learned_model(path: StrPath) -> LearnedModel:
    """Read what `LearnedModel.save` wrote."""
    meta, arrays = load_archive(path, {KIND: VERSION})
    with refusing_damage(path):
        counts = Counts(*[arrays[name] for name in Counts._fields])
        states = Labels("state", len(counts.starts), decode_labels("state_labels", arrays))
        actions = Labels("action", meta["actions"], decode_labels("action_labels", arrays))
        _check_counts(counts, len(actions), arrays["start_state"])
        settings = meta["discount"], meta["unseen_value"], meta["costs"]
        model = LearnedModel.from_counts(counts, states, actions, *settings)
        start = np.zeros(model.n_states)
        start[arrays["start_state"]] = arrays["start_probability"]
        return model.replace(start=start)


def _check_counts(counts: Counts, actions: int, start: Array) -> None:
    states = len(counts.starts)
    sound = (
        "".join(column.dtype.kind * (column.ndim == 1) for column in counts) == "iiibifibi"
        and len({len(column) for column in counts[:6]}) == 1
        and len(counts.terminal) == states
        and all(within(part, 0, states) for part in (counts.state, counts.successor))
        and within(start, 0, states + 1)
        and within(counts.action, 0, actions)
        and within(counts.legal, 0, states * actions)
        and (counts.times > 0).all()
        and (np.diff(counts.state.astype(np.int64) * actions + counts.action) >= 0).all()
    )
    if not sound:
        raise ValueError("its counts do not fit together")


def _table(columns: Sequence[Array], evidence: _Evidence, discount: float, costs: bool) -> MDP:
    known, states = evidence.known, evidence.states
    state, action, successor, done, times, reward = columns
    starts = evidence.counts.starts[known]
    if not starts.any():
        untried = ~known & (np.bincount(state, minlength=len(known)) == 0)
        raise ModelError(
            "every path from the start runs into a state where nothing was tried, such as "
            f"{states.describe(int(untried.argmax()))}: gather more experience, mark where "
            "episodes terminate, or give the worth of the unknown as unseen_value="
        )
    if not known.all():
        states = labelled("state", [states[number] for number in np.flatnonzero(known)])
        successor = np.where(done & ~known[successor], state, successor)
        kept, number = known[state] & known[successor], known.cumsum() - 1
        state, successor = number[state[kept]], number[successor[kept]]
        action, done, times, reward = action[kept], done[kept], times[kept], reward[kept]
    pair = state.astype(np.int64, copy=False) * len(evidence.actions) + action
    pair = pair if len(states) * len(evidence.actions) <= 4 * len(pair) else ranked(pair)[1]
    chance = times / np.bincount(pair, times).take(pair)
    listed = TransitionList(state, action, successor, chance, reward, done if done.any() else None)
    start = {int(s): starts[s] / starts.sum() for s in np.flatnonzero(starts)}
    return table_of(listed, states, evidence.actions, discount=discount, start=start, costs=costs)


def _leading_on(counts: Counts) -> Array:
    """By state, whether some path from it terminates or goes round for ever."""
    size = len(counts.terminal)
    safe = counts.terminal.copy()
    if (safe | (np.bincount(counts.state, minlength=size) > 0)).all():
        return np.ones(size, bool)
    from scipy.sparse import csgraph, csr_array

    safe[counts.state[counts.done | (counts.state == counts.successor)]] = True
    sources, targets = counts.state[~counts.done], counts.successor[~counts.done]
    graph = csr_array((np.ones(len(sources)), (sources, targets)), (size, size))
    _, group = csgraph.connected_components(graph, connection="strong")
    roots = np.flatnonzero(safe | (np.bincount(group)[group] > 1))
    edges = np.append(targets, np.full(len(roots), size)), np.append(sources, roots)
    backwards = csr_array((np.ones(len(edges[0])), edges), (size + 1, size + 1))
    reached = csgraph.breadth_first_order(backwards, size, return_predecessors=False)
    return np.bincount(reached, minlength=size + 1)[:size] > 0


def ranked(keys: Array) -> tuple[Array, Array]:
    """As `np.unique(keys, return_inverse=True)` for integers, without its slow indirect sort."""
    low, bits = int(keys.min(initial=0)), len(keys).bit_length()
    span = int(keys.max(initial=0)) - low + 1
    if span <= 4 * len(keys):
        keys = keys - low if low else keys
        met = np.zeros(span, bool)
        met[keys] = True
        return np.flatnonzero(met) + low, (met.cumsum() - 1).take(keys)
    if span.bit_length() + bits > 62:
        return np.unique(keys, return_inverse=True)
    tagged = np.left_shift(keys, bits, dtype=np.int64)
    tagged |= np.arange(len(keys))
    tagged.sort()
    ordered, places = tagged >> bits, np.empty(len(keys), np.int64)
    first = np.append(True, ordered[1:] != ordered[:-1])[: len(keys)]
    tagged &= (1 << bits) - 1
    places[tagged] = first.cumsum() - 1
    return ordered[first], places


def numbered(values: Sequence[Any]) -> tuple[list[Any], Array]:
    """The distinct values, sorted if they can be, and the place among them of each value."""
    keys: Sequence[Any] = values
    try:
        distinct = dict(zip(keys, values, strict=True))
        quick = all(identity(key) == key for key in itertools.islice(distinct, 100))
    except TypeError:  # unhashable
        quick = False
    if not quick:
        keys = list(map(identity, values))
        distinct = dict(zip(keys, values, strict=True))
    order = list(distinct)
    with suppress(TypeError):
        order = sorted(order)
    places = {key: place for place, key in enumerate(order)}
    return [distinct[key] for key in order], np.array([places[key] for key in keys], np.int64)


def model_of_agent(agent: "Agent", unseen_value: float | None) -> LearnedModel:
    """What a planning agent has learned, with its states in order and the end after them."""
    table, experience = agent._learner.values, agent._learner.planner.experience
    met, offered, first = agent._around.coder().listed()
    states, place = numbered(met)
    actions, action_of = numbered(offered)
    place = np.append(len(states), place)  # by the table's numbers, of which `END` is 0
    real_ones = np.flatnonzero(experience.counts[: experience.count])
    outcomes = experience.outcomes[real_ones]
    source = experience.pairs["state"][outcomes["row"]].astype(np.int64)
    action = action_of[first[source - 1] + outcomes["row"] - table.first[source]]
    done = outcomes["after"] == END
    columns = place[source], action, place[outcomes["after"]], done, experience.counts[real_ones]
    order = np.lexsort((action, place[source]))
    size = len(states) + bool(done.any())
    starts = np.zeros(size, np.int64)
    starts[place[1:]] = experience.starts[1 : table.states]
    counts = Counts(
        *[column[order] for column in (*columns, outcomes["reward"])],
        starts=starts,
        terminal=np.arange(size) == len(states),
        legal=np.sort(np.repeat(place[1:], np.diff(first)) * len(actions) + action_of),
    )  # type: ignore[misc]
    labels = Labels("state", size, [*states, END_LABEL][:size]), labelled("action", actions)
    return LearnedModel.from_counts(counts, *labels, agent._learner.discount, unseen_value)
