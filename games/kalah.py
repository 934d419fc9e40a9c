"""Kalah, with each player's side of the board in one word.

A side has one byte for each pit, in the order of sowing, and then one for the store. An action is a
pit, from 0; the notation counts from 1.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Final, NamedTuple

import numpy as np

from games.notation import split_moves
from planning import Model
from planning.compiler.primitives import mix, popcount, wrap
from planning.randomness import below

MAX_PITS = 7
MAX_SEEDS = 127
"""On the whole board, so that the top bit of every byte is free."""

_ONES = 0x0101010101010101
_COUNTS = 16  # features tell apart pits of up to 15 seeds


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
    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        pits, seeds = self.pits, self.seeds
        whole = isinstance(pits, int) and isinstance(seeds, int)
        if not (whole and 1 <= pits <= MAX_PITS and 0 < 2 * pits * seeds <= MAX_SEEDS):
            raise ValueError(
                f"Kalah with {pits!r} pits of {seeds!r} seeds is not supported: it needs 1 to "
                f"{MAX_PITS} pits a side, and 2 to {MAX_SEEDS} seeds in all"
            )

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
        pits, circuit = self.pits, 2 * self.pits + 1
        held = _seeds(state.mine, action)
        # Sow as if from before the first pit, and take back what that put up to the emptied one.
        reach = action + held
        laps = reach // circuit
        last = reach - laps * circuit
        mine = state.mine - (held << 8 * action) + _ones(min(last, pits) + 1) - _ones(action + 1)
        mine += laps * (_ones(pits) << 8 | 1)
        theirs = state.theirs + laps * _ones(pits) + _ones(max(last - pits, 0))
        # The rest is arithmetic too, because in random play each branch is a coin toss.
        own = min(last, pits - 1)
        facing = _seeds(theirs, pits - 1 - own)
        captures = -int((last < pits) & (_seeds(mine, own) == 1) & (facing > 0))
        mine += (facing + 1 << 8 * pits) - (1 << 8 * own) & captures
        theirs -= facing << 8 * (pits - 1 - own) & captures
        passes = int(last != pits)
        if self._in_pits(mine) == 0 or self._in_pits(theirs) == 0:
            mine, theirs = self._stored(mine), self._stored(theirs)
            reward = float(max(-1, min(mine - theirs, 1)))
        else:
            reward = 0.0
        swap = (mine ^ theirs) & -passes
        return Position(mine ^ swap, theirs ^ swap, state.turn ^ passes), reward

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
        now, half = Position(state.mine, state.theirs, state.turn), self.pits * self.seeds
        while not self.terminal(now) and max(now.mine, now.theirs) >> 8 * self.pits <= half:
            now = self.step(now, self.random_action(now, rng))[0]
        lead = max(-1, min(self._lead(now), 1))
        return float(lead if now.turn == state.turn else -lead)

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
        state: Position
        if "/" not in text:
            state = super().parse(" ".join(split_moves(text)))
            return state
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

    def format_action(self, state: Position, action: int) -> str:
        return str(action + 1)


def _seeds(side: int, hole: int) -> int:
    return side >> 8 * hole & 255


def _ones(holes: int) -> int:
    """One seed in each of the first 0 to 8 holes."""
    return _ONES >> 32 - 4 * holes >> 32 - 4 * holes
