"""The beliefs that a solver has visited, and the backup that tightens both bounds at one of them.

Only visited beliefs are stored. Of the others it keeps the two bounds and when they were last
brought up to date, so that a backup looks only at the points and plans that are new since then.
"""

import math

import numpy as np

from planning.compiler import kernel, options
from planning.mdp.rows import Floats, Ints
from planning.pomdp.arrays import NONE, ONE, Longs, signed
from planning.pomdp.dynamics import Dynamics
from planning.pomdp.points.plans import Plans
from planning.pomdp.points.sawtooth import Sawtooth
from planning.pomdp.points.storage import Beliefs, Growing, Successors, fingerprint

ROOT = 0

_BY_NODE = ("key", "own", "first_child", "action_upper", "action_lower")
_BY_ESTIMATE = ("upper", "lower", "plan", "upper_time", "lower_time")


class Graph(Growing):
    """Nodes are beliefs that sum to 1. An *estimate* is the bounds at a node or at a successor."""

    def __init__(self, dynamics: Dynamics, informed: Floats, blind: Floats, tol: float) -> None:
        A = dynamics.actions
        self.dynamics, self._blind = dynamics, blind
        self.sawtooth, self.plans = Sawtooth(informed), Plans(dynamics, blind)
        self.nodes, self.successors = Beliefs(0, 0), Successors(dynamics)
        self.key, self.own = np.empty(0, np.int64), np.empty(0, np.int64)
        """By node: its hash, and its estimate."""
        self.first_child = np.empty((0, A), np.int64)
        """The first of the estimates for an action's successors, or `NONE`."""
        self.action_upper, self.action_lower = np.empty((0, A)), np.empty((0, A))
        self.slots = np.empty(0, np.int32)
        self.upper, self.lower = np.empty(0), np.empty(0)
        self.plan, self.upper_time, self.lower_time = (np.empty(0, np.int32) for _ in range(3))
        self.estimates = 0
        self.corners_due = 64
        """When, by the sawtooth's clock, it is next worth restating every point."""
        self.done = np.zeros(A, bool)
        steps = dynamics.steps(dynamics.horizon)
        self.noise = 4e-16 * float(max(np.abs(informed).max(), np.abs(blind).max()))
        """Changes this small are rounding."""
        self.slack = max(self.noise, tol / (100 * steps))
        """Changes this small, at every step, would not add up to the tolerance."""
        spread = max(float(informed.max() - blind.max(axis=1).min()), 1e-300)
        self.resolution = min(max(5 * self.slack / spread, 1e-14), 1e-4)
        """Beliefs this close are one node. That costs sharpness but never validity."""
        self.make_room()
        self.start = Beliefs.of(dynamics._start[None])

    def make_room(self) -> None:
        dynamics, nodes = self.dynamics, self.nodes
        count = nodes.count + 256
        self.reserve(count, *_BY_NODE)
        nodes.reserve(len(self.key) + 1, "first")
        nodes.reserve(int(nodes.first[nodes.count]) + 256 * self.plans.widest, "state", "mass")
        self.reserve(
            self.estimates + 8 * dynamics.actions * dynamics.observations + 1024, *_BY_ESTIMATE
        )
        self.sawtooth.make_room(len(self.key))
        self.plans.make_room()
        if len(self.slots) < 2 * len(self.key):
            self.slots = np.full(1 << (2 * len(self.key)).bit_length(), NONE, np.int32)
            if nodes.count:
                _rehash(self.slots, self.key, nodes.count)

    def tend(self) -> None:
        """Do what is left to Python between kernels."""
        if self.sawtooth.clock >= self.corners_due:
            self._lower_corners()
        self.make_room()

    def _lower_corners(self) -> None:
        """Pass what is known at the beliefs that are certain on to every belief near them."""
        nodes, sawtooth = self.nodes, self.sawtooth
        certain = np.flatnonzero(np.diff(nodes.first[: nodes.count + 1]) == 1)
        states = nodes.state[nodes.first[certain]]
        values = np.minimum(self.action_upper[certain], self.upper[self.own[certain], None])
        if (values < sawtooth.informed[states] - self.slack).any():
            sawtooth.lower_corners(nodes, states, values)
        self.corners_due = sawtooth.clock + 256 + nodes.count // 4

    def nbytes(self) -> int:
        parts = self.nodes, self.sawtooth, self.plans
        return Growing.nbytes(self) + sum(part.nbytes() for part in parts)

    def has_room(self) -> bool:
        """Whether a kernel may take another step before Python must call `tend`."""
        dynamics, nodes = self.dynamics, self.nodes
        return bool(
            nodes.count + 1 < len(self.key)
            and nodes.first[nodes.count] + self.plans.widest <= len(nodes.state)
            and self.estimates + dynamics.actions * dynamics.observations + 1 < len(self.upper)
            and self.sawtooth.clock < self.corners_due
            and self.sawtooth.has_room()
            and self.plans.has_room()
        )

    def visit(self, belief: Beliefs) -> int:
        """The node of a belief that no action leads to, with its bounds up to date."""
        node = self.node_for(belief, 0)
        self.tighten(self.own[node], self.nodes, node, True, True)
        return node

    def take_work(self) -> int:
        """Roughly the arithmetic done since the last call, since steps are far from even."""
        work = 64 + self.successors.work + self.sawtooth.work + self.plans.work
        self.successors.work = self.sawtooth.work = self.plans.work = 0
        return work

    def gap(self, estimate: int) -> float:
        return self.upper[estimate] - self.lower[estimate]  # type: ignore[no-any-return]

    @options(inline=False)
    def node_for(self, beliefs: Beliefs, row: int) -> int:
        """The node of a belief, found or made. All but the root drop their negligible entries."""
        nodes, node = self.nodes, self.nodes.count
        total = kept = 0.0
        for index in beliefs.entries(row):
            total += beliefs.mass[index]
        least = (
            (node != ROOT) * self.resolution * total / (beliefs.first[row + 1] - beliefs.first[row])
        )
        at = nodes.first[node]
        for index in beliefs.entries(row):
            if beliefs.mass[index] > least:
                nodes.state[at], nodes.mass[at] = beliefs.state[index], beliefs.mass[index]
                kept += beliefs.mass[index]
                at += ONE
        nodes.first[node + 1] = at
        for index in nodes.entries(node):
            nodes.mass[index] /= kept
        key = fingerprint(nodes, node, self.resolution)
        slot = _slot(self.slots, self.key, key)
        if self.slots[slot] == NONE:
            self.slots[slot], self.key[node], self.sawtooth.gain[node] = node, key, 0.0
            nodes.count += 1
            self.own[node] = self._estimate(nodes, node)
            for action in range(self.dynamics.actions):
                self.first_child[node, action] = NONE
                self.action_upper[node, action] = self.sawtooth.action_bound(nodes, node, action)
                self.action_lower[node, action] = -math.inf
        return signed(self.slots[slot])

    @options(inline=False)
    def _estimate(self, beliefs: Beliefs, row: int) -> int:
        new, upper = self.estimates, -math.inf
        for action in range(self.dynamics.actions):
            upper = max(upper, self.sawtooth.action_bound(beliefs, row, action))
        self.upper[new], self.lower[new], self.plan[new] = upper, -math.inf, NONE
        self.upper_time[new] = self.lower_time[new] = 0
        self.estimates += 1
        return new

    @options(inline=False)
    def tighten(self, estimate: int, beliefs: Beliefs, row: int, upper: bool, lower: bool) -> None:
        """Bring an estimate's bounds up to date."""
        sawtooth, plans = self.sawtooth, self.plans
        since = signed(self.upper_time[estimate])
        if upper and since < sawtooth.clock:
            known = self.upper[estimate]
            self.upper[estimate] = sawtooth.bound(self.nodes, beliefs, row, known, since)
            self.upper_time[estimate] = sawtooth.clock
        if lower:
            value = plans.best(self.dynamics, beliefs, row, signed(self.lower_time[estimate]))
            self.lower_time[estimate] = plans.count
            if value > self.lower[estimate]:
                self.lower[estimate], self.plan[estimate] = value, plans.found
            plans.touch(signed(self.plan[estimate]))

    @options(inline=False)
    def expand(self, node: int, action: int, upper: bool, lower: bool) -> int:
        """Fill `successors`, bound an action's value by theirs, and give their first estimate."""
        successors, children = self.successors, self.successors.beliefs
        successors.compute(self.dynamics, self.nodes, node, action)
        if self.first_child[node, action] == NONE:
            self.first_child[node, action] = self.estimates
            for row in range(children.count):
                self._estimate(children, row)
        first, most, least = self.first_child[node, action], 0.0, 0.0
        for row in range(children.count):
            self.tighten(first + row, children, row, upper, lower)
            most += self.upper[first + row]
            least += self.lower[first + row]
        most = successors.reward + self.dynamics.discount * most
        self.action_upper[node, action] = min(most, self.action_upper[node, action])
        if lower:
            self.action_lower[node, action] = successors.reward + self.dynamics.discount * least
        return first  # type: ignore[no-any-return]

    @options(inline=False)
    def backup(self, node: int, lower: bool) -> int:
        """Tighten a node's bounds by a Bellman backup, and give its most hopeful action.

        Actions are taken in order of their upper bounds, and only while they could still matter.
        """
        own, block = self.own[node], signed(self.dynamics.block[self.nodes.some_state(node)])
        self.tighten(own, self.nodes, node, True, lower)
        for action in range(self.dynamics.actions):
            self.done[action] = self.dynamics.played[block, action] != action
        hopeful = surest = NONE
        most, least = -math.inf, self.lower[own] + self.slack
        for _ in range(self.dynamics.actions):
            action = self._next_action(node)
            if action == NONE:
                break
            bound = self.action_upper[node, action]
            for_lower = lower and bound > least
            if bound <= most and not for_lower:
                break
            self.done[action] = True
            self.expand(node, action, bound > most, for_lower)
            if self.action_upper[node, action] > most:
                hopeful, most = action, self.action_upper[node, action]
            if for_lower and self.action_lower[node, action] > least:
                surest, least = action, self.action_lower[node, action]
        if most < self.upper[own] - self.slack:
            self.upper[own] = most
            self.sawtooth.record(self.nodes, node, most)
        if surest != NONE:
            self.plan[own], self.lower[own] = self._new_plan(node, block, surest), least
        return hopeful

    def _next_action(self, node: int) -> int:
        best, most = NONE, -math.inf
        for action in range(self.dynamics.actions):
            if not self.done[action] and self.action_upper[node, action] > most:
                best, most = action, self.action_upper[node, action]
        return best

    def _new_plan(self, node: int, block: int, action: int) -> int:
        successors, plans = self.successors, self.plans
        successors.compute(self.dynamics, self.nodes, node, action)
        for row in range(successors.beliefs.count):
            seen = plans.listed[row] = successors.observation[row]
            plans.chosen[seen] = self.plan[self.first_child[node, action] + row]
        return plans.add(self.dynamics, block, action, node, successors.beliefs.count)

    def pass_up(self, node: int, action: int, row: int, child: int) -> None:
        """Give a successor its node's plan, which may have been retired and so never be scanned."""
        self.successors.compute(self.dynamics, self.nodes, node, action)
        estimate, plan = self.first_child[node, action] + row, signed(self.plan[self.own[child]])
        if plan != NONE:
            value = self.plans.value(plan, self.successors.beliefs, row)
            if value > self.lower[estimate]:
                self.lower[estimate], self.plan[estimate] = value, plan


def _slot(slots: Ints, keys: Longs, key: int) -> int:
    slot = key & (len(slots) - 1)
    while slots[slot] != NONE and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _rehash(slots: Ints, keys: Longs, count: int) -> None:
    for node in range(count):
        slots[_slot(slots, keys, keys[node])] = node
