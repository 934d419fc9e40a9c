"""Writes the games of a chess match as PGN."""

import datetime
import re
from collections.abc import Iterable

import chess
import chess.pgn

from games.chess.notation import to_board
from planning.files import StrPath, atomic_write
from plyward.matches.play import Ending, GameRecord, Schedule

_TERMINATIONS = {
    Ending.FINISHED: "normal",
    Ending.TOO_LONG: "adjudication",
    Ending.ILLEGAL_MOVE: "rules infraction",
    Ending.CRASH: "abandoned",
    Ending.HANG: "abandoned",
    Ending.TIME: "time forfeit",
}


def write_pgn(path: StrPath, schedule: Schedule, records: Iterable[GameRecord]) -> None:
    """Replace `path` with the games, once all are written."""
    with atomic_write(path) as file:
        for record in records:
            text = _game(schedule, record).accept(chess.pgn.StringExporter())
            file.write(f"{text}\n\n".encode())


def _game(schedule: Schedule, record: GameRecord) -> chess.pgn.Game:
    board = _opening(schedule, record.opening)
    for move in record.moves:
        board.push_uci(move)
    game = chess.pgn.Game.from_board(board)
    white = record.number % 2
    score = 1 - record.score if white else record.score
    game.headers.update(
        Event="Plyward match",
        Date=f"{datetime.date.today():%Y.%m.%d}",
        Round=str(record.number + 1),
        White=_plain(schedule.bots[white].name),
        Black=_plain(schedule.bots[1 - white].name),
        Result=("0-1", "1/2-1/2", "1-0")[round(2 * score)],
        Termination=_TERMINATIONS[record.ending],
    )
    if schedule.clock and schedule.clock.seconds:
        game.headers["TimeControl"] = f"{schedule.clock.seconds:g}+{schedule.clock.increment:g}"
    if record.reason:
        reason = _plain(f"{record.ending}: {record.reason}").translate(
            str.maketrans("{}[]", "()()")
        )
        game.end().comments = [reason]
    return game


def _opening(schedule: Schedule, text: str) -> chess.Board:
    """The opening's board, with the moves that led to it if they were given."""
    game = schedule.game
    if whole := re.fullmatch(r"(.*) moves((?: [a-h][1-8][a-h][1-8][nbrq]?)+)", text):
        board = to_board(game.parse(whole[1]))
        for move in whole[2].split():
            board.push_uci(move)
        return board
    return to_board(game.parse(text) if text else game.start())


def _plain(text: str) -> str:
    """One printable line, so that a name or an error cannot add tags or moves."""
    return "".join(c if c.isprintable() else " " for c in text)
