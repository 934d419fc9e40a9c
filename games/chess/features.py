"""What the default evaluator sees.

Every term has a weight for the opening and one for the endgame, blended by the material left. Terms
are listed for each side from its own end of the board, and the opponent's count negatively.
"""

import itertools
from collections.abc import Iterator

from games.chess import attacks
from games.chess.attacks import FILE_A, FILE_H, bit, without_lowest
from games.chess.moves import WORTH, reach
from games.chess.position import (
    BISHOP,
    KING,
    KNIGHT,
    QUEEN,
    ROOK,
    Position,
    flipped,
    my_king,
    pieces,
)
from planning.compiler import options
from planning.compiler.primitives import lowest_bit, popcount, shift_right, wrap

_SIZES = {
    "material": 5,
    "square": 6 * 64,  # by piece, with files mirrored so that its king is on the e to h files
    "mobility": 4 * 28,  # by piece, and squares that no enemy pawn guards
    "king zone": 4,  # by piece: squares attacked beside the enemy king
    "checks": 4,  # by piece: checks from squares that no pawn or king guards
    "threats": 2 * 4,  # by whose turn: pawn on piece, minor on major, rook on queen, minor on minor
    "passed": 2 * 8,  # by whether blocked, and rank
    "escort": 2 * 8,  # a passed pawn's advance, by its distance from each king
    "linked": 8,  # pawns defended by or beside another, by rank
    "pawns": 3,  # isolated, doubled, in front of the king
    "exposure": 28,  # by the squares from which a queen could check the king, other pieces apart
    "pieces": 4,  # bishop pair, rook on an open or half-open file, pawns on a bishop's colour
    "siege": 8,  # by how many pieces bear on the king's zone, if there is a queen
    "hunt": 3,  # a king with no pawns, behind in pieces: how far from the centre and from ours
    "tempo": 1,
}
(
    MATERIAL, SQUARE, _MOBILITY, _KING_ZONE, _CHECKS, _THREATS, _PASSED, _ESCORT, _LINKED, _PAWNS,
    _EXPOSURE, _PIECES, _SIEGE, _HUNT, _TEMPO, TERMS,
) = itertools.accumulate(_SIZES.values(), initial=0)  # fmt: skip

Feature = tuple[int, float]
Blend = tuple[float, float]
"""What one count adds to a term's opening and endgame features."""


def material_features(at: Position) -> Iterator[Feature]:
    """The mover's lead in pawns, knights, bishops, rooks and queens."""
    for piece in range(KING):
        yield (
            piece,
            float(popcount(pieces(at, piece) & at.mine) - popcount(pieces(at, piece) & at.theirs)),
        )


def full_features(at: Position) -> Iterator[Feature]:
    """Feature 2n is term n in the opening, and 2n + 1 the same in the endgame."""
    phase = popcount(at.knights | at.diagonals) + 2 * popcount(at.straights)
    opening = min(phase + popcount(at.diagonals & at.straights), 24) / 24
    lead = _lead_in_pieces(at) if at.pawns & at.mine == 0 or at.pawns & at.theirs == 0 else 0
    scale = _winning_chances(at, lead) * (1.0 - min(at.clock, 100) / 250)
    blend = scale * opening, scale * (1.0 - opening)
    yield from _term(_TEMPO, 1, blend)
    for piece in range(KING):
        both = pieces(at, piece)
        yield from _term(
            MATERIAL + piece, popcount(both & at.mine) - popcount(both & at.theirs), blend
        )
    for waiting in range(2):
        yield from _pawn_terms(at, blend)
        yield from _piece_terms(at, blend, waiting)
        if lead >= 4 and at.pawns & at.theirs == 0:
            yield from _hunt_terms(at, blend)
        at, blend, lead = flipped(at), (-blend[0], -blend[1]), -lead


def _lead_in_pieces(at: Position) -> int:
    lead = 0
    for piece in range(KNIGHT, KING):
        both = pieces(at, piece)
        lead += WORTH[piece] * (popcount(both & at.mine) - popcount(both & at.theirs))
    return lead


def _winning_chances(at: Position, lead: int) -> float:
    """Less than 1 where an edge is hard to turn into a win."""
    if at.straights | at.knights == 0 and popcount(at.diagonals) == 2:
        opposite = popcount(at.diagonals & attacks.LIGHT_SQUARES) == 1
        if opposite and popcount(at.diagonals & at.mine) == 1:
            return 0.5
    leaders_pawns = at.pawns & (at.mine if lead > 0 else at.theirs if lead < 0 else -1)
    return 0.2 if leaders_pawns == 0 and abs(lead) <= 3 else 1.0


@options(inline=True)
def _term(term: int, count: int, blend: Blend) -> Iterator[Feature]:
    yield 2 * term, count * blend[0]
    yield 2 * term + 1, count * blend[1]


