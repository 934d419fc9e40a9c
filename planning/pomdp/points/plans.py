"""The lower bound: alpha vectors, each the value of a plan over one block of states.

A plan is an action and a plan for each observation. Only those that were lately the best somewhere
are *active*, and searched. The rest are kept, because an active plan may lead to them: a policy
with every plan that its plans lead to is sure to earn the bound, and one without is not.
"""

import math

import numpy as np

from planning.compiler import options
from planning.mdp.rows import Floats
from planning.pomdp.arrays import NONE, ONE, signed, unsigned
from planning.pomdp.dynamics import Dynamics
from planning.pomdp.points.storage import Beliefs, Growing


class Plans(Growing):
    """Every plan, numbered in order of making, and a matrix of the active ones for each block."""

    def __init__(self, dynamics: Dynamics, blind: Floats) -> None:
        """Each block starts with the plans that never change their action."""
        A, blocks, first = dynamics.actions, len(dynamics.played), dynamics.first_state
        widths, room = np.diff(first), _wider(A + 8)
        self.count, self.values_used, self.work = blocks * A, blind.size, 0
        self.origin = (first[:-1, None] * (A - 1) + np.outer(widths, range(A))).ravel()
        self.values = np.empty(blind.size)
        """A plan's value in state s is `values[origin + s]`."""
        self.values[self.origin.reshape(-1, A)[dynamics.block] + np.arange(len(blind))[:, None]] = (
            blind
        )
        self.action = dynamics.played.ravel()
        self.block = np.repeat(np.arange(blocks, dtype=np.int32), A)
        self.node = np.full(self.count, NONE, np.int32)
        """Where it was made."""
        self.last_used = np.zeros(self.count, np.int32)
        """By the clock of its block, which counts thinnings."""
        self.first_link = np.zeros(self.count + 1, np.int64)
        self.link = np.empty(0, np.int32)
        """The plans that each leads to."""
        self.matrix = np.pad(blind, ((0, 0), (0, room - A))).ravel()
        """Each block's active plans, with a row for each state, so that scans vectorise."""
        self.active = (np.arange(blocks)[:, None] * A + np.arange(room)).astype(np.int32).ravel()
        """The plan in each column, rising."""
        self.matrix_used, self.slots_used = len(self.matrix), len(self.active)
        self.first_cell, self.first_slot = first[:-1] * room, np.arange(blocks) * room
        self.size, self.room, self.clock = (np.full(blocks, each) for each in (A, room, 0))
        self.widest = int(widths.max())
        self.longest, self.largest = room, self.widest * room
        self.scores = np.empty(0)
        self.found = NONE
        """The plan behind the last value that `best` gave."""
        self.chosen = np.full(dynamics.observations, NONE, np.int64)
        self.habit = np.full((dynamics.actions, dynamics.observations), NONE, np.int32)
        """What followed each action and observation last time."""
        self.listed = np.empty(dynamics.observations, np.int64)
        self.future = np.empty(dynamics.states)
        self.future_of = np.full(dynamics.states, NONE, np.int64)

    def make_room(self) -> None:
        self.reserve(self.count + 128, "origin", "action", "block", "node", "last_used")
        self.reserve(len(self.origin) + 1, "first_link")
        self.reserve(int(self.first_link[self.count]) + 128 * len(self.chosen), "link")
        self.reserve(self.values_used + 128 * self.widest, "values")
        self.reserve(self.matrix_used + 4 * self.largest, "matrix")
        self.reserve(self.slots_used + 4 * self.longest + 1024, "active")
        self.reserve(4 * self.longest, "scores")

    def has_room(self) -> bool:
        """For two more plans."""
        return bool(
            (self.count + 2 < len(self.origin))
            & (self.first_link[self.count] + 2 * len(self.chosen) <= len(self.link))
            & (self.values_used + 2 * self.widest <= len(self.values))
            & (self.matrix_used + 4 * self.largest <= len(self.matrix))
            & (self.slots_used + 4 * self.longest <= len(self.active))
            & (4 * self.longest <= len(self.scores))
        )

    def value(self, plan: int, beliefs: Beliefs, row: int) -> float:
        total, origin = 0.0, self.origin[plan]
        for index in beliefs.entries(row):
            total += beliefs.mass[index] * self.values[unsigned(origin + beliefs.state[index])]
        return total

    @options(inline=False)
    def best(self, dynamics: Dynamics, beliefs: Beliefs, row: int, since: int) -> float:
        """The best value at a belief among the active plans numbered `since` or more."""
        block = dynamics.block[beliefs.some_state(row)]
        slots, size = self.first_slot[block], self.size[block]
        low, high = 0, size
        while low < high and since:
            middle = (low + high) >> 1
            if self.active[slots + middle] < since:
                low = middle + 1
            else:
                high = middle
        if low == size:
            return -math.inf
        room = self.room[block]
        origin = self.first_cell[block] - dynamics.first_state[block] * room + low
        count = unsigned(size - low)
        _score(self.matrix, origin, room, count, beliefs, row, self.scores)
        self.work += (size - low) * (1 + signed(beliefs.first[row + 1] - beliefs.first[row]) // 4)
        column = _last_largest(self.scores, count)
        self.found = self.active[slots + low + column]
        return self.scores[column]  # type: ignore[no-any-return]

    def touch(self, plan: int) -> None:
        """Note that a plan is still the best somewhere."""
        self.last_used[plan] = self.clock[self.block[plan]]

    @options(inline=False)
    def add(self, dynamics: Dynamics, block: int, action: int, node: int, links: int) -> int:
        """Make the plan that follows `action` by `chosen`, for the first `links` of `listed`."""
        origin, base = self.values_used - dynamics.first_state[block], action * dynamics.states
        for state in range(dynamics.first_state[block], dynamics.first_state[block + 1]):
            total, pair = 0.0, unsigned(base + state)
            for entry in range(dynamics.first_entry[pair], dynamics.first_entry[pair + ONE]):
                after = dynamics.successor[entry]
                if self.future_of[after] != self.count:
                    self.future_of[after] = self.count
                    links = self._look_ahead(dynamics, action, signed(after), links)
                total += dynamics.probability[entry] * self.future[after]
            self.values[origin + state] = dynamics.reward[action, state] + dynamics.discount * total
        at = self.first_link[self.count]
        for index in range(links):
            seen = self.listed[index]
            self.link[at + index] = self.habit[action, seen] = self.chosen[seen]
            self.chosen[seen] = NONE
        self.first_link[self.count + 1] = at + links
        self._enter(dynamics, block, action, node)
        return self.count - 1

    def _look_ahead(self, dynamics: Dynamics, action: int, after: int, links: int) -> int:
        """Fill in the future of one state, choosing plans for observations that have none yet."""
        total, arrival = 0.0, unsigned(action * dynamics.states + after)
        for entry in range(dynamics.first_signal[arrival], dynamics.first_signal[arrival + ONE]):
            seen = dynamics.signal[entry]
            plan = self.chosen[seen]
            if plan == NONE:
                block, plan = dynamics.block[after], self.habit[action, seen]
                if plan == NONE or self.block[plan] != block:
                    plan = self.active[self.first_slot[block] + self.size[block] - 1]
                self.chosen[seen], self.listed[links] = plan, seen
                links += 1
            cell = unsigned(self.origin[unsigned(plan)] + after)
            total += dynamics.likelihood[entry] * self.values[cell]
        self.future[after] = total
        return links

    def _enter(self, dynamics: Dynamics, block: int, action: int, node: int) -> None:
        """Number the values just written, and make them active."""
        plan, start = self.count, self.values_used
        width = dynamics.first_state[block + 1] - dynamics.first_state[block]
        self.origin[plan] = start - dynamics.first_state[block]
        self.action[plan], self.block[plan], self.node[plan] = action, block, node
        self.count, self.values_used = plan + 1, start + width
        self.work += 16 * width
        if self.size[block] == self.room[block]:
            self._thin(block, width)
        self.touch(plan)
        column, room = self.size[block], self.room[block]
        self.size[block] += 1
        self.active[self.first_slot[block] + column] = plan
        for row in range(width):
            self.matrix[self.first_cell[block] + row * room + column] = self.values[start + row]

    def _thin(self, block: int, width: int) -> None:
        """Retire the plans unused since the last thinning, and widen the matrix if few go."""
        slots, cells, room = self.first_slot[block], self.first_cell[block], self.room[block]
        kept = 0
        for column in range(room):
            if self.last_used[self.active[slots + column]] >= self.clock[block]:
                self.scores[kept] = column
                kept += 1
        self.clock[block] += 1
        if 4 * kept >= 3 * room:
            wider = _wider(room)
            self.first_slot[block], self.first_cell[block] = self.slots_used, self.matrix_used
            self.room[block] = wider
            self.slots_used += wider
            self.matrix_used += wider * width
            self.longest, self.largest = max(self.longest, wider), max(self.largest, wider * width)
        for index in range(kept):
            self.active[self.first_slot[block] + index] = self.active[
                slots + int(self.scores[index])
            ]
        for row in range(width):
            source, target = cells + row * room, self.first_cell[block] + row * self.room[block]
            for index in range(kept):
                self.matrix[target + index] = self.matrix[source + int(self.scores[index])]
        self.size[block] = kept


def _wider(room: int) -> int:
    """Rows whose length is near a power of two would share cache sets."""
    return (room + room // 2) | 8


@options(fastmath=True)
def _score(
    matrix: Floats, origin: int, stride: int, count: int, beliefs: Beliefs, row: int, scores: Floats
) -> None:
    """A belief times `count` columns, four states at a time."""
    for column in range(count):
        scores[column] = 0.0
    first, last = signed(beliefs.first[row]), signed(beliefs.first[row + 1])
    for at in range(first, last, 4):
        p, a = _term(beliefs, at, last, origin, stride)
        q, b = _term(beliefs, at + 1, last, origin, stride)
        r, c = _term(beliefs, at + 2, last, origin, stride)
        s, d = _term(beliefs, at + 3, last, origin, stride)
        for k in range(count):
            scores[k] += (
                p * matrix[a + k] + q * matrix[b + k] + r * matrix[c + k] + s * matrix[d + k]
            )


def _term(beliefs: Beliefs, at: int, last: int, origin: int, stride: int) -> tuple[float, int]:
    """An entry's mass, or zero past the end, and where its row of the matrix starts."""
    index = unsigned(min(at, last - 1))
    mass = beliefs.mass[index] if at < last else 0.0
    return mass, unsigned(origin + beliefs.state[index] * stride)


def _last_largest(scores: Floats, count: int) -> int:
    best, where = -math.inf, unsigned(0)
    for index in range(count):
        if scores[count - ONE - index] > best:
            where = count - ONE - index
            best = scores[where]
    return signed(where)
