"""A position, always seen from the side of the player to move, who plays up the board.

A move is `origin | target << 6 | piece << 12 | becomes << 15`, in that same frame.
"""

from typing import NamedTuple

from games.chess import attacks
from planning.compiler.primitives import lowest_bit, mix, swap_bytes, wrap

PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(6)
PLAYING, NO_MOVES, REPEATED = range(3)
EN_PASSANT_RANK = 0xFF << 40


class Position(NamedTuple):
    """A chess state. For Black's turn the ranks are flipped."""

    mine: int
    theirs: int
    pawns: int
    knights: int
    diagonals: int
    """Bishops and queens."""
    straights: int
    """Rooks and queens."""
    kings: int
    rights: int
    """The rooks that may castle, and the square where a pawn can be taken en passant."""
    checkers: int
    clock: int
    """Plies since a capture or a pawn's move."""
    ply: int
    """Plies since the game began. It is even on White's turn."""
    status: int


def encode(origin: int, target: int, piece: int, becomes: int) -> int:
    return origin | target << 6 | piece << 12 | becomes << 15


def decode(move: int) -> tuple[int, int, int, int]:
    return move & 63, move >> 6 & 63, move >> 12 & 7, move >> 15


def flipped(at: Position) -> Position:
    """The same pieces from the opponent's side, with no checkers."""
    return Position(
        swap_bytes(at.theirs),
        swap_bytes(at.mine),
        swap_bytes(at.pawns),
        swap_bytes(at.knights),
        swap_bytes(at.diagonals),
        swap_bytes(at.straights),
        swap_bytes(at.kings),
        swap_bytes(at.rights),
        0,
        at.clock,
        at.ply + 1,
        PLAYING,
    )


def pieces(at: Position, piece: int) -> int:
    """Both sides' pieces of one kind."""
    if piece <= KNIGHT:
        return at.knights if piece == KNIGHT else at.pawns
    if piece <= ROOK:
        return at.straights & ~at.diagonals if piece == ROOK else at.diagonals & ~at.straights
    return at.kings if piece == KING else at.diagonals & at.straights


def piece_on(at: Position, square: int) -> int:
    """The kind of piece on a square. An empty one gives `PAWN`, which suits en passant."""
    diagonal, straight = at.diagonals >> square & 1, at.straights >> square & 1
    sliding = BISHOP * diagonal + ROOK * straight - (diagonal & straight)
    return (at.knights >> square & 1) + sliding + KING * (at.kings >> square & 1)


def my_king(at: Position) -> int:
    return lowest_bit(at.kings & at.mine)


def attackers(at: Position, square: int, occupied: int) -> int:
    """The opponent's pieces that attack a square, if `occupied` were the occupied squares."""
    found = attacks.pawn_captures(attacks.bit(square)) & at.pawns
    found |= attacks.knight(square) & at.knights | attacks.king(square) & at.kings
    found |= attacks.bishop(square, occupied) & at.diagonals
    return (found | attacks.rook(square, occupied) & at.straights) & at.theirs


def position_key(at: Position) -> int:
    """Equal for positions that count as the same for repetition."""
    key = mix(at.mine) ^ mix(wrap(3 * at.pawns + 1)) ^ mix(wrap(5 * at.knights + 2))
    key ^= mix(wrap(7 * at.diagonals + 3)) ^ mix(wrap(9 * at.straights + 4))
    return key ^ mix(wrap(11 * at.kings + 5)) ^ mix(wrap(13 * at.rights + 6 + (at.ply & 1)))


def lacks_material(at: Position) -> bool:
    """Whether no mate is possible: at most one minor piece, or only bishops on one colour."""
    if at.pawns | at.straights:
        return False
    if at.knights:
        return attacks.without_lowest(at.knights | at.diagonals) == 0
    return at.diagonals & attacks.LIGHT_SQUARES in (0, at.diagonals)
