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
_MOST = 1 << 14
_SORTED = 32  # past this many, a cutoff is unlikely and sorting would cost more than it saves
_SMALL = 1e-30  # killers and history rank only the actions on which the game has no opinion


@dataclass
class Ordering(Struct):
    """The stack of actions yet to search, with their ranks."""

    actions: Store
    ranks: NDArray[np.float64]
    killers: NDArray[np.int64]
    """The tags of the last two actions that caused a cutoff, at each ply."""
    history: NDArray[np.int16]
    """Cutoffs by player and tag, weighted by depth."""
    replies: NDArray[np.int16] | None
    """The same by tag and the action before, for a selective search."""
    played: NDArray[np.int64]
    """A hash of the action that led to each ply."""

    python_only = ("new",)

    @classmethod
    def new(cls, rules: Rules, selective: bool) -> "Ordering":
        actions = rules.new_store(rules.action, STACK)
        killers = np.zeros(2 * MAX_PLY + 2, np.int64)
        history = np.zeros(1 << 14 if selective else 1 << 12, np.int16)
        replies = np.zeros(1 << 17, np.int16) if selective else None
        return cls(
            actions, np.empty(STACK), killers, history, replies, np.zeros(MAX_PLY + 2, np.int64)
        )

    def tag(self, action: Any) -> int:
        """A hash that stands for an action."""
        return digest(self.actions, action)

    def note_played(self, ply: int, action: Any) -> None:
        if self.replies is not None:
            self.played[ply + 1] = self.tag(action) >> 20

    def rank(self, rules: Rules, state: Any, at: int, end: int, ply: int, hint: int) -> None:
        mover = rules.player(state)
        for index in range(at, end):
            action = self.actions[index]
            tag, rank = self.tag(action), priority(rules, state, action)
            if tag & HINT == hint:
                rank = -DEFERRED
            elif rank == 0:
                count = int(self.history[(tag ^ mover) & len(self.history) - 1])
                if self.replies is not None:
                    count += int(
                        self.replies[(tag ^ int(self.played[ply])) & len(self.replies) - 1]
                    )
                if tag == self.killers[2 * ply + 1]:
                    count = 3 * _MOST
                if tag == self.killers[2 * ply]:
                    count = 4 * _MOST
                rank = _SMALL * count
            self.ranks[index] = rank

    def is_favoured(self, index: int) -> bool:
        """Whether the table or the game speaks for an action."""
        return bool(self.ranks[index] > 5 * _MOST * _SMALL)

    def is_doubted(self, index: int) -> bool:
        return bool(DEFERRED < self.ranks[index] < -5 * _MOST * _SMALL)

    def reputation(self, index: int) -> float:
        """From -1 to 1, how often an action that is neither has caused cutoffs."""
        share = (
            float(self.ranks[index]) / (_MOST * _SMALL)
            if abs(self.ranks[index]) < 5 * _MOST * _SMALL
            else 0.0
        )
        return max(min(share, 1.0), -1.0)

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
        bonus = min(120 * depth, 1500)
        for tried in range(at, index + 1):
            if tried == index or not self.is_favoured(tried):
                tag, change = self.tag(self.actions[tried]), bonus if tried == index else -bonus
                _credit(self.history, tag ^ mover, change)
                if self.replies is not None:
                    _credit(self.replies, tag ^ int(self.played[ply]), change)


def _credit(counts: NDArray[np.int16], slot: int, change: int) -> None:
    """The decay keeps counts within `_MOST`, and lets recent results outweigh old ones."""
    slot &= len(counts) - 1
    counts[slot] += change - int(counts[slot]) * abs(change) // _MOST


def priority(rules: Rules, state: Any, action: Any) -> float:
    if provides(rules.model, "priority"):
        return float(rules.model.priority(state, action))
    return 0.0
