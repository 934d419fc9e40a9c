"""Bayes' rule over a table: b'(t) is proportional to O(o | a, t) times the sum of T(t | s, a) b(s).

It visits only the states that can give the observation, and only their predecessors.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import entry_point, kernel, options
from planning.mdp.rows import Floats
from planning.model import PROBABILITY_TOLERANCE, Model
from planning.pomdp.arrays import Longs
from planning.pomdp.table import arrivals
from planning.pomdp.tabulation import PerModel, table_of

Links = NDArray[np.uint64]
"""Two sparse matrices in one array, since each argument of a kernel adds to the cost of a call.

At `a * Z + o` and the next place are the bounds of that pair's *arrivals*. An arrival is four
words: the state, its likelihood, and the bounds of its *sources*. A source is two words: the state
and the transition's probability. Numbers that are real are stored by their bits.
"""

_1, _2, _3, _4 = map(np.uint64, range(1, 5))


class Filter:
    """What belief updates need of a model."""

    def __init__(self, model: Model) -> None:
        table = table_of(model)
        S, A, Z = table.n_states, table.n_actions, table.n_observations
        self.states, self.actions = table.state_labels, table.action_labels
        self.observations, self.start = table.observation_labels, table.start_distribution()
        self.size, self.shape = S, (S,)
        self.pairs: dict[tuple[Any, Any], int] = {}
        """`a * Z + o` for the actions and observations met so far, as they were given."""
        arrival = arrivals(table)
        order = np.argsort(arrival, kind="stable")
        source = np.repeat(table.row_state(), np.diff(table.first_entry))
        row = np.repeat(np.arange(A * S), np.diff(table.first_signal))
        pair = row // S * Z + table.signal
        by_pair = np.argsort(pair, kind="stable")
        row = row[by_pair]
        first_source = 2 * np.searchsorted(arrival[order], np.arange(A * S + 1))
        first_source += A * Z + 1 + 4 * len(row)
        likelihoods = table.signal_probability[by_pair].view(np.int64)
        parts = [
            A * Z + 1 + 4 * np.searchsorted(pair[by_pair], np.arange(A * Z + 1)),
            np.column_stack([row % S, likelihoods, first_source[row], first_source[row + 1]]),
            np.column_stack([source[order], table.probability[order].view(np.int64)]),
        ]
        self.links: Links = np.concatenate([part.ravel() for part in parts]).view(np.uint64)
        self.update = entry_point(_checked_update, self.links, 0, self.start, self.start)


filter_of = PerModel(Filter)


def update(links: Links, pair: int, belief: Floats, out: Floats) -> float:
    """Write the next belief over the zeros in `out`, and give the observation's probability."""
    first, last, total = links[pair], links[pair + 1], 0.0
    for at in range(first, last, _4):
        mass = _predicted(links, at, belief) * _real(links[at + _1])
        out[links[at]] = mass
        total += mass
    if total > 0:
        for at in range(first, last, _4):
            out[links[at]] /= total
    return total


def _predicted(links: Links, arrival: Any, belief: Floats) -> float:
    mass = 0.0
    for at in range(links[arrival + _2], links[arrival + _3], _2):
        mass += belief[links[at]] * _real(links[at + _1])
    return mass


def _real(bits: Any) -> float:
    return np.uint64(bits).view(np.float64)


@kernel
def _checked_update(links: Links, pair: int, belief: Floats, out: Floats) -> bool:
    """False if the belief is not a distribution or the observation is impossible."""
    return _is_distribution(belief) and update(links, pair, belief, out) > 0


@options(fastmath=True)
def _is_distribution(belief: Floats) -> bool:
    total, negatives = 0.0, 0
    for state in range(len(belief)):
        total += belief[state]
        negatives += belief[state] < 0
    return negatives == 0 and abs(total - 1.0) <= PROBABILITY_TOLERANCE


@kernel
def update_rows(links: Links, pairs: Longs, beliefs: Floats, out: Floats, chances: Floats) -> None:
    """Update each row of `beliefs` by its own pair. `out` may be `beliefs[1:]`."""
    for row in range(len(pairs)):
        chances[row] = update(links, pairs[row], beliefs[row], out[row])


@kernel
def smooth(links: Links, pairs: Longs, beliefs: Floats, earlier: Floats) -> None:
    """Turn filtered beliefs into smoothed ones, from the last back. No term can overflow."""
    for step in range(len(pairs) - 1, 0, -1):
        before, after = beliefs[step - 1], beliefs[step]
        for arrival in range(links[pairs[step]], links[pairs[step] + 1], _4):
            mass = after[links[arrival]]
            predicted = _predicted(links, arrival, before) if mass else math.inf
            for at in range(links[arrival + _2], links[arrival + _3], _2):
                earlier[links[at]] += before[links[at]] * _real(links[at + _1]) / predicted * mass
        for state in range(len(before)):
            before[state], earlier[state] = earlier[state], 0.0
