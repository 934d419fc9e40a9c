"""A POMDP as the offline solvers see it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct
from planning.mdp.rows import Floats, Ints
from planning.pomdp.arrays import Flags, Longs, Unsigned
from planning.pomdp.blocks import check_actions, find_blocks
from planning.pomdp.table import POMDP, spans

MAX_UNROLLED = 100_000_000
"""The most transitions that a search over a finite horizon may copy."""

# Blocks save nothing on a model this small, and vectors that span every state are more use.
_FEW_STATES = 64


@dataclass
class Dynamics(Struct):
    """The states that are not terminal, renumbered so that each block is one run of numbers.

    Terminal states are worth nothing, so transitions to them are left out and rows may sum to less
    than 1. A start belief that straddles blocks gets a block of its own, of copies of its states.
    """

    states: int
    actions: int
    observations: int
    discount: float
    horizon: int
    """If positive, the states are copied for each of this many steps, in order."""
    first_entry: Unsigned
    """Transitions and observations are both compressed rows, at `action * states + state`."""
    successor: Unsigned
    probability: Floats
    first_signal: Unsigned
    signal: Unsigned
    likelihood: Floats
    reward: Floats
    """(actions, states)."""
    played: Ints
    """(blocks, actions): the action itself where it is legal, and otherwise one that is."""
    block: Ints
    first_state: Longs
    """(blocks + 1,)."""
    _table: POMDP
    _original: Longs
    """Each state's number in the table."""
    _start: Floats
    """The start belief, less its terminal states."""

    python_only = ("home", "is_plain", "of", "span", "steps", "unrolled", "value_range")

    @classmethod
    def of(cls, table: POMDP, start: Floats, split: bool) -> Self:
        """Blocks are found if legal actions vary, and also if `split` is true and they pay."""
        S, A = table.n_states, table.n_actions
        rows = np.full((S, A), -1)
        rows[table.row_state(), table.row_action] = np.arange(len(table.reward))
        live = live_states(table)
        counts = np.diff(table.first_row)
        if not np.isin(counts, (0, A)).all():  # then even a state that stays put may bar an action
            live = counts > 0
        original, block = _arrange(
            table, live, rows >= 0, np.flatnonzero(live & (start > 0)), split
        )
        count = len(original)
        number, belief = np.zeros(S, np.int64), np.zeros(count)
        number[original[::-1]] = np.arange(count)[::-1]  # the copies come last
        copies = count - int(live.sum())
        belief[-copies:] = start[original[-copies:]]

        row = rows[original].T.ravel()
        legal = np.flatnonzero(row >= 0)
        owner, entry = spans(table.first_entry, row[legal])
        kept = live[table.successor[entry]]
        owner, entry = legal[owner[kept]], entry[kept]
        seen_at, seen = spans(table.first_signal, (np.arange(A)[:, None] * S + original).ravel())
        first_state = np.append(np.flatnonzero(np.diff(block, prepend=-1)), count)
        menus = rows[original[first_state[:-1]]] >= 0
        return cls(
            count,
            A,
            table.n_observations,
            table.discount,
            0,
            _firsts(owner, A * count),
            number[table.successor[entry]].astype(np.uint32),
            table.probability[entry],
            _firsts(seen_at, A * count),
            table.signal[seen].astype(np.uint32),
            table.signal_probability[seen],
            np.append(table.reward, 0.0)[row].reshape(A, count),
            np.where(menus, np.arange(A), menus.argmax(axis=1)[:, None]).astype(np.int32),
            block.astype(np.int32),
            first_state,
            table,
            original,
            belief,
        )

    def unrolled(self, horizon: int) -> Self:
        """A model that ends after `horizon` steps, as its states say how many have gone."""
        from scipy import sparse

        count, blocks = self.states, len(self.played)
        if horizon * (len(self.successor) + len(self.signal) + self.reward.size) > MAX_UNROLLED:
            raise ValueError(
                f"a horizon of {horizon:,} is too long for a model of this size: use a discount "
                "below 1 with no horizon"
            )
        steps = np.arange(horizon)[:, None]
        rows = np.tile(np.arange(self.actions * count).reshape(-1, 1, count), (1, horizon, 1))
        moves = sparse.csr_array(
            (self.probability, self.successor, self.first_entry), (self.actions * count, count)
        )
        later = sparse.eye_array(horizon, k=1)
        moves = sparse.vstack(
            [sparse.kron(later, moves[part[0]], "csr") for part in rows], format="csr"
        )
        seen_at, seen = spans(self.first_signal, rows.ravel())
        return replace(
            self,
            states=horizon * count,
            horizon=horizon,
            first_entry=moves.indptr.astype(np.uint32),
            successor=moves.indices.astype(np.uint32),
            probability=moves.data,
            first_signal=_firsts(seen_at, rows.size),
            signal=self.signal[seen],
            likelihood=self.likelihood[seen],
            reward=np.tile(self.reward, horizon),
            played=np.tile(self.played, (horizon, 1)),
            block=(steps * blocks + self.block).ravel().astype(np.int32),
            first_state=np.append(steps * count + self.first_state[:-1], horizon * count),
            _original=np.tile(self._original, horizon),
            _start=np.append(self._start, np.zeros((horizon - 1) * count)),
        )

    def home(self) -> tuple[int, Floats]:
        """The block of the start belief, and that belief over the block's states."""
        block = int(self.block[self._start.argmax()])
        return block, self._start[self.span(block)]

    def is_plain(self) -> bool:
        """Whether there is no horizon, and every action is always legal."""
        return not self.horizon and bool((self.played == np.arange(self.actions)).all())

    def span(self, block: int) -> slice:
        """A block's states."""
        return slice(*self.first_state[block : block + 2].tolist())

    def steps(self, horizon: int | None) -> float:
        """The discounted number of steps in `horizon`, or for ever if that is None or 0."""
        if self.discount == 1:
            return float(horizon or np.inf)
        return (1 - (self.discount**horizon if horizon else 0.0)) / (1 - self.discount)

    def value_range(self, horizon: int | None) -> tuple[float, float]:
        """The least and the most that any policy could earn."""
        rewards, steps = self._table.reward, self.steps(horizon)
        ends = [] if live_states(self._table).all() and not horizon else [0.0]
        extremes = [float(rewards.min()) * steps, float(rewards.max()) * steps, *ends]
        return min(extremes), max(extremes)


