"""What each piece attacks, on signed 64-bit boards with a1 as bit 0 and b1 as bit 1.

Sliders use hyperbola quintessence, which needs only a few kilobytes of tables.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from planning.compiler.primitives import shift_right, swap_bytes, wrap

FILE_A = 0x0101010101010101
FILE_H = wrap(FILE_A << 7)
RANK_8 = wrap(0xFF << 56)
LIGHT_SQUARES = 0x55AA55AA55AA55AA

_LINES = ((0, 1), (1, 1), (1, -1), (1, 0))  # as (files, ranks): file, two diagonals, rank


def _ray(square: int, files: int, ranks: int, length: int = 7) -> list[int]:
    cells = [(square % 8 + n * files, square // 8 + n * ranks) for n in range(1, length + 1)]
    return [8 * rank + file for file, rank in cells if 0 <= file < 8 and 0 <= rank < 8]


def _board(squares: Iterable[int]) -> int:
    return wrap(sum(1 << square for square in squares))


def _leaps(steps: list[tuple[int, int]]) -> NDArray[np.int64]:
    return np.array([_board(to for step in steps for to in _ray(at, *step, 1)) for at in range(64)])


def _rank_attacks(file: int, inner: int) -> int:
    cells = 0
    for side in (1, -1):
        for to in _ray(file, side, 0):
            cells |= 1 << to
            if inner << 1 >> to & 1:
                break
    return cells


def _segments() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    between, beyond = np.zeros(64 * 64, np.int64), np.zeros(64 * 64, np.int64)
    for origin in range(64):
        for step in _KING_STEPS:
            ray = _ray(origin, *step)
            for count, to in enumerate(ray):
                between[64 * origin + to], beyond[64 * origin + to] = (
                    _board(ray[:count]),
                    _board(ray),
                )
    return between, beyond


_KING_STEPS = [(side * files, side * ranks) for files, ranks in _LINES for side in (1, -1)]
_KING = _leaps(_KING_STEPS)
_KNIGHT = _leaps([(f, r) for f in (-2, -1, 1, 2) for r in (-2, -1, 1, 2) if abs(f) != abs(r)])
_MASKS = np.array(
    [_board(_ray(at, f, r) + _ray(at, -f, -r)) for at in range(64) for f, r in _LINES]
)
_ON_RANK = np.array([_rank_attacks(f, inner) for inner in range(64) for f in range(8)], np.uint8)
_BETWEEN, _RAY = _segments()


def bit(square: int) -> int:
    return wrap(1 << square)


def without_lowest(board: int) -> int:
    return board & wrap(board - 1)


def king(square: int) -> int:
    return int(_KING[square & 63])


def knight(square: int) -> int:
    return int(_KNIGHT[square & 63])


def pawn_captures(pawns: int) -> int:
    """What pawns that move up the board attack."""
    return wrap((pawns & ~FILE_A) << 7 | (pawns & ~FILE_H) << 9)


def pawn_captures_down(pawns: int) -> int:
    return shift_right(pawns & ~FILE_A, 9) | shift_right(pawns & ~FILE_H, 7)


def bishop(square: int, occupied: int) -> int:
    return _slide(square & 63, occupied, 1) | _slide(square & 63, occupied, 2)


def rook(square: int, occupied: int) -> int:
    rank = square & 56
    along = int(_ON_RANK[(occupied >> rank + 1 & 63) * 8 + (square & 7)])
    return _slide(square & 63, occupied, 0) | wrap(along << rank)


def bishop_rays(square: int) -> int:
    """What a bishop attacks on an empty board."""
    return int(_MASKS[4 * (square & 63) + 1] | _MASKS[4 * (square & 63) + 2])


def rook_rays(square: int) -> int:
    return int(_MASKS[4 * (square & 63)] | _MASKS[4 * (square & 63) + 3])


def between(one: int, other: int) -> int:
    """The squares strictly between two that share a line."""
    return int(_BETWEEN[(64 * one + other) & 4095])


def ray(origin: int, through: int) -> int:
    """The squares from beside `origin`, through `through`, to the edge."""
    return int(_RAY[(64 * origin + through) & 4095])


def _slide(square: int, occupied: int, line: int) -> int:
    """Subtracting the slider borrows up to the first blocker; reversed, down to it."""
    mask = int(_MASKS[4 * square + line])
    blockers = occupied & mask
    down = swap_bytes(wrap(swap_bytes(blockers) - bit(square ^ 56)))
    return (wrap(blockers - bit(square)) ^ down) & mask
