"""Othello's pattern features, after Buro's Logistello.

A pattern is a few cells, each empty, the mover's or the opponent's, and every way to fill it has a
weight. Patterns are read from all eight symmetries of the board, with separate weights for each
third of the game.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from games.weights import shipped
from planning import Model
from planning.compiler.primitives import popcount, shift_right, swap_bytes, wrap
from search import LinearEvaluator

_CELLS = (10, 10, 9, 8, 8, 8, 8, 7, 6, 5)  # in each of `_patterns`
_STARTS = tuple(int(start) for start in np.cumsum([0, *(3**cells for cells in _CELLS)]))
_MOBILITY = _STARTS[-1]
_MOST_MOVES = 23
_STAGE_SIZE = _MOBILITY + 2 * (_MOST_MOVES + 1)
_STAGES = 3
_TERNARY = np.array([int(f"{bits:b}", 3) for bits in range(1 << 10)], np.int32)
_CORNERS = wrap(0x8100000000000081)
_DIAGONAL = wrap(0x8040201008040201)


class OthelloFeatures(Model):
    """What Othello adds for minimax. A state has `mine`, `theirs` and `moves`."""

    feature_count: ClassVar[int] = _STAGES * _STAGE_SIZE

    def default_evaluator(self) -> LinearEvaluator:
        return shipped("othello")

    def features(self, state: Any) -> Iterator[tuple[int, float]]:
        mine, theirs = state.mine, state.theirs
        discs = popcount(mine | theirs)
        base = min(max(discs - 4, 0) * _STAGES // 60, _STAGES - 1) * _STAGE_SIZE
        yield base + _MOBILITY + 2 * min(popcount(state.moves), _MOST_MOVES) + (discs & 1), 1.0
        for _ in range(4):  # transposing and flipping in turn passes through all eight symmetries
            mine, theirs = _transposed(mine), _transposed(theirs)
            yield from _pattern_features(base, mine, theirs)
            mine, theirs = swap_bytes(mine), swap_bytes(theirs)
            yield from _pattern_features(base, mine, theirs)

    def priority(self, state: Any, action: int) -> int:
        """Corners first, and moves that leave the opponent few replies."""
        after, _ = self.step(state, action)
        taken = (after.mine | after.theirs) ^ (state.mine | state.theirs)
        replies = popcount(after.moves) + 2 * popcount(after.moves & _CORNERS)
        return 100 + 3 * popcount(taken & _CORNERS) - replies


def _pattern_features(base: int, mine: int, theirs: int) -> Iterator[tuple[int, float]]:
    own, other = _patterns(mine), _patterns(theirs)
    for n in range(len(_CELLS)):
        yield base + _STARTS[n] + int(_TERNARY[own[n]]) + 2 * int(_TERNARY[other[n]]), 1.0


def _patterns(discs: int) -> tuple[int, ...]:
    """One side's discs in each pattern at the a1 corner, as low bits."""
    return (
        discs & 0xFF | discs >> 1 & 0x100 | discs >> 5 & 0x200,  # the edge, with b2 and g2
        discs & 0x1F | discs >> 3 & 0x3E0,  # 2 by 5
        discs & 0x7 | discs >> 5 & 0x38 | discs >> 10 & 0x1C0,  # 3 by 3
        discs >> 8 & 0xFF,
        discs >> 16 & 0xFF,
        discs >> 24 & 0xFF,
        _diagonal(discs, 0),
        _diagonal(discs, 1),
        _diagonal(discs, 2),
        _diagonal(discs, 3),
    )


def _diagonal(discs: int, column: int) -> int:
    """The diagonal that starts in this column of row 1. Multiplying stacks its rows."""
    cells = discs & shift_right(_DIAGONAL, 8 * column)
    return shift_right(wrap(cells * 0x0101010101010101), 56 + column)


def _transposed(discs: int) -> int:
    for shift, mask in (28, 0x00000000F0F0F0F0), (14, 0x0000CCCC0000CCCC), (7, 0x00AA00AA00AA00AA):
        swapped = (discs ^ discs >> shift) & mask
        discs ^= swapped ^ wrap(swapped << shift)
    return discs
