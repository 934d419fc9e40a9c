"""Splits the states into blocks such that no belief that can arise straddles two.

A robot that knows its cell but not the rocks has a block for each cell. An alpha vector then need
only span one block, and is compared only with the beliefs in it. This finds by itself the mixed
observability that Ong, Png, Hsu and Lee (2010) have the modeller declare.
"""

from dataclasses import dataclass

import numpy as np

from planning.compiler import Struct, kernel
from planning.errors import ModelError
from planning.mdp.rows import Ints
from planning.pomdp.arrays import Flags, Longs, signed
from planning.pomdp.table import POMDP


def find_blocks(table: POMDP, live: Flags, start: Longs) -> Ints:
    """For each state, one that stands for its block. Only the start may straddle blocks."""
    count = table.n_states
    arrays = table.first_row, table.row_action, table.first_entry, table.successor
    walk = _Walk(*arrays, table.first_signal, table.signal, live)
    each = np.arange(count, dtype=np.int32)
    sets = _Sets(each, each.copy(), each.copy(), np.ones(count, bool), count)
    met = np.zeros((table.n_observations, 2), np.int64)
    _close(walk, sets, start, table.n_actions, met)
    return sets.parent


def check_actions(table: POMDP, live: Flags, legal: Flags, block: Ints) -> None:
    """Refuse a model in which the list of legal actions would tell the agent the state."""
    differs = live & (legal != legal[block]).any(axis=1)
    if differs.any():
        state = int(differs.argmax())
        action = int((legal[state] != legal[block[state]]).argmax())
        pair = (state, block[state]) if legal[state, action] else (block[state], state)
        one, other = map(table.state_labels.describe, pair)
        raise leak(one, other, table.action_labels.describe(action))


def leak(one: str, other: str, action: str) -> ModelError:
    """The error for an action that is legal in only `one` of two states that look alike."""
    return ModelError(
        f"{action} is legal in {one} but not in {other}, and the agent may be unable to tell them "
        "apart: actions() must not depend on hidden state, so allow the action in both"
    )


@dataclass
class _Walk(Struct):
    first_row: Ints
    row_action: Ints
    first_entry: Ints
    successor: Ints
    first_signal: Ints
    signal: Ints
    live: Flags


@dataclass
class _Sets(Struct):
    """Union-find, with a queue of the sets whose successors have yet to be joined."""

    parent: Ints
    ring: Ints
    """The members of each set, as a circular list."""
    queue: Ints
    queued: Flags
    waiting: int
    head: int = 0

    def find(self, state: int) -> int:
        while self.parent[state] != state:
            self.parent[state] = self.parent[self.parent[state]]
            state = self.parent[state]
        return state

    def join(self, one: int, other: int) -> None:
        one, other = self.find(one), self.find(other)
        if one == other:
            return
        if self.queued[other]:
            one, other = other, one
        self.parent[other] = one
        self.ring[one], self.ring[other] = self.ring[other], self.ring[one]
        if not self.queued[one]:
            self.queued[one] = True
            self.queue[(self.head + self.waiting) % len(self.queue)] = one
            self.waiting += 1

    def next_set(self, members: Longs) -> int:
        """List the set at the head of the queue, unless it has been absorbed, and give its size."""
        root = self.queue[self.head]
        self.head, self.waiting = (self.head + 1) % len(self.queue), self.waiting - 1
        self.queued[root] = False
        if self.parent[root] != root:
            return 0
        members[0], size = root, 1
        while self.ring[members[size - 1]] != root:
            members[size] = self.ring[members[size - 1]]
            size += 1
        return size


@kernel
def _close(walk: _Walk, sets: _Sets, start: Longs, actions: int, met: Longs) -> None:
    """Join states until all that follow one block by one action and observation share a block."""
    count = len(sets.parent)
    members, size, visit = np.empty(count, np.int64), len(start), 0
    for index in range(size):
        members[index] = start[index]
    while size or sets.waiting:
        for action in range(actions):
            visit += 1
            for index in range(size):
                _follow(walk, sets, members[index], action, met, visit)
        size = sets.next_set(members) if sets.waiting else 0
    for state in range(count):
        sets.parent[state] = sets.find(state)


def _follow(walk: _Walk, sets: _Sets, state: int, action: int, met: Longs, visit: int) -> None:
    """`met` holds, for each observation, the last visit that met it and the state that gave it."""
    row, last = signed(walk.first_row[state]), walk.first_row[state + 1]
    if row + action < last and walk.row_action[row + action] == action:
        row += action
    while row < last and walk.row_action[row] != action:
        row += 1
    if row == last:
        return
    for entry in range(walk.first_entry[row], walk.first_entry[row + 1]):
        after = signed(walk.successor[entry])
        if walk.live[after]:
            arrival = action * len(sets.parent) + after
            for index in range(walk.first_signal[arrival], walk.first_signal[arrival + 1]):
                seen = walk.signal[index]
                if met[seen, 0] != visit:
                    met[seen, 0], met[seen, 1] = visit, after
                elif sets.parent[after] != sets.parent[met[seen, 1]]:
                    sets.join(met[seen, 1], after)
