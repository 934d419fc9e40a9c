"""`plyward analyse chess FILE`: a PGN game, or an EPD suite."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from games.bots import Bot, MinimaxBot, Turn
from games.chess.analysis import attempt, review
from games.chess.files import is_pgn, read_epd, read_pgn
from games.chess.game import Chess
from games.chess.scores import Score
from planning import Limit, Stop
from planning.budget import Budget, ProgressOption
from plyward.cli.output import format_fields, format_table, report

_HEADERS = ("White", "Black", "Event", "Date", "Result")


def analyse_file(
    game: Chess, path: str, number: int | None, bot: Bot, turn: Turn, as_json: bool
) -> None:
    """Analyse a file, and print the result."""
    with contextlib.redirect_stdout(sys.stderr):  # what a user's bot prints is not the result
        if is_pgn(path):
            fields, text = _game(game, path, number, bot)
        else:
            fields, text = _suite(game, path, bot, turn)
    report({"bot": bot.name, "file": path, **fields}, as_json, text)


def _game(game: Chess, path: str, number: int | None, bot: Bot) -> tuple[dict[str, Any], str]:
    if not isinstance(bot, MinimaxBot) or bot.limit is None:
        raise ValueError("a game is reviewed by minimax with a limit, as in --bot minimax:depth=10")
    limit = bot.limit
    for found in read_pgn(path):
        if found.number == (number or 1):
            break
    else:
        raise ValueError(f"{path} has no game {number}: its last is game {found.number}")
    rows, ending = _collect(
        lambda progress: review(game, found.board, limit, progress=progress, **bot.options),
        len(found.board.move_stack),
    )
    table = (
        (
            f"{row.number}{'.' if row.white else '...'} {row.move}",
            str(row.score),
            row.better or "",
            str(row.best_score) if row.better else "",
        )
        for row in rows
    )
    about = {"game": found.number, **{name.lower(): found.headers[name] for name in _HEADERS}}
    text = f"{format_fields(about)}\n\n{format_table(table, ('move', 'score', 'better', 'score'))}"
    fields = {"game": found.number, "headers": found.headers, "moves": list(map(_fields, rows))}
    return fields | ending, text


def _suite(game: Chess, path: str, bot: Bot, turn: Turn) -> tuple[dict[str, Any], str]:
    suite = list(read_epd(path))  # a faulty line is refused before any time is spent
    rows, ending = _collect(
        lambda progress: attempt(game, suite, bot, turn._replace(progress=progress)), len(suite)
    )
    counts = {
        "solved": sum(row.solved is True for row in rows),
        "total": sum(row.solved is not None for row in rows),
    }
    table = (
        (row.id, row.move, row.score and str(row.score), row.expected, row.solved) for row in rows
    )
    text = format_table(table, ("id", "move", "score", "expected", "solved"))
    if counts["total"]:
        text += f"\n\nsolved {counts['solved']} of {counts['total']}"
    return counts | {"positions": list(map(_fields, rows))} | ending, text


def _collect(
    work: Callable[[ProgressOption], Iterator[Any]], count: int
) -> tuple[list[Any], dict[str, Any]]:
    """The rows that were finished before any Ctrl-C, and how the work ended."""
    rows = []
    with Budget("analyse", Limit(steps=max(count, 1)), "steps", progress=True) as budget:
        try:
            for row in itertools.takewhile(
                lambda _: not budget.poll(), work(lambda _: budget.poll())
            ):
                rows.append(row)
                budget.done += 1
        except ChildProcessError:
            if not budget.halted():  # Ctrl-C reaches an engine too
                raise
        return rows, {"stop": budget.stop or Stop.STEPS, "seconds": budget.seconds}


def _fields(row: Any) -> dict[str, Any]:
    return {
        name: value._asdict() if isinstance(value, Score) else value
        for name, value in row._asdict().items()
    }
