"""Othello on bitboards.

Boards are signed 64-bit integers, with a1 as bit 0 and b1 as bit 1. An action is a cell's bit, or
`PASS`, which is the one legal action of a player who cannot place a disc.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from games import svg
from games.bitboards import nth_bit
from games.notation import cell_name, read_grid, split_moves, write_grid
from games.othello_features import OthelloFeatures
from planning.compiler.primitives import lowest_bit, mix, popcount, shift_right, wrap
from planning.randomness import below

PASS = 64
_INNER_COLUMNS = 0x7E7E7E7E7E7E7E7E  # a run through these cannot wrap into the next row


class Position(NamedTuple):
    """An Othello state. `position` makes one from the discs."""

    mine: int
    """The discs of the player to move."""
    theirs: int
    turn: int
    """0 for Black, who starts."""
    moves: int
    """The cells where the player to move may place a disc."""
    over: bool


def position(mine: int, theirs: int, turn: int) -> Position:
    """The state with these discs."""
    moves = legal_moves(mine, theirs)
    return Position(mine, theirs, turn, moves, moves == 0 and legal_moves(theirs, mine) == 0)


def legal_moves(mine: int, theirs: int) -> int:
    """The cells where the owner of `mine` may place a disc."""
    inner = theirs & _INNER_COLUMNS
    ends = _ends(mine, inner, 1) | _ends(mine, inner, 7) | _ends(mine, inner, 9)
    return (ends | _ends(mine, theirs, 8)) & ~(mine | theirs)


def flipped(mine: int, theirs: int, cell: int) -> int:
    """The discs that turn over when the owner of `mine` places one on `cell`."""
    disc, inner = wrap(1 << cell), theirs & _INNER_COLUMNS
    discs = _enclosed(disc, mine, inner, 1) | _enclosed(disc, mine, inner, 7)
    return discs | _enclosed(disc, mine, inner, 9) | _enclosed(disc, mine, theirs, 8)


def _runs(origins: int, discs: int, shift: int) -> tuple[int, int]:
    """The unbroken runs of `discs` that start beside `origins`, up the board and down it."""
    up, down = discs & wrap(origins << shift), discs & shift_right(origins, shift)
    up, down = up | discs & wrap(up << shift), down | discs & shift_right(down, shift)
    above = discs & wrap(discs << shift)
    beneath = shift_right(above, shift)
    for _ in range(2):  # two cells at a time, to the longest run of six
        up |= above & wrap(up << 2 * shift)
        down |= beneath & shift_right(down, 2 * shift)
    return up, down


def _ends(mine: int, theirs: int, shift: int) -> int:
    up, down = _runs(mine, theirs, shift)
    return wrap(up << shift) | shift_right(down, shift)


def _enclosed(disc: int, mine: int, theirs: int, shift: int) -> int:
    up, down = _runs(disc, theirs, shift)
    up &= -int(mine & wrap(up << shift) != 0)
    return up | down & -int(mine & shift_right(down, shift) != 0)


@dataclass(frozen=True)
class Othello(OthelloFeatures):
    """Whoever has more discs when neither player can move wins 1."""

    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("X", "O")

    def start(self) -> Position:
        return position(1 << 28 | 1 << 35, 1 << 27 | 1 << 36, 0)

    def player(self, state: Position) -> int:
        return state.turn

    def terminal(self, state: Position) -> bool:
        return state.over

    def actions(self, state: Position) -> Iterator[int]:
        moves = state.moves
        if moves == 0:
            yield PASS
        while moves:
            yield lowest_bit(moves)
            moves &= wrap(moves - 1)

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        mine, theirs = state.mine, state.theirs
        if action != PASS:
            discs = flipped(mine, theirs, action)
            mine, theirs = mine | discs | wrap(1 << action), theirs ^ discs
        after = position(theirs, mine, 1 - state.turn)
        lead = popcount(mine) - popcount(theirs) if after.over else 0
        return after, float(max(-1, min(lead, 1)))

    def key(self, state: Position) -> int:
        return wrap(mix(state.mine) + state.turn) ^ mix(mix(state.theirs))

    def plies_left(self, state: Position) -> int:
        return 2 * popcount(~(state.mine | state.theirs))  # a pass may come before every disc

    def random_action(self, state: Position, rng: np.random.Generator) -> int:
        moves = state.moves
        return nth_bit(moves, below(rng, popcount(moves))) if moves else PASS

    def validate(self, state: Position) -> None:
        mine, theirs, turn, _, _ = state
        if mine != wrap(mine) or theirs != wrap(theirs) or mine & theirs or turn not in (0, 1):
            raise ValueError("it needs two signed 64-bit boards that share no cell, and a turn")
        if tuple(state) != position(mine, theirs, turn):
            raise ValueError("the legal moves, or whether the game is over, do not match the discs")

    def parse(self, text: str) -> Position:
        """The position after moves such as "f5 d6 c3", or one that `format` wrote.

        A list of moves may leave out the passes, as game records do.
        """
        if "/" in text:
            board, turn = text.strip()[:-1], text.strip()[-1].upper()
            if turn not in "XO" or not board[-1:].isspace():
                raise ValueError(f"{text!r:.80} must end with a space and X or O, the one to move")
            black, white = map(wrap, read_grid(board, 8, 8))
            return position(black, white, 0) if turn == "X" else position(white, black, 1)
        state = self.start()
        for move in split_moves(text):
            if not state.moves and not state.over and move.lower() != "pass":
                state = self.step(state, PASS)[0]
            state = self.step(state, self.parse_action(state, move))[0]
        return state

    def format(self, state: Position) -> str:
        """Rows 1 to 8, with X for Black, and then who is to move."""
        mine, theirs, turn, _, _ = state
        black, white = (theirs, mine) if turn else (mine, theirs)
        return f"{write_grid(black, white, 8, 8)} {'XO'[turn]}"

    def draw(self, state: Position) -> str:
        rows = self._marked(state)
        lines = [f"{number} {' '.join(row)}" for number, row in enumerate(rows, 1)]
        marks = "".join(rows)
        return "\n".join(
            ["  a b c d e f g h", *lines, f"X {marks.count('X')}, O {marks.count('O')}"]
        )

    def draw_svg(self, state: Position) -> str:
        colours = {"X": svg.INK, "O": "white", "*": "white" if state[2] else svg.INK}
        return svg.disc_grid(self._marked(state), colours, "#2e8b57", "abcdefgh", "12345678")

    def _marked(self, state: Position) -> list[str]:
        """The rows, with `*` where a disc may be placed."""
        cells = self.format(state)[:-2].replace("/", "")
        cells = "".join("*" if state[3] >> n & 1 else mark for n, mark in enumerate(cells))
        return [cells[at : at + 8] for at in range(0, 64, 8)]

    def format_action(self, state: Position, action: int) -> str:
        return "pass" if action == PASS else cell_name(action, 8)
