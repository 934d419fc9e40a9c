"""Reads PGN and EPD files with python-chess, refusing what it would pass over in silence."""

import io
import itertools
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

_TAG = re.compile(r'\s*\[\s*\w+\s+"')
_RESULT = r"1-0|0-1|1/2-1/2|\*"
_ENDS_GAME = re.compile(rf"(?:^|\s)(?:{_RESULT})\s*$")
_COMMENT = re.compile(r"\{[^}]*\}?|;.*|^%.*")
_MOVE = r"[NBKRQ]?[a-h]?[1-8]?[-x]?[a-h][1-8](?:=?[nbrqNBRQ])?|O-O(?:-O)?|0-0(?:-0)?|Z0|--"
_WORD = re.compile(
    rf"(?:\d+\.+)?(?:(?:{_MOVE})(?:e\.p\.)?)?[^\w♔-♟]*(?:\$\d+)?|\d+|{_RESULT}|½-½|1/2|e\.p\.|N"
)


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
        words = _main_line(moves)
        if not tags and not any(re.fullmatch(rf"(\d+\.+)?({_MOVE})\W*", word) for word in words):
            continue  # a title, or a remark between games
        number += 1
        try:
            for word in itertools.filterfalse(_WORD.fullmatch, words):
                raise ValueError(f"cannot read {word!r:.40} as a move")
            text = io.StringIO(f"{tags}\n{' '.join(words)}\n")
            headers, board = chess.pgn.read_game(text, Visitor=_MainLine) or ({}, chess.Board())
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
        opcode, operand = match[1], match[2].strip()
        if opcode in ("bm", "am"):
            return f"{opcode} {re.sub('[!?,]', ' ', operand)}"
        if re.fullmatch(r"id|c\d", opcode) and '"' not in operand:
            return f'{opcode} "{operand}"'
        return match[0]

    return re.sub(r'(\w+)((?:"[^"]*"|[^;])*)', tidied, operations)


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


def _games_in(path: StrPath) -> Iterator[tuple[int, str, str]]:
    """Each game's first line number, its tags, and its moves without comments.

    python-chess ends a game at any empty line, and only there. Here a result or a new tag does.
    """
    tags: list[str] = []
    moves: list[str] = []
    first = size = opened = 0
    for number, line in _lines(path):
        is_tag = not opened and _TAG.match(line)
        if moves and not opened and (is_tag or _ENDS_GAME.search(moves[-1])):
            yield first, "".join(tags), " ".join(moves)
            tags, moves, size = [], [], 0
        first, size = first if tags or moves else number, size + len(line)
        if size > MAX_RECORD_CHARACTERS:
            raise FormatError(f"{path}, line {first}: over {MAX_RECORD_CHARACTERS:,} characters")
        if is_tag:
            tags.append(line.strip() + "\n")
            continue
        line = "{" + line if opened else line
        last = (_COMMENT.findall(line) or [""])[-1]
        opened = (opened or number) if last.startswith("{") and not last.endswith("}") else 0
        if text := _COMMENT.sub(" ", line).strip():
            moves.append(text)
    if opened:
        raise FormatError(f"{path}, line {opened}: a comment's {{ is never closed")
    if tags or moves:
        yield first, "".join(tags), " ".join(moves)


def _main_line(moves: str) -> list[str]:
    """The words outside variations. One that is never closed gives a word that is no move."""
    words, depth = [], 0
    for word in re.findall(r"[()]|\d+\.+|[^\s()]+", moves):
        depth += (word == "(") - (word == ")" and depth > 0)
        if not depth and word != ")":
            words.append(word)
    return [*words, "an unclosed ("] if depth else words


class _MainLine(chess.pgn.BaseVisitor[tuple[chess.pgn.Headers, chess.Board]]):
    """Raises at the first fault, where python-chess's own visitor logs it and drops the rest."""

    def begin_headers(self) -> chess.pgn.Headers:
        self.headers = chess.pgn.Headers()
        self.board: chess.Board | None = None
        return self.headers

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.headers[tagname] = tagvalue

    def visit_board(self, board: chess.Board) -> None:
        if self.board is None:
            if board.chess960 or board.uci_variant != "chess":
                notation.from_board(board)  # which refuses it by name
            _check(board)
        self.board = board

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        if not move and board.is_check():
            self.handle_error(ValueError("a null move while in check"))

    def visit_result(self, result: str) -> None:
        if self.headers["Result"] == "*":
            self.headers["Result"] = result

    def handle_error(self, error: Exception) -> None:
        if self.board is None:
            raise error
        side = "White" if self.board.turn else "Black"
        raise ValueError(f"{side}'s move {self.board.fullmove_number}: {error}")

    def result(self) -> tuple[chess.pgn.Headers, chess.Board]:
        assert self.board is not None
        return self.headers, self.board