def _pawn_terms(at: Position, blend: Blend) -> Iterator[Feature]:
    mine, theirs = at.pawns & at.mine, at.pawns & at.theirs
    king, their_king = my_king(at), lowest_bit(at.kings & at.theirs)
    mirror = 0 if king & 4 else 7
    files = _fill_down(mine) & 0xFF
    isolated = mine & ~wrap((files << 1 & 0xFF | files >> 1) * FILE_A)
    beside_king = attacks.king(king) | bit(king)
    yield from _term(_PAWNS, popcount(isolated), blend)
    yield from _term(_PAWNS + 1, popcount(mine) - popcount(files), blend)
    yield from _term(_PAWNS + 2, popcount(mine & wrap(beside_king << 8)), blend)
    rest = mine
    while rest:
        yield from _term(SQUARE + (lowest_bit(rest) ^ mirror), 1, blend)
        rest = without_lowest(rest)
    rest = mine & (attacks.pawn_captures(mine) | (mine & ~FILE_A) >> 1 | (mine & ~FILE_H) << 1)
    while rest:
        yield from _term(_LINKED + (lowest_bit(rest) >> 3), 1, blend)
        rest = without_lowest(rest)
    rest = mine & ~_fill_down(at.pawns >> 8 | attacks.pawn_captures_down(theirs))
    while rest:
        ahead, rank = lowest_bit(rest) + 8, lowest_bit(rest) >> 3
        rest = without_lowest(rest)
        yield from _term(_PASSED + 8 * ((at.mine | at.theirs) >> ahead & 1) + rank, 1, blend)
        if rank >= 3:
            yield from _term(
                _ESCORT + _distance(king, ahead), rank - 2, (blend[0] / 2, blend[1] / 2)
            )
            yield from _term(
                _ESCORT + 8 + _distance(their_king, ahead), rank - 2, (blend[0] / 2, blend[1] / 2)
            )


def _piece_terms(at: Position, blend: Blend, waiting: int) -> Iterator[Feature]:
    occupied, pawns = at.mine | at.theirs, at.pawns & at.mine
    king, their_king = my_king(at), lowest_bit(at.kings & at.theirs)
    mirror, zone = 0 if king & 4 else 7, attacks.king(their_king)
    guarded = attacks.pawn_captures_down(at.pawns & at.theirs)
    area = ~(guarded | pawns | bit(king))
    by_minors = by_rooks = besiegers = 0
    for piece in range(KNIGHT, KING):
        rest, reached, pressure = pieces(at, piece) & at.mine, 0, 0
        if rest == 0:
            continue
        while rest:
            square = lowest_bit(rest)
            rest = without_lowest(rest)
            squares = reach(piece, square, occupied)
            reached |= squares
            pressure, besiegers = (
                pressure + popcount(squares & zone),
                besiegers + (squares & zone != 0),
            )
            yield from _term(SQUARE + 64 * piece + (square ^ mirror), 1, blend)
            yield from _term(_MOBILITY + 28 * (piece - 1) + popcount(squares & area), 1, blend)
        checks = reached & reach(piece, their_king, occupied) & ~(at.mine | guarded | zone)
        yield from _term(_KING_ZONE + piece - 1, pressure, blend)
        yield from _term(_CHECKS + piece - 1, int(checks != 0), blend)
        by_minors |= reached if piece <= BISHOP else 0
        by_rooks |= reached if piece == ROOK else 0
    yield from _term(SQUARE + 64 * KING + (king ^ mirror), 1, blend)
    yield from _term(_EXPOSURE + popcount(reach(QUEEN, king, at.pawns) & ~pawns), 1, blend)
    yield from _term(_SIEGE + min(besiegers, 7), int(pieces(at, QUEEN) & at.mine != 0), blend)

    threats, targets = _THREATS + 4 * waiting, at.theirs & ~(at.pawns | at.kings)
    yield from _term(threats, popcount(attacks.pawn_captures(pawns) & targets), blend)
    yield from _term(threats + 1, popcount(by_minors & targets & at.straights), blend)
    yield from _term(threats + 2, popcount(by_rooks & targets & pieces(at, QUEEN)), blend)
    yield from _term(threats + 3, popcount(by_minors & targets & ~at.straights), blend)

    bishops, rooks = pieces(at, BISHOP) & at.mine, pieces(at, ROOK) & at.mine
    light = attacks.LIGHT_SQUARES
    colours = (light if bishops & light else 0) ^ (~light if bishops & ~light else 0)
    yield from _term(_PIECES, int(colours == -1), blend)
    yield from _term(_PIECES + 1, popcount(rooks & ~_files_of(at.pawns)), blend)
    yield from _term(_PIECES + 2, popcount(rooks & ~_files_of(pawns)), blend)
    yield from _term(
        _PIECES + 3, popcount(pawns & colours) if colours != -1 else 0, (blend[0] / 2, blend[1] / 2)
    )


def _hunt_terms(at: Position, blend: Blend) -> Iterator[Feature]:
    king, their_king = my_king(at), lowest_bit(at.kings & at.theirs)
    apart = abs((king & 7) - (their_king & 7)) + abs((king >> 3) - (their_king >> 3))
    outside = abs(2 * (their_king & 7) - 7) + abs(2 * (their_king >> 3) - 7)
    yield from _term(_HUNT, 1, blend)
    yield from _term(_HUNT + 1, outside - 8, (blend[0] / 2, blend[1] / 2))
    yield from _term(_HUNT + 2, apart - 5, (blend[0] / 2, blend[1] / 2))


def _fill_down(board: int) -> int:
    board |= shift_right(board, 8)
    board |= shift_right(board, 16)
    return board | shift_right(board, 32)


def _files_of(board: int) -> int:
    return wrap((_fill_down(board) & 0xFF) * FILE_A)


def _distance(one: int, other: int) -> int:
    return max(abs((one & 7) - (other & 7)), abs((one >> 3) - (other >> 3)))
