"""Reads PGN and EPD files with python-chess, refusing what it would pass over in silence."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import chess
import chess.pgn

from games.chess import notation
from planning import FormatError
from planning.files import StrPath

MAX_RECORD_CHARACTERS = 1 << 22
"""A longer game or line is refused. Files are streamed, so they may be of any size."""

_TAG = re.compile(r'\s*\[\s*([\w+#=:-]+)\s+["“](.*?)["”]\s*(?:\]|$)')
_TAG_NAMES = {
    name.lower(): name for name in (*chess.pgn.TAG_ROSTER, "FEN", "SetUp", "Termination", "Variant")
}
_RESULTS = ("1-0", "0-1", "1/2-1/2", "1/2", "*")
_COMMENT = re.compile(r"\{[^}]*\}?|;.*|^%.*")
_FIRST_MOVE = re.compile(r"1[.\s]\s*[A-Za-z]")
_MOVE = r"[NBKRQ]?[a-h]?[1-8]?[-x]?[a-h][1-8](?:=?[nbrqNBRQ])?|O-O(?:-O)?|0-0(?:-0)?|Z0|--(?![-+])"
_WORD = re.compile(rf"\.*+(?:({_MOVE})(?:e\.p\.)?)?[^\w♔-♟]*(?:\$\d+)*|\d+\.*|e\.p\.|N")
_TYPESET = str.maketrans({"–": "-", "‑": "-", "−": "-", "…": "...", "×": "x", "½": "1/2"})
_PUNCTUATION = re.compile('[!?,"]')
_OPERATION = re.compile(r'(\w+)((?:"[^"]*"|[^;])*)')


class PgnGame(NamedTuple):
    """A game's main line."""

    number: int
    """Its place in the file, from 1."""
    headers: Mapping[str, str]
    board: chess.Board
    """The last position, with every move on its stack, null moves included."""


class EpdRecord(NamedTuple):
    """A line of an EPD file, or a FEN."""

    line: int
    board: chess.Board
    operations: Mapping[str, Any]
    """By opcode. `bm` and `am` are lists of moves."""


def is_pgn(path: StrPath) -> bool:
    """Whether a file is read as PGN. Any other is read as EPD."""
    return Path(path).suffix.lower() == ".pgn"


def read_pgn(path: StrPath) -> Iterator[PgnGame]:
    """The games of a PGN file. A variant, or a move that is illegal or unreadable, is refused."""
    number = 0
    for line, tags, moves in _games_in(path):
        if not tags and not re.search("[a-h][1-8]", moves):
            continue  # a title, or a remark between games
        number += 1
        try:
            headers = chess.pgn.Headers()
            headers.update(tags)
            board = _played(headers, _main_line(moves))
        except ValueError as error:
            raise FormatError(f"{path}, game {number} (line {line}): {error}") from None
        yield PgnGame(number, headers, board)
    if not number:
        raise FormatError(f"there are no games in {path}")


def read_epd(path: StrPath) -> Iterator[EpdRecord]:
    """The lines of an EPD file. Each may have FEN's two counters. `#` starts a comment line."""
    found = False
    for number, line in _lines(path):
        fields = line.split(None, 4)
        fields[:4] = [field.translate(_TYPESET) for field in fields[:4]]
        if not fields or fields[0].startswith("#") or (not found and "/" not in fields[0]):
            continue
        counters = re.match(r"(\d+)\s+(\d+)[\s;]*", rest := "".join(fields[4:]))
        try:
            if len(fields) < 4:
                raise ValueError("a position has four fields: pieces, turn, castling, en passant")
            rest = rest[counters.end() :] if counters else rest
            board, operations = chess.Board.from_epd(" ".join([*fields[:4], _tidy(rest)]))
            if not isinstance(operations.get("dm", 0), int):
                raise ValueError("dm takes a number of moves")
            if not all(isinstance(operations.get(name, []), list) for name in ("bm", "am")):
                raise ValueError("bm and am take moves")
            if counters:
                board.halfmove_clock = int(counters[1])
                board.fullmove_number = max(int(counters[2]), 1)
            _check(board)
        except ValueError as error:
            raise FormatError(f"{path}, line {number}: {error!s:.300}") from None
        found = True
        yield EpdRecord(number, board, operations)
    if not found:
        raise FormatError(f"there are no positions in {path} (a PGN file's name ends in .pgn)")


def read_openings(path: StrPath) -> Iterator[tuple[str, str]]:
    """Each position of an EPD file, or the end of each game: its place, and text for `parse`."""
    if not is_pgn(path):
        for record in read_epd(path):
            yield f"{path}, line {record.line}", record.board.fen()
        return
    for game in read_pgn(path):
        board, where = game.board, f"{path}, game {game.number}"
        if board.move_stack and all(board.move_stack):
            yield where, f"{board.root().fen()} moves {' '.join(m.uci() for m in board.move_stack)}"
        else:  # no moves, or a null move
            yield where, board.fen()


