"""The transposition table: what earlier parts of a search found out about a position.

An entry is two words: the score, and (40 bits of key, the facts below) XORed with the score. A read
that races with another thread's write therefore fails the key check, and no lock is needed (Hyatt
and Mann, 2002). Entries come in pairs: one keeps the costliest result and one the latest.
"""

import numbers
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Struct
from planning.compiler.primitives import prefetch

LOWER, UPPER = 1, 2
EXACT = LOWER | UPPER
PROVEN = 4
"""The bound owes nothing to a heuristic, so it holds at any depth."""

HINT = 0x1FF
_AGE, _HINT, _DEPTH, _KEY = 3, 5, 14, 24  # where each field of an entry starts
_FACTS = (1 << _KEY) - 1
_PAIR_WORDS = 4
NEVER = 1 << 62


class TranspositionTable:
    """A table to pass to one search after another, so that each starts from what the last knew.

    It empties itself when the game or the evaluator changes.
    """

    def __init__(self, megabytes: float = 64) -> None:
        self._table = Table.with_pairs(pairs_in(megabytes))
        self._owner: object = None
        self.clear()  # touching the memory now keeps that cost off a search's clock

    def __repr__(self) -> str:
        return f"TranspositionTable(megabytes={self._table.words.nbytes / 2**20:g})"

    def clear(self) -> None:
        """Forget everything."""
        self._table.words.fill(0)

    def claim(self, owner: object) -> "Table":
        """The table, for a search whose scores `owner` determines."""
        if self._owner is not None and owner != self._owner:
            self.clear()
        self._owner = owner
        self._table.age = (self._table.age + 1) & 3
        return self._table


def pairs_in(megabytes: float) -> int:
    """The largest power of two of entry pairs that fits."""
    if not isinstance(megabytes, numbers.Real) or not 0 < megabytes <= 1 << 20:
        raise ValueError(
            f"the table's size must be a positive number of megabytes, not {megabytes!r}"
        )
    return 1 << max(int(megabytes * 2**20) // (8 * _PAIR_WORDS), 1).bit_length() - 1


@dataclass
class Table(Struct):
    """The entries. Threads share `words`."""

    words: NDArray[np.int64]
    age: int = 0
    room: int = NEVER
    """Writes left before the search should stop to enlarge the table."""

    python_only = ("enlarged", "with_pairs")

    @classmethod
    def with_pairs(cls, pairs: int) -> "Table":
        words = np.zeros(pairs * _PAIR_WORDS + 8, np.int64)
        start = -words.__array_interface__["data"][0] % 64 // 8  # a pair lies in one cache line
        return cls(words[start : start + pairs * _PAIR_WORDS])

    def enlarged(self, pairs: int) -> "Table":
        """A larger table with each entry copied to every place where its key could now lead."""
        larger = Table.with_pairs(pairs)
        larger.words.reshape(-1, len(self.words))[:] = self.words
        larger.age = (self.age + 1) & 3  # so that the surplus copies give way
        return larger

    def pairs(self) -> int:
        return len(self.words) // _PAIR_WORDS

    def _place(self, key: int) -> int:
        return key * _PAIR_WORDS & len(self.words) - 1

    def prefetch(self, key: int) -> None:
        prefetch(self.words, self._place(key))

    def _read(self, at: int, key: int) -> tuple[int, int]:
        score = int(self.words[at + 1])
        facts = int(self.words[at]) ^ score ^ key & ~_FACTS
        return facts if 0 <= facts <= _FACTS else 0, score

    def find(self, key: int) -> tuple[int, int]:
        """An entry's facts and stored score. The facts are 0 if there is no entry."""
        at = self._place(key)
        facts, score = self._read(at, key)
        return (facts, score) if facts else self._read(at + 2, key)

    def store(self, key: int, score: int, bound: int, depth: int, hint: int) -> None:
        """For a proven bound, `depth` only says how much the entry is worth keeping."""
        at, words = self._place(key), self.words
        self.room -= 1
        if not self._read(at, key)[0]:
            kept = int(words[at]) ^ int(words[at + 1])
            if kept >> _AGE & 3 == self.age and depth_of(kept) > depth:
                at += 2
            else:
                words[at + 2], words[at + 3] = words[at], words[at + 1]
        facts = bound | self.age << _AGE | hint << _HINT | depth << _DEPTH
        words[at], words[at + 1] = (key & ~_FACTS | facts) ^ score, score


def depth_of(facts: int) -> int:
    return (facts & _FACTS) >> _DEPTH


def hint_of(facts: int) -> int:
    """The best action's `tag & HINT`, or -1."""
    return facts >> _HINT & HINT if facts else -1
