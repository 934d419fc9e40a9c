"""Inputs for a network: Tesauro's (1995) 198, and a larger set with measures of blots and primes.

Both see the board from the side that is about to roll, and ignore the dice.
"""

import math
from collections.abc import Iterator

import numpy as np

from games.backgammon.board import (
    BAR,
    CHECKERS,
    HOME,
    OFF,
    OTHER,
    POINTS,
    SIDE,
    Position,
    count,
    count_on,
    facing,
    in_contact,
    made,
    occupied,
    pips,
    turned,
)
from planning.compiler import options
from planning.compiler.primitives import highest_bit, lowest_bit, popcount

Features = Iterator[tuple[int, float]]

CLASSIC_COUNT = 198
_PER_SIDE = 4 * 24 + 2
_TURN = 2 * _PER_SIDE

# A race has inputs of its own, so that in effect it has its own first layer.
_CONTACT_MEASURES, _RACE_MEASURES = 21, 7
_CONTACT = CLASSIC_COUNT
_RACE_BOARD = _CONTACT + 2 * _CONTACT_MEASURES + 1
_RACE = _RACE_BOARD + CLASSIC_COUNT
EXPERT_COUNT = _RACE + 2 * _RACE_MEASURES + 2

_UNITS = np.array([(n > 0, n > 1, n > 2, max(n - 3, 0) / 2) for n in range(16)], np.float32).ravel()
_ROLLS = [(high, low) for high in range(1, 7) for low in range(1, high + 1)]


def _escapes() -> np.ndarray:
    """By the blocks on the 12 points ahead, nearest highest: the rolls that pass them all."""
    blocks = np.arange(1 << 12)
    table = np.zeros(1 << 12, np.float32)

    def is_open(distance: int) -> np.ndarray:
        return blocks >> 12 - distance & 1 == 0 if distance <= 12 else blocks >= 0

    # Only the nearest seven points wall a checker in; blocks beyond just spoil landing places.
    wall = np.max([distance * ~is_open(distance) for distance in range(1, 8)], axis=0)
    for high, low in _ROLLS:
        alone = is_open(high) & (high > wall)
        both = (is_open(high) | is_open(low)) & is_open(high + low) & (high + low > wall)
        table += (alone | both) * (1 + (high != low)) / 36
    return table


_ESCAPES = _escapes()


@options(inline=True)
def changed_points(before: Position, after: Position) -> int:
    low = before.ones ^ after.ones | before.twos ^ after.twos
    return low | before.fours ^ after.fours | before.eights ^ after.eights


def board_units(state: Position, bits: int, base: int, scale: int) -> Features:
    """Tesauro's units for some points: one, two and three checkers, and half of any more.

    A `scale` of 0 switches them off.
    """
    points = bits & (POINTS | POINTS << OTHER)
    while points:
        bit = lowest_bit(points)
        points &= points - 1
        at = base + 4 * (bit & 31) - 4 + _PER_SIDE * (bit >> 5)
        units = 4 * scale * count(state, bit)
        for unit in range(4):
            yield at + unit, float(_UNITS[units + unit])
    if bits & ~(POINTS | POINTS << OTHER):
        yield base + _PER_SIDE - 2, scale * count(state, BAR) / 2
        yield base + _PER_SIDE - 1, scale * count(state, OFF) * (1 / CHECKERS)
        yield base + _TURN - 2, scale * count(state, OTHER + BAR) / 2
        yield base + _TURN - 1, scale * count(state, OTHER + OFF) * (1 / CHECKERS)


def classic(state: Position) -> Features:
    """Of the two units for whose turn it is, the first is always on."""
    yield _TURN, 1.0
    yield from board_units(state, occupied(state), 0, 1)


def expert(state: Position) -> Features:
    yield _board_at(state) + _TURN, 1.0
    yield from _expert(state, occupied(state))


def changed_expert(before: Position, after: Position) -> Features:
    bits = changed_points(before, after)
    if in_contact(before) != in_contact(after):
        was, bits = _board_at(before), occupied(after)
        yield from board_units(before, occupied(before), was, 0)
        for index in range(was + _TURN, EXPERT_COUNT if was else _RACE_BOARD):
            yield index, 0.0
        yield _board_at(after) + _TURN, 1.0
    yield from _expert(after, bits)


@options(inline=True)
def _board_at(state: Position) -> int:
    return 0 if in_contact(state) else _RACE_BOARD


@options(inline=True)
def _expert(state: Position, bits: int) -> Features:
    yield from board_units(state, bits, _board_at(state), 1)
    mine, theirs = pips(state, SIDE), pips(state, SIDE << OTHER)
    if in_contact(state):
        yield from _contact(state, mine, _CONTACT)
        yield from _contact(turned(state), theirs, _CONTACT + _CONTACT_MEASURES)
        yield _RACE_BOARD - 1, _lead(mine, theirs)
    else:
        yield from _race(state, mine, _RACE)
        yield from _race(turned(state), theirs, _RACE + _RACE_MEASURES)
        yield EXPERT_COUNT - 2, _lead(mine + _waste(state), theirs + _waste(turned(state)))
        yield EXPERT_COUNT - 1, (theirs - mine) * 0.02


