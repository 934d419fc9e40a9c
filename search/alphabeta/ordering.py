"""Which action to search first: the table's, then by the game's `priority`, killers and history."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct, provides
from planning.compiler.store import digest
from planning.rules import Rules, Store
from search.alphabeta.scores import MAX_PLY
from search.alphabeta.table import HINT

STACK = 1 << 18
"""Room for the actions of every position on one line."""

DEFERRED = -1e300
_HISTORY = 1 << 12
_SORTED = 32  # past this many, a cutoff is unlikely and sorting would cost more than it saves
_SMALL = 1e-30  # killers and history rank only the actions on which the game has no opinion


@dataclass
class Ordering(Struct):
    """The stack of actions yet to search, with their ranks."""

    actions: Store
    ranks: NDArray[np.float64]
    killers: NDArray[np.int64]
    """The tags of the last two actions that caused a cutoff, at each ply."""
    history: NDArray[np.int32]
    """Cutoffs by player and tag, weighted by depth."""

    python_only = ("new",)

    @classmethod
    def new(cls, rules: Rules) -> "Ordering":
        actions = rules.new_store(rules.action, STACK)
        killers = np.zeros(2 * MAX_PLY + 2, np.int64)
        return cls(actions, np.empty(STACK), killers, np.zeros(_HISTORY, np.int32))

    def tag(self, action: Any) -> int:
        """A hash that stands for an action."""
        return digest(self.actions, action)

    def rank(self, rules: Rules, state: Any, at: int, end: int, ply: int, hint: int) -> None:
        mover = rules.player(state)
        for index in range(at, end):
            action = self.actions[index]
            tag, rank = self.tag(action), priority(rules, state, action)
            if tag & HINT == hint:
                rank = -DEFERRED
            elif rank == 0:
                rank = _SMALL * float(self.history[(tag ^ mover) & _HISTORY - 1])
                if tag == self.killers[2 * ply + 1]:
                    rank = _SMALL * 2.0**31
                if tag == self.killers[2 * ply]:
                    rank = _SMALL * 2.0**32
            self.ranks[index] = rank

    def take(self, index: int, at: int, end: int) -> Any:
        """Bring the best action that is left to `index`."""
        ranks, actions, best = self.ranks, self.actions, index
        if index - at < _SORTED:
            top = ranks[index]
            for other in range(index + 1, end):
                if ranks[other] > top:
                    best, top = other, ranks[other]
        self.swap(index, best)
        return actions[index]

    def swap(self, one: int, other: int) -> None:
        ranks, actions = self.ranks, self.actions
        ranks[one], ranks[other] = ranks[other], ranks[one]
        actions[one], actions[other] = actions[other], actions[one]

    def reward(self, rules: Rules, state: Any, at: int, index: int, ply: int, depth: int) -> None:
        """Credit the action at `index` with a cutoff, at the cost of those tried before it."""
        if priority(rules, state, self.actions[index]) != 0:
            return
        tag, mover = self.tag(self.actions[index]), rules.player(state)
        if tag != self.killers[2 * ply]:
            self.killers[2 * ply + 1], self.killers[2 * ply] = self.killers[2 * ply], tag
        bonus = min(depth * depth, 400)
        for tried in range(at, index + 1):
            slot = (self.tag(self.actions[tried]) ^ mover) & _HISTORY - 1
            count = int(self.history[slot])
            # The decay keeps counts within a million, and lets recent results outweigh old ones.
            self.history[slot] = (
                count + 64 * (bonus if tried == index else -bonus) - (count * bonus >> 14)
            )


def priority(rules: Rules, state: Any, action: Any) -> float:
    if provides(rules.model, "priority"):
        return float(rules.model.priority(state, action))
    return 0.0
