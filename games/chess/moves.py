"""Legal moves, making them, and whether a capture pays."""

from collections.abc import Iterator

from games.chess import attacks
from games.chess.attacks import RANK_8, bit, without_lowest
from games.chess.position import (
    BISHOP,
    EN_PASSANT_RANK,
    KING,
    KNIGHT,
    NO_MOVES,
    PAWN,
    PLAYING,
    QUEEN,
    ROOK,
    Position,
    attackers,
    decode,
    encode,
    flipped,
    my_king,
    piece_on,
    pieces,
)  # fmt: skip
from planning.compiler import fold, options
from planning.compiler.primitives import lowest_bit, swap_bytes, wrap

WORTH = (1, 3, 3, 5, 9, 100)
"""Textbook values, used only to judge exchanges for move ordering."""

_RANK_3 = 0xFF << 16
_E1 = 4


def legal_moves(at: Position, noisy: bool) -> Iterator[int]:
    """Every legal move; or, if `noisy`, the captures and queenings that lose no material."""
    occupied, king = at.mine | at.theirs, my_king(at)
    allowed = at.theirs if noisy else ~at.mine
    steps = attacks.king(king) & allowed
    while steps:
        target = lowest_bit(steps)
        steps = without_lowest(steps)
        if attackers(at, target, occupied ^ bit(king)) == 0:
            yield encode(king, target, KING, KING)
    if without_lowest(at.checkers):
        return
    answers = -1
    if at.checkers:
        answers = at.checkers | attacks.between(king, lowest_bit(at.checkers))
    elif not noisy:
        if at.rights & 0x80 and occupied & 0x60 == 0 and _is_safe(at, 5) and _is_safe(at, 6):
            yield encode(_E1, 6, KING, KING)
        if at.rights & 0x01 and occupied & 0x0E == 0 and _is_safe(at, 3) and _is_safe(at, 2):
            yield encode(_E1, 2, KING, KING)
    pinned = _pinned(at, king)
    yield from _pawn_moves(at, king, pinned, answers, noisy)
    movers = at.mine & ~(at.pawns | at.kings)
    while movers:
        origin = lowest_bit(movers)
        movers = without_lowest(movers)
        piece = piece_on(at, origin)
        targets = reach(piece, origin, occupied) & allowed & answers
        if pinned >> origin & 1:
            targets &= attacks.ray(king, origin)
        while targets:
            move = encode(origin, lowest_bit(targets), piece, piece)
            targets = without_lowest(targets)
            if not noisy or breaks_even(at, move):
                yield move


@options(inline=True)
def reach(piece: int, square: int, occupied: int) -> int:
    """What a knight, bishop, rook or queen attacks."""
    if piece == KNIGHT:
        return attacks.knight(square)
    squares = attacks.bishop(square, occupied) if piece != ROOK else 0
    return squares | attacks.rook(square, occupied) if piece != BISHOP else squares


def _pawn_moves(at: Position, king: int, pinned: int, answers: int, noisy: bool) -> Iterator[int]:
    pawns, empty = at.pawns & at.mine, ~(at.mine | at.theirs)
    pushes = wrap(pawns << 8) & empty
    for stride, reached in (
        (7, wrap((pawns & ~attacks.FILE_A) << 7) & at.theirs),
        (9, wrap((pawns & ~attacks.FILE_H) << 9) & at.theirs),
        (8, pushes & RANK_8 if noisy else pushes),
        (16, 0 if noisy else (pushes & _RANK_3) << 8 & empty),
    ):
        targets = reached & answers
        while targets:
            target = lowest_bit(targets)
            targets, origin = without_lowest(targets), target - stride
            if pinned >> origin & 1 and not attacks.ray(king, origin) >> target & 1:
                continue
            yield encode(origin, target, PAWN, QUEEN if target >= 56 else PAWN)
            if target >= 56 and not noisy:
                for becomes in range(KNIGHT, QUEEN):
                    yield encode(origin, target, PAWN, becomes)
    takers = en_passant_takers(at) if at.rights & EN_PASSANT_RANK else 0
    while takers:
        yield encode(lowest_bit(takers), lowest_bit(at.rights & EN_PASSANT_RANK), PAWN, PAWN)
        takers = without_lowest(takers)


@options(inline=False)
def en_passant_takers(at: Position) -> int:
    """The pawns that can legally take en passant."""
    target, takers = at.rights & EN_PASSANT_RANK, 0
    candidates = attacks.pawn_captures_down(target) & at.pawns & at.mine
    while candidates:
        taker = candidates & -candidates
        candidates ^= taker
        occupied = (at.mine | at.theirs) ^ taker ^ target ^ target >> 8
        if attackers(at, my_king(at), occupied) & occupied == 0:
            takers |= taker
    return takers


@options(inline=False)
def _is_safe(at: Position, square: int) -> bool:
    return attackers(at, square, at.mine | at.theirs) == 0