@options(inline=True)
def _lead(mine: int, theirs: int) -> float:
    """The lead in a race, with half a roll for moving first, against how much luck is left."""
    lead = (theirs - mine + 4) / math.sqrt(mine + theirs + 1)
    return lead / (1.0 + 0.4 * abs(lead))


@options(inline=True)
def _waste(state: Position) -> int:
    """Roughly the pips that checkers on low points, and gaps on high ones, will cost."""
    return 2 * count(state, 1) + count(state, 2) + popcount(~occupied(state) & 0b1110000)


@options(inline=True)
def _race(state: Position, distance: int, at: int) -> Features:
    mine, outside = occupied(state) & SIDE, SIDE & ~0x7F
    stragglers, left = count_on(state, outside), CHECKERS - count(state, OFF)
    crossovers = stragglers + count_on(state, SIDE & -1 << 13) + count_on(state, SIDE & -1 << 19)
    yield at, distance * 0.02
    yield at + 1, float(mine & 1)
    yield at + 2, float(left & 1)
    yield at + 3, 1.0 / (1 + (left + 1 >> 1))
    yield at + 4, math.sqrt(pips(state, outside) - 6 * stragglers) * 0.25
    yield at + 5, (crossovers + 2 >> 1) * 0.25
    yield at + 6, max(highest_bit(mine) - 18, 0) * 0.25


@options(inline=True)
def _contact(state: Position, distance: int, at: int) -> Features:
    """Measures of the side to move, which `turned` makes serve for the other side too."""
    mine, anchors = occupied(state) & SIDE, made(state) & POINTS
    theirs, blocks = facing(occupied(state) >> OTHER), facing(made(state) >> OTHER) & POINTS
    rear, their_rear, on_bar = highest_bit(mine), lowest_bit(theirs), count(state, BAR)
    hitting, twice, loss = _shots(mine, on_bar, POINTS & ~blocks, theirs & POINTS & ~blocks)
    yield at, hitting * (1 / 18)
    yield at + 1, twice * (1 / 18)
    yield at + 2, loss * (1 / 200)
    yield at + 3, distance * 0.01
    yield at + 4, rear * (1 / 12)
    yield at + 5, float(mine & 1)
    closed = popcount(blocks >> 19)
    yield at + 6, closed * closed * (1 / 18)
    yield at + 7, closed * closed * min(on_bar, 2) * (1 / 18)
    yield at + 8, _escaping(blocks, rear)
    yield at + 9, min(_escaping(blocks, BAR), _escaping(blocks, 23), _escaping(blocks, 21))
    yield at + 10, _longest_run(blocks & (1 << rear) - 1) * 0.25
    yield at + 11, max(highest_bit(anchors) - 12, 0) * (1 / 8)
    yield at + 12, (BAR - lowest_bit(anchors & -1 << 18 | 1 << BAR)) * (1 / 5)
    yield at + 13, popcount(anchors >> 19) * 0.5
    yield at + 14, count_on(state, SIDE & -1 << 19) * (1 / 3)
    engaged = SIDE & -2 << their_rear  # the checkers that have still to pass the last opponent
    yield at + 15, count_on(state, engaged) * (1 / 8)
    yield at + 16, popcount(mine & ~anchors & engaged & POINTS) * 0.5
    outfield = 0x3FF80  # points 7 to 17, whose checkers can move before the board must break
    yield at + 17, math.sqrt(pips(state, outfield) - 5 * count_on(state, outfield)) * (1 / 6)
    yield at + 18, count_on(state, 0b1110) * 0.25
    yield at + 19, popcount(mine & ~anchors & HOME) * 0.5
    spares = mine & ~anchors | state.ones & state.twos | state.fours | state.eights
    yield at + 20, popcount(spares & 0xFF0) * (1 / 3)


@options(inline=True)
def _escaping(blocks: int, point: int) -> float:
    return float(_ESCAPES[blocks << 12 >> point & 0xFFF])


@options(inline=True)
def _longest_run(points: int) -> int:
    length = 0
    for _ in range(6):
        length += points != 0
        points &= points >> 1
    return length


@options(inline=True)
def _shots(mine: int, on_bar: int, landings: int, blots: int) -> tuple[int, int, int]:
    """Of 36 rolls: how many hit, how many have two blots to hit, and the pips that they take."""
    if not blots:
        return 0, 0, 0
    hitting, twice, loss = 0, 0, 0
    first = 1 << BAR if on_bar else mine
    free = -int(on_bar < 2)
    for high in range(1, 7):
        by_high = first >> high & landings
        after_high = (mine | by_high) & -int(by_high != 0) & free
        for low in range(1, high):
            by_low = first >> low & landings
            after_low = (mine | by_low) & -int(by_low != 0) & free
            hit = (by_high | by_low | after_high >> low | after_low >> high) & blots
            hitting, twice = hitting + 2 * (hit != 0), twice + 2 * (hit & hit - 1 != 0)
            loss += 2 * highest_bit(hit | 1)
        reach = by_high
        for entered in range(1, 4):
            reach |= (reach | mine) >> high & landings & -int((by_high != 0) & (on_bar <= entered))
        hit = reach & blots
        hitting, twice = hitting + (hit != 0), twice + (hit & hit - 1 != 0)
        loss += highest_bit(hit | 1)
    return hitting, twice, loss
