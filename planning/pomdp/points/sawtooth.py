"""The upper bound: sawtooth interpolation between stored beliefs (Hauskrecht 2000).

The value is convex. So if a belief b holds c times a stored belief p, then V(b) is at most
`corner . b - c * gain`, where the gain is how far p's bound lies below the corners' plane.

Stored beliefs are filed under their likeliest state s, with the weight `gain / p(s)`. As c is at
most `b(s) / p(s)`, one product rules out most of them, and often a whole list.
"""

import math

import numpy as np

from planning.compiler import options
from planning.mdp.rows import Floats
from planning.pomdp.arrays import ONE, Unsigned, signed, unsigned
from planning.pomdp.points.storage import Beliefs, Growing

_ENTRY = ("weight", "support", "node", "time")


class Sawtooth(Growing):
    """A list of points for each state, in the order of their last change."""

    def __init__(self, informed: Floats) -> None:
        states = len(informed)
        self.informed = informed
        """(states, actions): the fast informed bound."""
        self.corner = informed.max(axis=1)
        self.first, self.size, self.room = (np.zeros(states, np.int64) for _ in range(3))
        self.heaviest = np.zeros(states)
        """At least the largest weight in each list."""
        self.weight = np.empty(0)
        """Zero for an entry that a later one replaces."""
        self.support = np.empty(0, np.int64)
        """A bit for each state of the point's belief, modulo 64."""
        self.node = np.empty(0, np.int32)
        self.time = np.empty(0, np.int32)
        self.gain = np.empty(0)
        """By node."""
        self.used = self.clock = self.longest = self.work = 0
        self.lowered_at = 0
        """The time when the corners last changed, which makes every point count anew."""
        self.dense = np.zeros(states)

    def make_room(self, nodes: int) -> None:
        self.reserve(nodes, "gain")
        self.reserve(self.used + 2 * self.longest + 1024, *_ENTRY)

    def lower_corners(self, nodes: Beliefs, states: Unsigned, values: Floats) -> None:
        """Take better bounds on each action's value in some states, and restate every gain."""
        self.informed[states] = np.minimum(self.informed[states], values)
        before, self.corner = self.corner, self.informed.max(axis=1)
        first = nodes.first[: nodes.count + 1].astype(np.int64)
        falls = (before - self.corner)[nodes.state[: first[-1]]] * nodes.mass[: first[-1]]
        old = self.gain[: nodes.count]
        new = np.maximum(old - np.add.reduceat(falls, first[:-1]), 0.0)
        state = np.repeat(np.arange(len(before)), self.size)
        at = np.arange(len(state)) + (self.first - self.size.cumsum() + self.size)[state]
        at = at[self.weight[at] > 0]
        self.weight[at] *= new[self.node[at]] / old[self.node[at]]
        old[:] = new
        self.clock += 1
        self.lowered_at = self.clock

    def has_room(self) -> bool:
        return self.used + 2 * self.longest + 4 <= len(self.weight)

    def action_bound(self, beliefs: Beliefs, row: int, action: int) -> float:
        """The fast informed bound on one action's value."""
        total = 0.0
        for index in beliefs.entries(row):
            total += beliefs.mass[index] * self.informed[beliefs.state[index], unsigned(action)]
        return total

    @options(inline=False)
    def bound(self, nodes: Beliefs, beliefs: Beliefs, row: int, known: float, since: int) -> float:
        """Improve on a `known` bound with the points that changed after the time `since`."""
        plane, support = 0.0, 0
        for index in beliefs.entries(row):
            state = beliefs.state[index]
            self.dense[state] = beliefs.mass[index]
            plane += beliefs.mass[index] * self.corner[state]
            support |= 1 << (state & 63)
        since = since if since >= self.lowered_at else 0
        best = needed = max(plane - known, 0.0)
        for index in beliefs.entries(row):
            state, mass = beliefs.state[index], beliefs.mass[index]
            if mass * self.heaviest[state] > best:
                first = unsigned(self.first[state])
                at = first + unsigned(self.size[state])
                while at > first:
                    at -= ONE
                    if self.time[at] <= since:
                        break
                    if mass * self.weight[at] > best and self.support[at] & ~support == 0:
                        best = self._drop(nodes, signed(self.node[at]), best)
                        self.work += 16
                self.work += 2 * (self.first[state] + self.size[state] - signed(at))
        for index in beliefs.entries(row):
            self.dense[beliefs.state[index]] = 0.0
        return plane - best if best > needed else min(known, plane)

    def _drop(self, nodes: Beliefs, node: int, best: float) -> float:
        """How far below the plane one point puts the belief in `dense`, if that beats `best`."""
        gain = self.gain[node]
        needed = best / gain
        for index in nodes.entries(node):
            if self.dense[nodes.state[index]] <= needed * nodes.mass[index]:
                return best
        share = math.inf
        for index in nodes.entries(node):
            share = min(share, self.dense[nodes.state[index]] / nodes.mass[index])
        return share * gain  # type: ignore[no-any-return]

    @options(inline=False)
    def record(self, nodes: Beliefs, node: int, value: float) -> None:
        """Store a node's new bound."""
        plane, support, top = 0.0, 0, nodes.first[node]
        for index in nodes.entries(node):
            plane += nodes.mass[index] * self.corner[nodes.state[index]]
            support |= 1 << (nodes.state[index] & 63)
            top = index if nodes.mass[index] > nodes.mass[top] else top
        if plane - value <= self.gain[node]:
            return
        state = signed(nodes.state[top])
        if self.gain[node] > 0:
            at = self.first[state] + self.size[state] - 1
            while self.node[at] != node:
                at -= 1
            self.weight[at] = 0.0
        if self.size[state] == self.room[state]:
            self._tidy(state)
        at = self.first[state] + self.size[state]
        self.size[state] += 1
        self.clock += 1
        self.gain[node] = plane - value
        self.weight[at] = self.gain[node] / nodes.mass[top]
        self.support[at], self.node[at], self.time[at] = support, node, self.clock
        self.heaviest[state] = max(self.heaviest[state], self.weight[at])

    def _tidy(self, state: int) -> None:
        """Close the gaps in a full list, moving it to a larger space if few have opened."""
        first, kept = self.first[state], 0
        for at in range(first, first + self.size[state]):
            kept += self.weight[at] > 0
        if 4 * kept >= 3 * self.room[state]:
            self.first[state], self.room[state] = self.used, max(2 * self.room[state], 4)
            self.used += self.room[state]
            self.longest = max(self.longest, self.room[state])
        to = self.first[state]
        for at in range(first, first + self.size[state]):
            if self.weight[at] > 0:
                self.weight[to], self.support[to] = self.weight[at], self.support[at]
                self.node[to], self.time[to] = self.node[at], self.time[at]
                to += 1
        self.size[state] = kept
