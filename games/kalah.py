"""Kalah, with each player's side of the board in one word.

A side has one byte for each pit, in the order of sowing, and then one for the store. An action is a
pit, from 0; the notation counts from 1.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from games import svg
from games.notation import split_moves
from planning import Model
from planning.compiler.primitives import mix, popcount, shift_right, wrap
from planning.parameters import set_wholes
from planning.randomness import below, next_bits

MAX_PITS = 7
MAX_SEEDS = 127
"""On the whole board, so that the top bit of every byte is free."""

_ONES = 0x0101010101010101
_COUNTS = 16  # features tell apart pits of up to 15 seeds

# What sowing does is tabulated by pit and seeds. Each of these starts a column of the table.
_ROWS = (MAX_PITS + 1) * (MAX_SEEDS + 1)
_MINE, _THEIRS = 0, _ROWS  # what is added to each side
_LAST = 2 * _ROWS  # the pit that must have been empty for a capture, as a mask
_FACING = 3 * _ROWS  # the pit that is captured then, as a mask
_TO_STORE = 4 * _ROWS  # the shift from that pit to a store
_CAPTOR = 5 * _ROWS  # what moves the capturing seed to the store
_PASSES = 6 * _ROWS  # 1 if the turn passes


class Position(NamedTuple):
    """A Kalah state. When it is over, all seeds are in the stores."""

    mine: int
    """The side of the player to move."""
    theirs: int
    turn: int


@dataclass(frozen=True)
class Kalah(Model):
    """Whoever stores more seeds wins 1.

    A last seed in one's store earns another turn. A last seed in an empty pit of one's own captures
    itself and the seeds opposite, if there are any. An empty side ends the game.
    """

    pits: Final[int] = 6
    seeds: Final[int] = 4
    sowings: NDArray[np.int64] = field(init=False, repr=False, compare=False)
    triples: NDArray[np.uint8] = field(init=False, repr=False, compare=False)
    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("the bottom row", "the top row")

    def __post_init__(self) -> None:
        set_wholes(self, pits=(1, MAX_PITS))
        set_wholes(self, seeds=(1, MAX_SEEDS // (2 * self.pits)))
        pits = self.pits
        triples = list(itertools.product(range(pits), repeat=3))
        object.__setattr__(self, "triples", np.array(triples, np.uint8).ravel())
        object.__setattr__(self, "sowings", _all_sowings(pits))

    @property
    def feature_count(self) -> int:
        return 2 + 2 * self.pits * _COUNTS

    def start(self) -> Position:
        side = self.seeds * _ones(self.pits)
        return Position(side, side, 0)

    def player(self, state: Position) -> int:
        return state.turn

    def terminal(self, state: Position) -> bool:
        return self._in_pits(state.mine) == 0

    def actions(self, state: Position) -> Iterator[int]:
        for pit in range(self.pits):
            if _seeds(state.mine, pit):
                yield pit

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        mine, theirs, passes = self._play(state.mine, state.theirs, _sowing(state.mine, action & 7))
        turn = state.turn ^ passes
        if self._in_pits(mine) and self._in_pits(theirs):
            return Position(mine, theirs, turn), 0.0
        end = Position(self._stored(mine), self._stored(theirs), turn)
        return end, _result(end, state.turn)

    def _play(self, mine: int, theirs: int, sowing: int) -> tuple[int, int, int]:
        """The sides of the next player and of the other, and 1 if the turn has passed.

        Captures are masked in, because in random play a branch on one would be a coin toss.
        """
        sowings = self.sowings
        theirs += int(sowings[_THEIRS + sowing])
        facing = theirs & int(sowings[_FACING + sowing])
        facing &= (mine & int(sowings[_LAST + sowing])) - 1 >> 63
        prize = (facing << int(sowings[_TO_STORE + sowing])) + int(sowings[_CAPTOR + sowing])
        mine += int(sowings[_MINE + sowing]) + (prize & -int(facing != 0))
        theirs -= facing
        passes = int(sowings[_PASSES + sowing])
        return theirs if passes else mine, mine if passes else theirs, passes

    def key(self, state: Position) -> int:
        return mix(state.mine) ^ wrap(state.theirs << 1 | state.turn)

    def priority(self, state: Position, action: int) -> int:
        """Extra turns first, and those from the store outwards, so that none spoils another."""
        last = (action + _seeds(state.mine, action)) % (2 * self.pits + 1)
        return action + 1 if last == self.pits else 0

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        ones = _ones(self.pits)
        filled = self._in_pits(state.mine) + 127 * ones >> 7 & ones
        rank = below(rng, popcount(filled))
        # Each byte counts the filled pits up to it. Those of at most `rank` come before the choice.
        counts = self._in_pits(filled * ones)
        return popcount((128 + rank) * ones - counts & 128 * ones)

    def rollout(self, state: Position, rng: np.random.Generator) -> float:
        """A random game, which stops as soon as a store holds over half of the seeds."""
        mine, theirs, turn = state
        pits, majority = self.pits, self.pits * self.seeds + 1 << 8 * self.pits
        bits = mix(below(rng, 1 << 53))
        while max(mine, theirs) < majority and self._in_pits(mine) and self._in_pits(theirs):
            # The first of three random pits that has seeds. If none has, nothing happens.
            bits = next_bits(bits)
            draws = 3 * (shift_right(bits, 32) * (pits * pits * pits) >> 32)
            sowing = _sowing(mine, int(self.triples[draws]))
            for draw in (1, 2):
                pit = int(self.triples[draws + draw])
                sowing ^= (sowing ^ _sowing(mine, pit)) & -int(_seeds(mine, pit) != 0)
            mine, theirs, passes = self._play(mine, theirs, sowing)
            turn ^= passes
        return _result(Position(self._stored(mine), self._stored(theirs), turn), state.turn)

    def evaluate(self, state: Position) -> float:
        """The lead in the stores, scaled to lie between a loss and a win."""
        return self._lead(state) / (2 * self.pits * self.seeds + 1)

    def features(self, state: Position) -> Iterator[tuple[int, float]]:
        """A constant, the lead in the stores, and for each pit how many seeds it holds."""
        yield 0, 1.0
        yield 1, self._lead(state) / self.pits
        for pit in range(self.pits):
            yield 2 + 2 * pit * _COUNTS + min(_seeds(state.mine, pit), _COUNTS - 1), 1.0
            yield 2 + (2 * pit + 1) * _COUNTS + min(_seeds(state.theirs, pit), _COUNTS - 1), 1.0

    def _in_pits(self, side: int) -> int:
        return side & (1 << 8 * self.pits) - 1

    def _lead(self, state: Position) -> int:
        return _seeds(state.mine, self.pits) - _seeds(state.theirs, self.pits)

    def _stored(self, side: int) -> int:
        """A side with all of its seeds in its store."""
        return _seeds(side * _ONES, self.pits) << 8 * self.pits

    def validate(self, state: Position) -> None:
        mine, theirs, turn = state
        if min(mine, theirs) < 0 or (mine | theirs) >> 8 * (self.pits + 1) or turn not in (0, 1):
            raise ValueError(f"it needs two sides of {self.pits} pits and a store, and a turn")
        self._check_total(self._holes(mine) + self._holes(theirs))
        if (self._in_pits(mine) == 0) != (self._in_pits(theirs) == 0):
            raise ValueError("one side is empty, so the other's seeds belong in its store")

    def _check_total(self, holes: list[int]) -> None:
        if sum(holes) != 2 * self.pits * self.seeds:
            raise ValueError(f"it has {sum(holes)} seeds, not {2 * self.pits * self.seeds}")

    def _holes(self, side: int) -> list[int]:
        return [_seeds(side, hole) for hole in range(self.pits + 1)]

    def parse(self, text: str) -> Position:
        """The position after pits such as "3 6 2", or one that `format` wrote."""
        if "/" not in text:
            return Position(*super().parse(" ".join(split_moves(text))))
        parts = [re.findall(r"[^\s,()]+", part) for part in text.split("/")]
        shaped = [len(part) for part in parts] == [self.pits + 1, self.pits + 1, 1]
        if (
            not shaped
            or not "".join(parts[0] + parts[1]).isdecimal()
            or parts[2] not in (["1"], ["2"])
        ):
            raise ValueError(f"{text!r:.80} is not a position like {self.format(self.start())!r}")
        self._check_total([int(seeds) for seeds in parts[0] + parts[1]])
        first, second = (int.from_bytes(map(int, side), "little") for side in parts[:2])
        state = Position(first, second, 0) if parts[2] == ["1"] else Position(second, first, 1)
        self.validate(state)
        return state

    def _sides(self, state: Position) -> tuple[list[int], list[int]]:
        mine, theirs, turn = state
        return self._holes(theirs if turn else mine), self._holes(mine if turn else theirs)

    def format(self, state: Position) -> str:
        """Each player's pits and (store), and then who is to move, from 1."""
        sides = [f"{' '.join(map(str, side[:-1]))} ({side[-1]})" for side in self._sides(state)]
        return f"{sides[0]} / {sides[1]} / {state[2] + 1}"

    def draw(self, state: Position) -> str:
        """The first player's side is at the bottom, and seeds go anticlockwise."""
        first, second = self._sides(state)
        names = range(1, self.pits + 1)

        def row(cells: Iterator[int], shape: str) -> str:
            return "    " + "".join(shape.format(cell) for cell in cells).rstrip()

        return "\n".join(
            [
                row(reversed(names), " {:2} "),
                row(reversed(second[:-1]), "({:2})"),
                f"[{second[-1]:2}]{'    ' * self.pits}[{first[-1]:2}]",
                row(iter(first[:-1]), "({:2})"),
                row(iter(names), " {:2} "),
            ]
        )

    def draw_svg(self, state: Position) -> str:
        width = self.pits + 2.8
        parts = [svg.box(0.2, 0.6, width - 0.4, 2.2, svg.WOOD)]
        for player, side in enumerate(self._sides(state)):
            ahead = -1 if player else 1  # the second player's side is the first's, turned round
            for hole, seeds in enumerate(side):
                x, store = width / 2 + ahead * (hole - (self.pits - 1) / 2), hole == self.pits
                x, y = (x + ahead * 0.1, 1.7) if store else (x, 1.7 + ahead * 0.5)
                fill = "white" if player == state[2] else "#ecd9b8"
                parts += [svg.disc(x, y, fill, 0.5 if store else 0.4), svg.text(x, y, seeds, 0.42)]
                parts += [] if store else [svg.text(x, 1.7 + ahead * 1.4, hole + 1)]
        return svg.picture(width, 3.4, parts, self.format(state))

    def format_action(self, state: Position, action: int) -> str:
        return str(action + 1)


