"""Positions and moves to and from python-chess, which reads and writes every notation."""

import chess

from games.chess.moves import play, settled
from games.chess.position import (
    EN_PASSANT_RANK,
    KING,
    PLAYING,
    REPEATED,
    Position,
    decode,
    encode,
    flipped,
    piece_on,
    pieces,
    position_key,
)  # fmt: skip
from planning.compiler.primitives import lowest_bit, wrap

FIFTY_MOVES = 100
_MOST_PLIES = 1 << 40


class Played(Position):
    """A position that remembers how it arose, as far back as it could repeat."""

    history: tuple[Position, ...] = ()


def remembering(at: Position, before: Position) -> Played:
    """`at`, one move after `before`, and marked if it has now occurred three times."""
    history = (*getattr(before, "history", ()), Position(*before))[-at.clock :] if at.clock else ()
    if len(history) >= 8 and sum(at[:8] == earlier[:8] for earlier in history[-2::-2]) >= 2:
        at = at._replace(status=REPEATED)
    played = Played(*at)
    played.history = history
    return played


def from_board(board: chess.Board) -> Position:
    """The state of a board, with its history. An impossible position is refused with the reason."""
    variant = "Chess960" if board.chess960 else board.aliases[0]
    if board.chess960 or board.uci_variant != "chess":
        raise ValueError(f"this is {variant}, and only standard chess is supported")
    earlier = board.copy(stack=min(board.halfmove_clock, 2 * FIFTY_MOVES))
    moves = [earlier.pop() for _ in range(len(earlier.move_stack))]
    at = _position(board)
    if not all(moves):  # no repetition counts across a null move
        return at
    played = _position(earlier) if moves else at
    for move in reversed(moves):
        played = remembering(play(played, from_move(played, move)), played)
    return played if position_key(played) == position_key(at) else at


def _position(board: chess.Board) -> Position:
    # A check that no move could have given does no harm, and test suites have them.
    status = chess.Status(board.status() & ~chess.STATUS_IMPOSSIBLE_CHECK)
    if status:
        faults = [(fault.name or "").lower().replace("_", " ") for fault in status]
        reason = ", ".join(faults).replace(
            "opposite check", "the side that is not to move is in check"
        )
        raise ValueError(f"{board.fen(en_passant='fen')} is impossible: {reason}")
    en_passant = 0 if board.ep_square is None else 1 << board.ep_square
    boards = (
        board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK], board.pawns, board.knights,
        board.bishops | board.queens, board.rooks | board.queens, board.kings,
        board.castling_rights | en_passant,
    )  # fmt: skip
    counts = min(board.halfmove_clock, _MOST_PLIES), min(board.ply(), _MOST_PLIES) & ~1
    at = Position._make((*map(wrap, boards), 0, *counts, PLAYING))
    return settled(at if board.turn == chess.WHITE else flipped(at))


def to_board(at: Position) -> chess.Board:
    """A board with no move stack."""
    black = bool(at.ply & 1)
    white = flipped(at) if black else at
    board = chess.Board(None)
    for piece in range(KING + 1):
        for colour, side in (chess.WHITE, white.mine), (chess.BLACK, white.theirs):
            for square in chess.SquareSet(pieces(white, piece) & side):
                board.set_piece_at(square, chess.Piece(piece + 1, colour))
    board.turn, board.castling_rights = not black, white.rights & chess.BB_CORNERS
    if at.rights & EN_PASSANT_RANK:
        board.ep_square = lowest_bit(at.rights & EN_PASSANT_RANK) ^ 56 * black
    board.halfmove_clock, board.fullmove_number = at.clock, at.ply // 2 + 1
    return board


def to_move(at: Position, action: int) -> chess.Move:
    """An action as python-chess's move."""
    origin, target, piece, becomes = decode(action)
    flip = 56 * (at.ply & 1)
    return chess.Move(origin ^ flip, target ^ flip, becomes + 1 if becomes != piece else None)


def from_move(at: Position, move: chess.Move) -> int:
    """The action that a move would be. Whether it is legal is not checked."""
    flip = 56 * (at.ply & 1)
    piece = piece_on(at, move.from_square ^ flip)
    becomes = move.promotion - 1 if move.promotion else piece
    return encode(move.from_square ^ flip, move.to_square ^ flip, piece, becomes)