def live_states(table: POMDP) -> Flags:
    """Which states are not terminal."""
    state, live = table.row_state(), np.zeros(table.n_states, bool)
    source = np.repeat(state, np.diff(table.first_entry))
    live[state[table.reward != 0]] = live[source[source != table.successor]] = True
    return live


def _arrange(
    table: POMDP, live: Flags, legal: Flags, start: NDArray[Any], split: bool
) -> tuple[Longs, Longs]:
    """The table's states in their new order, and the block of each."""
    states = np.flatnonzero(live)
    whole = states, np.zeros(len(states), np.int64)
    masked = (legal[states] != legal[states[:1]]).any()
    if not masked and (not split or len(states) <= _FEW_STATES):
        return whole
    leader = find_blocks(table, live, start)
    if masked:
        check_actions(table, live, legal, leader)
        if len(start):
            together = np.arange(table.n_states, dtype=np.int32)
            together[start] = start[0]
            check_actions(table, live, legal, together)
    _, block, sizes = np.unique(leader[states], return_inverse=True, return_counts=True)
    if not masked and 2 * sizes.max() > len(states):
        return whole
    order = np.argsort(block, kind="stable")
    copies = start if len(np.unique(leader[start])) > 1 else start[:0]
    own_block = np.full(len(copies), len(sizes))
    return np.append(states[order], copies), np.append(block[order], own_block)


def _firsts(owner: Longs, rows: int) -> Unsigned:
    return np.append(0, np.bincount(owner, minlength=rows).cumsum()).astype(np.uint32)
