"""Positions as text: GNU Backgammon's Position ID, and eXtreme Gammon's XGID."""

import base64
import numbers
import re

from games.backgammon.board import (
    BAR,
    CHECKERS,
    OFF,
    OPENING,
    OTHER,
    POINTS,
    SIDE,
    UNROLLED,
    Position,
    count,
    count_on,
    counts,
    facing,
    from_counts,
    occupied,
)
from planning.errors import warn

_LONGEST = 200
_ID_BITS = 80
_DICE = r"[1-6]\s*[-,x/]?\s*[1-6]"
_POSITION_ID = re.compile(
    rf"(?:(?:position\s*id|gnubgid)\s*[:=]?\s*)?(?P<board>[a-z0-9+/]{{14}})(?:==)?"
    rf"(?:(?:\s*:\s*|\s+match\s*id\s*:?\s*)(?P<match>[a-z0-9+/]{{12}}))?(?:[\s:,]+(?P<dice>{_DICE}))?",
    re.IGNORECASE | re.ASCII,
)
_XGID = re.compile(
    r"(?:xgid\s*[=:]\s*)?(?P<board>[-a-p]{26})"
    r"(?::(?P<cube>\d+):-?[01]:(?P<turn>-?1):(?P<rolled>[1-6]{2}|00|[dbr])"
    r"(?P<score>(?::\d+){0,5}))?"
    rf"(?:\s+(?P<dice>{_DICE}))?",
    re.IGNORECASE | re.ASCII,
)
_LEGAL_DICE = {UNROLLED, OPENING} | {8 * a + b for a in range(1, 7) for b in range(1, a + 1)}


def validate(state: Position) -> None:
    """Raise ValueError unless the checkers and dice could stand on a board."""
    whole = isinstance(state, tuple) and all(isinstance(n, numbers.Integral) for n in state)
    if not whole or not hasattr(state, "eights") or len(state) != len(Position._fields):
        raise ValueError(f"{state!r:.80} is not a backgammon position: get one from parse()")
    both = occupied(state)
    if both & ~(SIDE | SIDE << OTHER) or state.turn not in (0, 1) or state.dice not in _LEGAL_DICE:
        raise ValueError(f"{state!r:.120} has checkers, dice or a turn out of range")
    if count_on(state, SIDE) != CHECKERS or count_on(state, SIDE << OTHER) != CHECKERS:
        raise ValueError(f"each side needs {CHECKERS} checkers, counting those borne off")
    if shared := both & facing(both >> OTHER) & POINTS:
        raise ValueError(f"both sides have checkers on the {shared.bit_length() - 1} point")
    if count(state, OFF) == CHECKERS:
        raise ValueError("the side to move has no checkers left, so the game ended a turn ago")


def parse(text: str, start: Position) -> Position:
    """The position that an identifier names. Dice alone are a first roll from `start`."""
    text = " ".join(text.replace("–", "-").split()).strip("\"'\ufeff")
    short = text if len(text) <= _LONGEST else ""
    if re.fullmatch(_DICE, short):
        return start._replace(dice=_dice(short))
    if found := _XGID.fullmatch(short):
        mine, theirs, dice, turn = _read_xgid(found)
    elif found := _POSITION_ID.fullmatch(short):
        mine, theirs, dice, turn = _read_position_id(found)
    else:
        raise ValueError(
            f"{text!r:.80} is not a backgammon position: give a Position ID of 14 characters and "
            "two dice from 1 to 6, as in '4HPwATDgc/ABMA 41', or an XGID"
        )
    try:
        if (most := max(sum(mine), sum(theirs))) > CHECKERS:
            raise ValueError(f"one side has {most} checkers, and {CHECKERS} is the most")
        mine, theirs = ([CHECKERS - sum(side), *side] for side in (mine, theirs))
        state = from_counts(mine, theirs, _dice(found["dice"] or "") or dice, turn)
        validate(state)
    except ValueError as error:
        raise ValueError(f"{text!r} is not a backgammon position: {error}") from None
    return state


def _dice(text: str) -> int:
    dice = sorted(map(int, re.findall("[1-6]", text)))
    return 8 * dice[1] + dice[0] if dice else UNROLLED


def _note_stakes(doublings: int, match_length: int) -> None:
    if doublings or match_length:
        warn("the cube and the match score are ignored: play is cubeless, for money", UserWarning)


def _bits(text: str) -> int:
    return int.from_bytes(base64.b64decode(text + "=" * (-len(text) % 4)), "little")


def _read_position_id(found: re.Match[str]) -> tuple[list[int], list[int], int, int]:
    """Each point is a 1 for each checker and then a 0. The side that is not to move is first."""
    runs = [len(run) for run in f"{_bits(found['board']):0{_ID_BITS}b}"[::-1].split("0")]
    if len(runs) <= 2 * BAR or any(runs[2 * BAR :]):
        raise ValueError(f"{found['board']!r} is not a Position ID: it has too many checkers")
    dice = turn = 0
    if found["match"]:  # a Match ID, of which cubeless play needs only the turn and the dice
        match = _bits(found["match"])
        one, other, turn = match >> 15 & 7, match >> 18 & 7, 1 - (match >> 6 & 1)
        dice = 8 * max(one, other) + min(one, other)
        _note_stakes(match & 15, match >> 21 & 0x7FFF)
    return runs[BAR : 2 * BAR], runs[:BAR], dice, turn


def _read_xgid(found: re.Match[str]) -> tuple[list[int], list[int], int, int]:
    """Capitals are the bottom player's checkers, on that player's points 0 to 25."""
    board = found["board"]
    if board[0].isupper() or board[BAR].islower():
        raise ValueError(f"{board!r} has checkers on the other side's bar: is its case intact?")
    bottom = [ord(letter) - ord("@") if letter.isupper() else 0 for letter in board[1:]]
    top = [ord(letter) - ord("`") if letter.islower() else 0 for letter in board[-2::-1]]
    dice = _dice(found["rolled"] or "")
    _note_stakes(int(found["cube"] or 0), int(f"{found['score'] or ''}:0:0:0:0".split(":")[4]))
    return (top, bottom, dice, 1) if found["turn"] == "-1" else (bottom, top, dice, 0)


def position_id(state: Position) -> str:
    mine, theirs = counts(state)
    bits = "".join("1" * checkers + "0" for checkers in (*theirs[1:], *mine[1:]))
    return base64.b64encode(int(bits[::-1], 2).to_bytes(_ID_BITS // 8, "little"))[:-2].decode()


def dice_text(state: Position) -> str:
    """Such as "41", or nothing before the roll."""
    return f"{state.dice:o}" if state.dice > OPENING else ""


def xgid(state: Position) -> str:
    """Player 0 is the bottom player. It is a money game with the cube in the middle."""
    bottom, top = counts(state)[:: -1 if state.turn else 1]
    bottom[OFF] = top[OFF] = 0
    board = "".join(
        chr(ord("@") + own) if own else chr(ord("`") + other) if other else "-"
        for own, other in zip(bottom, reversed(top), strict=True)
    )
    return f"XGID={board}:0:0:{1 - 2 * state.turn}:{dice_text(state) or '00'}:0:0:0:0:10"