def _tidy(operations: str) -> str:
    """Operations in strict EPD: suites often leave text unquoted, and punctuate their moves."""

    def tidied(match: re.Match[str]) -> str:
        opcode, operand = match[1].lower(), re.sub(r"\s", " ", match[2]).strip()
        if opcode in ("bm", "am"):
            return f"{opcode} {_PUNCTUATION.sub(' ', operand.translate(_TYPESET))}"
        if re.fullmatch(r"id|c\d", opcode) and '"' not in operand:
            return f'{opcode} "{operand.strip("“”")}"'
        return f"{opcode if re.fullmatch(r'id|dm|c[0-9]', opcode) else match[1]} {operand}"

    return _OPERATION.sub(tidied, operations.replace("\xa0", " "))


def _check(board: chess.Board) -> None:
    if not board.is_valid():
        notation.from_board(board)  # which gives the reason, unless the fault is harmless


def _lines(path: StrPath) -> Iterator[tuple[int, str]]:
    # Moves are ASCII, so a name in Latin-1, as older PGN has them, costs only its accents.
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = iter(lambda: file.readline(MAX_RECORD_CHARACTERS), "")
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise FormatError(f"{path} is not UTF-8 text: save it as that")
            if len(line) == MAX_RECORD_CHARACTERS:
                raise FormatError(f"{path}, line {number} is over {len(line):,} characters long")
            yield number, line.lstrip("\ufeff")


def _games_in(path: StrPath) -> Iterator[tuple[int, dict[str, str], str]]:
    """Each game's first line number, its tags, and its moves without comments.

    An empty line does not end a game. A result does, and so does a line that can only begin one.
    """
    tags: dict[str, str] = {}
    moves: list[str] = []
    first = size = opened = depth = 0
    spaced = False
    for number, line in _lines(path):
        found, line = ({}, "{" + line) if opened else _tags_in(line)
        last = (_COMMENT.findall(line) or [""])[-1]
        opened = (opened or number) if last.startswith("{") and not last.endswith("}") else 0
        text = _COMMENT.sub(" ", line).translate(_TYPESET).strip()
        if moves:
            over = not depth and (moves[-1].split()[-1] in _RESULTS or _FIRST_MOVE.match(text))
        else:  # the game before had only tags
            over = spaced and any(name in tags for name in found)
        if (found or text) and (over or (found and moves)):
            yield first, tags, " ".join(moves)
            tags, moves, size, depth = {}, [], 0, 0
        first, spaced = first if tags or moves else number, not found
        size += len(text) + sum(len(name) + len(value) for name, value in found.items())
        if size > MAX_RECORD_CHARACTERS:
            raise FormatError(f"{path}, line {first}: over {MAX_RECORD_CHARACTERS:,} characters")
        tags |= found
        if text:
            moves.append(text)
            depth = max(depth + text.count("(") - text.count(")"), 0)
    if opened:
        raise FormatError(f"{path}, line {opened}: a comment's {{ is never closed")
    if tags or moves:
        yield first, tags, " ".join(moves)


def _tags_in(line: str) -> tuple[dict[str, str], str]:
    """The tags that a line starts with, and the rest of it."""
    tags, at = {}, 0
    while tag := _TAG.match(line, at):
        name, value = _TAG_NAMES.get(tag[1].lower(), tag[1]), re.sub(r'\\(["\\])', r"\1", tag[2])
        tags[name], at = value.translate(_TYPESET) if name == "Result" else value, tag.end()
    return tags, line[at:]


def _main_line(moves: str) -> list[str]:
    """The words outside variations. One that is never closed gives a word that is no move."""
    words, depth = [], 0
    for word in re.findall(r"[()]|\d+\.+|[^\s()]+", moves):
        depth += (word == "(") - (word == ")" and depth > 0)
        if not depth and word != ")":
            words.append(word)
    return [*words, "an unclosed ("] if depth else words


def _played(headers: chess.pgn.Headers, words: list[str]) -> chess.Board:
    """The board after a main line. Its result goes into `headers`, unless they have one."""
    board, result = headers.board(), None
    if board.chess960 or board.uci_variant != "chess":
        notation.from_board(board)  # which refuses it by name
    _check(board)
    for word in words:
        if word in _RESULTS:
            result = word
        elif not (parts := _WORD.fullmatch(word)):
            raise ValueError(f"cannot read {word!r:.40} as a move")
        elif (word == "1." and len(board.move_stack) > 1) or (result and parts[1]):
            raise ValueError("another game seems to begin inside it: start each on a new line")
        elif parts[1]:
            _push(board, parts[1])
    if result and headers["Result"] == "*":
        headers["Result"] = result
    return board


def _push(board: chess.Board, san: str) -> None:
    try:
        move = board.parse_san(san)
        if not move and board.is_check():
            raise ValueError("a null move while in check")
    except ValueError as error:
        side = "White" if board.turn else "Black"
        raise ValueError(f"{side}'s move {board.fullmove_number}: {error}") from None
    board.push(move)