def _seeds(side: int, hole: int) -> int:
    return side >> 8 * hole & 255


def _ones(holes: int) -> int:
    """One seed in each of the first holes."""
    return _ONES >> 64 - 8 * holes


def _result(end: Position, player: int) -> float:
    lead = max(-1, min(end.mine - end.theirs, 1))
    return float(lead * (1 - 2 * (end.turn ^ player)))


def _sowing(side: int, pit: int) -> int:
    """The row of the table for a move."""
    return 8 * _seeds(side, pit) + pit


@functools.cache
def _all_sowings(pits: int) -> NDArray[np.int64]:
    table, store, circuit = np.zeros(_PASSES + _ROWS, np.int64), 1 << 8 * pits, 2 * pits + 1
    for pit in range(pits):
        mine = theirs = 0
        for held in range(1, MAX_SEEDS + 1):
            last, row = (pit + held) % circuit, held << 3 | pit
            if last <= pits:
                mine += 1 << 8 * last
            else:
                theirs += 1 << 8 * (last - pits - 1)
            table[_MINE + row], table[_THEIRS + row] = mine - (held << 8 * pit), theirs
            table[_PASSES + row] = last != pits
            if last < pits and held <= circuit:  # after a whole lap the pit is not empty
                table[_LAST + row] = 0 if last == pit else 255 << 8 * last
                table[_FACING + row] = 255 << 8 * (pits - 1 - last)
                table[_TO_STORE + row] = 8 * (last + 1)
                table[_CAPTOR + row] = store - (1 << 8 * last)
    table.flags.writeable = False
    return table