def _pinned(at: Position, king: int) -> int:
    snipers = attacks.bishop_rays(king) & at.diagonals | attacks.rook_rays(king) & at.straights
    snipers &= at.theirs
    pinned = 0
    while snipers:
        screen = attacks.between(king, lowest_bit(snipers)) & (at.mine | at.theirs)
        snipers = without_lowest(snipers)
        pinned |= screen if without_lowest(screen) == 0 else 0
    return pinned


def play(at: Position, move: int) -> Position:
    """The position after a legal move."""
    origin, target, piece, becomes = decode(move)
    source, landing = bit(origin), bit(target)
    taken = landing & at.theirs
    if piece == PAWN and landing & at.rights & EN_PASSANT_RANK:
        taken = landing >> 8
    rook = 0  # both of the castling rook's squares
    rights = at.rights & ~(EN_PASSANT_RANK | source | landing)
    if piece == KING:
        rights &= ~0xFF
        rook = 0xA0 if target - origin == 2 else 0x09 if origin - target == 2 else 0
    kept = ~(source | taken)
    after = flipped(
        Position(
            at.mine ^ source ^ landing ^ rook,
            at.theirs & kept,
            at.pawns & kept | (landing if becomes == PAWN else 0),
            at.knights & kept | (landing if becomes == KNIGHT else 0),
            at.diagonals & kept | (landing if becomes in (BISHOP, QUEEN) else 0),
            (at.straights & kept | (landing if ROOK <= becomes <= QUEEN else 0)) ^ rook,
            at.kings & kept | (landing if becomes == KING else 0),
            rights,
            0,
            0 if piece == PAWN or taken else at.clock + 1,
            at.ply,
            PLAYING,
        )
    )
    if piece == PAWN and target - origin == 16:
        after = after._replace(rights=after.rights | swap_bytes(source << 8))
    return settled(after)


def settled(at: Position) -> Position:
    """With the checkers and the status worked out, and en passant kept only if it is legal."""
    king = my_king(at)
    at = at._replace(checkers=attackers(at, king, at.mine | at.theirs))
    if at.rights & EN_PASSANT_RANK and en_passant_takers(at) == 0:
        at = at._replace(rights=at.rights & ~EN_PASSANT_RANK)
    # A pawn that shares no line with its king cannot be pinned, which settles most positions.
    free = at.pawns & at.mine & ~(attacks.bishop_rays(king) | attacks.rook_rays(king))
    if at.checkers == 0 and wrap(free << 8) & ~(at.mine | at.theirs):
        return at
    return at if _can_move(at) else at._replace(status=NO_MOVES)


@options(inline=False)
def _can_move(at: Position) -> bool:
    king = my_king(at)
    steps = attacks.king(king) & ~at.mine
    while steps:
        if attackers(at, lowest_bit(steps), (at.mine | at.theirs) ^ bit(king)) == 0:
            return True
        steps = without_lowest(steps)
    return fold(_found, legal_moves(at, False), False)


def _found(_before: bool, _move: int) -> bool:
    return True


def checks_directly(at: Position, move: int) -> bool:
    """Whether the piece that moves will attack the enemy king."""
    origin, target, _, becomes = decode(move)
    king = lowest_bit(at.kings & at.theirs)
    if becomes in (PAWN, KING):
        return becomes == PAWN and attacks.pawn_captures(bit(target)) >> king & 1 == 1
    if becomes != KNIGHT and attacks.ray(king, target) == 0:
        return False
    return reach(becomes, king, (at.mine | at.theirs) ^ bit(origin)) >> target & 1 == 1


def breaks_even(at: Position, move: int) -> bool:
    """Whether a move loses no material once both sides have recaptured as far as pays."""
    _, target, piece, _ = decode(move)
    gain = WORTH[piece_on(at, target)] if at.theirs >> target & 1 else 0
    return gain >= WORTH[piece] or piece == KING or _survives_exchange(at, move, gain)


@options(inline=False)
def _survives_exchange(at: Position, move: int, gain: int) -> bool:
    origin, target, piece, _ = decode(move)
    occupied, landing = (at.mine | at.theirs) ^ bit(origin), bit(target)
    leapers = attacks.knight(target) & at.knights | attacks.king(target) & at.kings
    leapers |= at.pawns & (
        attacks.pawn_captures(landing) & at.theirs | attacks.pawn_captures_down(landing) & at.mine
    )
    mine_to_take = False
    while (gain < 0) == mine_to_take:  # the side to take next is behind, so it must try
        sliders = attacks.bishop(target, occupied) & at.diagonals
        sliders |= attacks.rook(target, occupied) & at.straights
        takers = (leapers | sliders) & occupied & (at.mine if mine_to_take else at.theirs)
        if takers == 0:
            break
        gain += WORTH[piece] if mine_to_take else -WORTH[piece]
        piece = PAWN
        while takers & pieces(at, piece) == 0:
            piece += 1
        occupied ^= bit(lowest_bit(takers & pieces(at, piece)))
        mine_to_take = not mine_to_take
    return gain >= 0
