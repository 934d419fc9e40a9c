"""The legal plays of a roll, one for each position that it can lead to.

A play is an integer with a byte for each checker moved, first move lowest: 8 times the point that
it leaves, plus the die. Any legal play is also legal with its moves ordered from the highest point
down, so only that order is generated, and no table is needed to drop repeats.
"""

from collections.abc import Iterator

from games.backgammon.board import (
    BAR,
    HOME,
    OFF,
    OTHER,
    POINTS,
    SIDE,
    Position,
    facing,
    made,
    moved,
    occupied,
)
from planning.compiler import options
from planning.compiler.primitives import highest_bit

PASS, ROLL = 0, -1
"""The only action when no checker can move, and the only one before the dice are rolled."""


@options(inline=True)
def played(state: Position, play: int) -> Position:
    """The board after a play, with the same side still to move."""
    state = moved(moved(state, play >> 3 & 31, play & 7), play >> 11 & 31, play >> 8 & 7)
    if play >> 16:
        state = moved(moved(state, play >> 19 & 31, play >> 16 & 7), play >> 27, play >> 24 & 7)
    return state


def steps(play: int) -> list[tuple[int, int]]:
    """The (point, die) of each move in a play."""
    return [divmod(byte, 8) for byte in max(play, 0).to_bytes(4, "little") if byte]


@options(inline=True)
def open_points(state: Position) -> int:
    """Where the side to move may land."""
    return POINTS & ~facing(made(state) >> OTHER)


@options(inline=True)
def movable(state: Position, landings: int, die: int) -> int:
    """The points from which a checker can move by one die."""
    mine = occupied(state) & SIDE & ~(1 << OFF)
    starts = (mine & 1 << BAR or mine) & landings << die
    if mine & ~HOME:
        return starts
    return starts | mine & 1 << min(die, highest_bit(mine | 1))


def plays(state: Position) -> Iterator[int]:
    """Yield the plays of the state's dice, or `PASS` if there is none."""
    high, low = state.dice >> 3, state.dice & 7
    if high == low:
        yield from _doubles(state, open_points(state), high)
    else:
        yield from _two_dice(state, open_points(state), high, low)


def _two_dice(state: Position, landings: int, high: int, low: int) -> Iterator[int]:
    blots = facing(state.ones >> OTHER) & landings
    by_high, by_low = movable(state, landings, high), movable(state, landings, low)
    found, ran_on = 0, 0  # the points from which one checker took both dice with no hit on the way
    for pass_number in range(2):
        die, other = (low, high) if pass_number else (high, low)
        # Bearing off with the low die first leads nowhere that the other order does not.
        firsts = by_low & -2 << low if pass_number else by_high
        while firsts:
            first = highest_bit(firsts)
            firsts ^= 1 << first
            seconds = movable(moved(state, first, die), landings, other)
            seconds &= (2 - pass_number << first) - 1
            quiet_stop = 1 << first >> die & seconds & ~blots
            if pass_number:
                seconds &= ~(quiet_stop & ran_on >> die)
            else:
                ran_on |= quiet_stop << die
            found |= seconds
            while seconds:
                second = highest_bit(seconds)
                seconds ^= 1 << second
                yield 8 * first + die | 8 * second + other << 8
    if not found:  # only one die can be played, and it must be the higher if that can
        singles, die = (by_high, high) if by_high else (by_low, low)
        if not singles:
            yield PASS
        while singles:
            first = highest_bit(singles)
            singles ^= 1 << first
            yield 8 * first + die


def _doubles(state: Position, landings: int, die: int) -> Iterator[int]:
    # No move rules out another, so every way to play as many as can be played has this length.
    length, board = 0, state
    while length < 4 and movable(board, landings, die):
        length, board = length + 1, moved(board, highest_bit(movable(board, landings, die)), die)
    # Short plays are padded with moves from OFF by 0, which change nothing and encode as 0.
    die1, die2 = die * (length > 0), die * (length > 1)
    die3, die4 = die * (length > 2), die * (length > 3)
    firsts = _choices(state, landings, die1, BAR)
    while firsts:
        first = highest_bit(firsts)
        firsts ^= 1 << first
        after_one = moved(state, first, die1)
        seconds = _choices(after_one, landings, die2, first)
        while seconds:
            second = highest_bit(seconds)
            seconds ^= 1 << second
            after_two = moved(after_one, second, die2)
            thirds = _choices(after_two, landings, die3, second)
            while thirds:
                third = highest_bit(thirds)
                thirds ^= 1 << third
                fourths = _choices(moved(after_two, third, die3), landings, die4, third)
                so_far = 8 * first + die1 | 8 * second + die2 << 8 | 8 * third + die3 << 16
                while fourths:
                    fourth = highest_bit(fourths)
                    fourths ^= 1 << fourth
                    yield so_far | 8 * fourth + die4 << 24


@options(inline=True)
def _choices(state: Position, landings: int, die: int, previous: int) -> int:
    return movable(state, landings, die) & (2 << previous) - 1 if die else 1 << OFF
