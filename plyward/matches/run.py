"""A match: paired games between two bots, in worker processes, scored in Elo."""

import numbers
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from games.bots import Bot, SearchBot, bot
from games.chess import is_chess
from planning import Model, Stop
from planning.binding import check_settings
from planning.budget import Budget, ProgressOption
from planning.errors import warn
from planning.files import StrPath
from planning.model import is_deterministic, require
from planning.parameters import whole
from planning.randomness import Seed, make_rng
from plyward.matches.clocks import Clock, check_seconds
from plyward.matches.elo import SPRT
from plyward.matches.job import Games
from plyward.matches.openings import VARIETY, Openings, read_positions
from plyward.matches.play import GameRecord, Schedule
from plyward.matches.result import MatchResult, Tally
from plyward.models import check_open, load_game
from plyward.workers.dispatch import Dispatch, counted

_GAMES, _GAMES_WITH_SPRT = 100, 20_000
_REPEATS_TO_WARN_AT = 4


class MatchWarning(RuntimeWarning):
    """A bot forfeited a game, or the games of a match are all the same."""


def match(
    game: Model | str,
    first: Any,
    second: Any,
    games: int | None = None,
    *,
    seed: Seed = None,
    workers: int = 1,
    executor: Executor | None = None,
    openings: StrPath | Iterable[Any] | None = None,
    opening_plies: int | None = None,
    clock: Clock | str | None = None,
    timeout: float | None = None,
    sprt: SPRT | tuple[float, ...] | None = None,
    max_plies: int = 10_000,
    pgn: StrPath | None = None,
    progress: ProgressOption = False,
) -> MatchResult:
    """Play two bots against each other, in pairs of games with the colours swapped.

    A bot is anything that `games.bot` takes. One that crashes, hangs, runs out of time or plays an
    illegal move loses that game. Without time limits, `seed` fixes the result for any `workers`.

    games: 100 by default; with `sprt`, the most to play, 20,000 by default.
    executor: any `concurrent.futures.Executor` or a Dask `Client`, in place of `workers`.
    openings: a file with a position on each line, or a list of positions, used in turn.
        For chess, the file is EPD, FENs or PGN.
    opening_plies: random plies to start each pair with. By default 0, but 4 where nothing else
        would make the games differ.
    clock: a `Clock`, or text such as "10+0.1".
    timeout: the most seconds for one move. By default 30, without a clock, for users' own bots.
    sprt: a `SPRT`, or (elo0, elo1), to stop as soon as one of the two is accepted.
    max_plies: a longer game is scored by its rewards so far.
    pgn: for chess, a file to write the games to.
    """
    game = _checked_game(load_game(game) if isinstance(game, str) else game)
    bots = bot(first), bot(second)
    sprt = sprt if isinstance(sprt, SPRT | None) else SPRT(*sprt)
    if games is None:
        games = _GAMES if sprt is None else _GAMES_WITH_SPRT
    games = whole("games", games, 1)
    check_seconds("timeout", timeout)
    schedule = Schedule(
        game,
        bots,
        _one_number(seed),
        _choose_openings(game, bots, openings, opening_plies, games),
        clock if isinstance(clock, Clock | None) else Clock.parse(str(clock)),
        timeout,
        whole("max_plies", max_plies, 1),
    )
    if pgn is not None:
        _check_pgn(game, Path(pgn), openings)
    searching = any(isinstance(one, SearchBot) for one in bots)
    tally = Tally(sprt, _cycle(schedule))
    account = counted("match", "games", games, progress, tally.standing)
    job, items = Games(schedule), ((number, None) for number in range(games))
    with account as budget, Dispatch(job, items, job.judge, workers, executor) as pool:
        _play(pool, tally, budget, bots)
        stop, seconds = budget.stop, budget.seconds
    result = tally.result(
        bots=(bots[0].name, bots[1].name),
        seed=schedule.seed,
        stop=stop,
        seconds=seconds,
        compiled=not (searching and (pool.interpreted or not game.compilable)),
    )
    if pgn is not None and result.records:
        from plyward.matches.pgn import write_pgn

        write_pgn(pgn, schedule, result.records)
    return result


def _check_pgn(game: Model, path: Path, openings: Any) -> None:
    """Refuse now what would otherwise lose the games, or the openings, after the match."""
    if not is_chess(game):
        raise ValueError(f"PGN is for chess, not {type(game).__name__}: use the records")
    folder = path.resolve().parent
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write {path}: name a file in a folder that can be written to")
    if isinstance(openings, (str, os.PathLike)) and path.exists() and path.samefile(openings):
        raise ValueError(f"{path} holds the openings: write the games to another file")


def _play(pool: Dispatch, tally: Tally, budget: Budget, bots: tuple[Bot, Bot]) -> None:
    reported: set[object] = set()

    def warn_once(key: object, message: str) -> None:
        if key not in reported:
            reported.add(key)
            warn(message, MatchWarning)

    def count(record: GameRecord) -> None:
        tally.add(record)
        if tally.accepted:
            budget.finish(Stop.CONVERGED)
        budget.done += 1
        if record.culprit is not None:
            name = bots[record.culprit].name
            warn_once((record.culprit, record.ending), describe_forfeit(name, record))
        if sum(tally.repeats) >= _REPEATS_TO_WARN_AT and record.culprit is None:
            warn_once(
                "repeats",
                "the bots keep replaying the same games, which count once towards the Elo interval "
                "and the SPRT: give more openings, or random opening plies",
            )

    while not budget.poll():
        for _, record in pool.wait():
            if not tally.accepted:
                count(record)


def describe_forfeit(name: str, record: GameRecord) -> str:
    """One line on a forfeited game."""
    return f"{name} forfeits game {record.number} ({record.ending}): {record.reason}"


def _checked_game(game: Model) -> Model:
    for method in ("start", "actions", "sample"):
        require(game, method, "a match")
    check_settings(game)
    check_open(game)
    if game.players != 2:
        raise ValueError(f"a match needs a game of 2 players, and this one has {game.players}")
    return game


def _choose_openings(
    game: Model, bots: tuple[Bot, Bot], source: Any, plies: int | None, games: int
) -> Openings:
    if isinstance(source, numbers.Number):
        raise ValueError(f"openings takes positions; for random plies, give opening_plies={source}")
    fixed = is_deterministic(game) and all(one.deterministic for one in bots)
    if fixed and source is None and plies is None:
        return VARIETY
    positions = () if source is None else read_positions(game, source, (games + 1) // 2)
    return Openings(positions, whole("opening_plies", plies or 0, 0))


def _cycle(schedule: Schedule) -> int | None:
    """After how many pairs the same opening comes round again, if nothing but the bots can vary."""
    if schedule.openings.plies or not is_deterministic(schedule.game):
        return None
    return len(schedule.openings.positions) or 1


def _one_number(seed: Seed) -> int:
    """A seed that can be printed and given again."""
    rng = make_rng(seed)
    return int(seed) if isinstance(seed, numbers.Integral) else int(rng.integers(1 << 53))
