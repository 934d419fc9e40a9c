"""Quiet positions labelled with their games' results, for `search.fit_evaluator`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from games.chess import notation
from games.chess.files import is_pgn, read_epd, read_pgn
from games.chess.game import Chess
from games.chess.moves import WORTH, play
from games.chess.position import Position, attackers, decode, piece_on
from planning import FormatError
from planning.compiler.primitives import wrap
from planning.files import StrPath

_FOR_WHITE = {"1-0": 1.0, "1/2-1/2": 0.0, "1/2": 0.0, "0-1": -1.0}
_OFF_THE_BOARD = ("time forfeit", "abandoned", "rules infraction")


def labelled_positions(path: StrPath) -> tuple[list[Position], NDArray[np.float64]]:
    """The quiet positions of a PGN or EPD file, and each one's result for the player to move.

    A position is quiet if its player is not in check and cannot win material at once. An EPD
    line's result is its `c9`. Games that are unfinished, or were forfeited, are left out.
    """
    game, states, values = Chess(), [], []
    for state, result in _from_pgn(path) if is_pgn(path) else _from_epd(path):
        if not game.terminal(state) and _is_quiet(game, state):
            states.append(state)
            values.append(0.0 - result if game.player(state) else result)
    if not states:
        raise FormatError(f"{path} has no quiet position from a game that was played to a result")
    return states, np.array(values)


def _from_pgn(path: StrPath) -> Iterator[tuple[Position, float]]:
    for _, headers, board in read_pgn(path):
        result = _FOR_WHITE.get(headers["Result"])
        forfeited = headers.get("Termination", "").lower() in _OFF_THE_BOARD
        if result is None or forfeited or not all(board.move_stack):
            continue
        state = notation.from_board(board.root())
        for move in board.move_stack:
            yield state, result
            state = play(state, notation.from_move(state, move))
        yield state, result


def _from_epd(path: StrPath) -> Iterator[tuple[Position, float]]:
    for line, board, operations in read_epd(path):
        result = _FOR_WHITE.get(str(operations.get("c9")).strip())
        if result is not None:
            yield notation.from_board(board), result
        elif operations.get("c9") != "*":
            raise FormatError(f'{path}, line {line} needs a result: c9 "1-0", "0-1" or "1/2-1/2"')


def _is_quiet(game: Chess, state: Position) -> bool:
    if game.must_act(state):
        return False
    for action in game.noisy_actions(state):
        origin, target, piece, becomes = decode(action)
        even = becomes == piece and WORTH[piece_on(state, target)] <= WORTH[piece]
        occupied = (state.mine | state.theirs) & ~wrap(1 << origin)
        if game.priority(state, action) > 0 and not (even and attackers(state, target, occupied)):
            return False
    return True
