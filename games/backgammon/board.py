"""The position, as four bit planes that hold the number of checkers on every point.

Each side numbers the points from its own end: 0 is borne off, 1 to 24 are the board, and 25 is the
bar. The side to move has bits 0 to 25 of each plane, and the other side bits 32 to 57.
"""

from collections.abc import Sequence
from typing import NamedTuple

from planning.compiler import options
from planning.compiler.primitives import highest_bit, popcount, reverse_bits, shift_right

CHECKERS = 15
OFF, BAR = 0, 25
OTHER = 32
"""Add this to a point for the bit of the side that is not to move."""
SIDE = (1 << BAR + 1) - 1
POINTS = SIDE & ~(1 << OFF | 1 << BAR)
HOME = 0b1111110

UNROLLED, OPENING = 0, 1
"""The dice before a turn's roll, and before the roll that decides who starts."""


class Position(NamedTuple):
    """A backgammon state."""

    ones: int
    twos: int
    fours: int
    eights: int
    dice: int
    """8 times the larger die plus the smaller, or `UNROLLED`, or `OPENING`."""
    turn: int


def from_counts(mine: Sequence[int], theirs: Sequence[int], dice: int, turn: int) -> Position:
    """The position with these checkers on points 0 to 25, for the side to move and the other."""
    counts = [*enumerate(mine), *enumerate(theirs, OTHER)]
    ones, twos, fours, eights = (
        sum((count >> plane & 1) << bit for bit, count in counts) for plane in range(4)
    )
    return Position(ones, twos, fours, eights, dice, turn)


def counts(state: Position) -> tuple[list[int], list[int]]:
    """The inverse of `from_counts`."""
    mine, theirs = ([count(state, at + point) for point in range(BAR + 1)] for at in (0, OTHER))
    return mine, theirs


@options(inline=True)
def count(state: Position, bit: int) -> int:
    """The checkers on one point."""
    low = (state.ones >> bit & 1) + 2 * (state.twos >> bit & 1)
    return low + 4 * (state.fours >> bit & 1) + 8 * (state.eights >> bit & 1)


@options(inline=True)
def count_on(state: Position, bits: int) -> int:
    """The checkers on several points."""
    low = popcount(state.ones & bits) + 2 * popcount(state.twos & bits)
    return low + 4 * popcount(state.fours & bits) + 8 * popcount(state.eights & bits)


@options(inline=True)
def made(state: Position) -> int:
    """The bits with two checkers or more."""
    return state.twos | state.fours | state.eights


@options(inline=True)
def occupied(state: Position) -> int:
    return state.ones | made(state)


@options(inline=True)
def facing(points: int) -> int:
    """One side's points, as the other side numbers them."""
    return shift_right(reverse_bits(points & SIDE), 63 - BAR)


@options(inline=True)
def with_dice(state: Position, dice: int) -> Position:
    return Position(state.ones, state.twos, state.fours, state.eights, dice, state.turn)


@options(inline=True)
def turned(state: Position) -> Position:
    """The same board, with the other side to roll."""
    ones, twos, fours, eights, _, turn = state
    return Position(_swap(ones), _swap(twos), _swap(fours), _swap(eights), UNROLLED, 1 - turn)


@options(inline=True)
def _swap(plane: int) -> int:
    return plane >> OTHER | (plane & SIDE) << OTHER


@options(inline=True)
def moved(state: Position, start: int, die: int) -> Position:
    """The board after one checker has moved. From `OFF` with a die of 0, nothing changes."""
    ones, twos, fours, eights, dice, turn = state
    end = max(start - die, OFF)
    hit = ones & 1 << OTHER + BAR - end & POINTS << OTHER
    borrow, carry = 1 << start, 1 << end | int(hit != 0) << OTHER + BAR
    ones ^= hit
    # Binary addition and then subtraction, on all the points at once.
    ones, carry = ones ^ carry, ones & carry
    twos, carry = twos ^ carry, twos & carry
    fours, carry = fours ^ carry, fours & carry
    eights ^= carry
    ones, borrow = ones ^ borrow, ~ones & borrow
    twos, borrow = twos ^ borrow, ~twos & borrow
    fours, borrow = fours ^ borrow, ~fours & borrow
    return Position(ones, twos, fours, eights ^ borrow, dice, turn)


@options(inline=True)
def is_over(state: Position) -> bool:
    """Whether the side that moved last has borne off every checker."""
    return (state.ones & state.twos & state.fours & state.eights) >> OTHER & 1 != 0


def points_lost(state: Position) -> float:
    """What the side to move pays if the game is over: 1, 2 for a gammon, 3 for a backgammon."""
    mine = occupied(state) & SIDE
    return 1.0 if mine & 1 << OFF else 3.0 if mine >> BAR - 6 else 2.0


@options(inline=True)
def in_contact(state: Position) -> bool:
    """Whether any checker has still to pass an opposing one."""
    both = occupied(state)
    return highest_bit(both & SIDE) + highest_bit(both >> OTHER) > BAR


@options(inline=True)
def pips(state: Position, bits: int) -> int:
    """How far the checkers on these bits, all of one side, are from being borne off."""
    return (
        count_on(state, bits & 0x02AAAAAA02AAAAAA)
        + 2 * count_on(state, bits & 0x00CCCCCC00CCCCCC)
        + 4 * count_on(state, bits & 0x00F0F0F000F0F0F0)
        + 8 * count_on(state, bits & 0x0300FF000300FF00)
        + 16 * count_on(state, bits & 0x03FF000003FF0000)
    )
