"""`plyward match`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plyward.cli.output import JsonFlag, fields_of, format_fields, report
from plyward.text import one_line

if TYPE_CHECKING:
    from plyward import SPRT, Clock, MatchResult

SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler instead.")
]

_FORFEITS_SHOWN = 10


def match(
    game: Annotated[str, Argument(help="A game, such as hex:size=7 or file.py:Class.")],
    first: Annotated[str, Argument(help="A bot, such as mcts:simulations=1000 or file.py:name.")],
    second: Annotated[str, Argument(help="Its opponent, such as minimax:depth=4 or uci:PATH.")],
    games: Annotated[
        int | None, Option(help="How many to play: 100, or with --sprt at most 20,000.")
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the result, for any number of workers.")] = None,
    workers: Annotated[int, Option(help="How many games to play at once.")] = 1,
    scheduler: SchedulerOption = None,
    openings: Annotated[
        str | None, Option(metavar="FILE", help="Positions to start from, one to a line, or PGN.")
    ] = None,
    opening_plies: Annotated[
        int | None, Option(help="Random plies at the start of each pair of games.")
    ] = None,
    clock: Annotated[
        str | None, Option(metavar="S+I", help="Seconds for the game, plus an increment: 10+0.1.")
    ] = None,
    move_time: Annotated[float | None, Option(help="Seconds for each move.")] = None,
    margin: Annotated[float, Option(help="Seconds that a bot may go over its time.")] = 0.1,
    timeout: Annotated[
        float | None, Option(help="A bot that takes more seconds over a move has hung.")
    ] = None,
    sprt: Annotated[
        str | None,
        Option(metavar="ELO0,ELO1[,ALPHA,BETA]", help="Stop once either difference is accepted."),
    ] = None,
    max_plies: Annotated[int, Option(help="A longer game is scored as it stands.")] = 10_000,
    records: Annotated[bool, Option("--records", help="Also print every game's moves.")] = False,
    pgn: Annotated[str | None, Option(metavar="FILE", help="Write chess games to it.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play two bots against each other, and rate the first in Elo."""
    import plyward
    from plyward.executors import open_executor

    test = None if sprt is None else _read_sprt(sprt)
    with open_executor(workers, scheduler) as executor:
        result = plyward.match(
            game,
            first,
            second,
            games,
            seed=seed,
            executor=executor,
            openings=openings,
            opening_plies=opening_plies,
            clock=_read_clock(clock, move_time, margin),
            timeout=timeout,
            sprt=test,
            max_plies=max_plies,
            pgn=pgn,
            progress=True,
        )
    fields = fields_of(result)
    del fields["records"]
    fields["forfeits"] = [record._asdict() for record in result.forfeits]
    if records:
        fields["records"] = [record._asdict() for record in result.records]
    report(fields, as_json, _summary(result, test, records))


def _read_clock(text: str | None, move_time: float | None, margin: float) -> "Clock | None":
    from plyward import Clock

    if text is None:
        return None if move_time is None else Clock(move_time=move_time, margin=margin)
    clock = Clock.parse(text)
    return Clock(clock.seconds, clock.increment, move_time, margin)


def _read_sprt(text: str) -> "SPRT":
    from plyward import SPRT

    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 4):
        raise ValueError(f"cannot read --sprt {text!r}: give ELO0,ELO1 such as 0,10")
    return SPRT(*numbers)


def _summary(result: "MatchResult", sprt: "SPRT | None", records: bool) -> str:
    from plyward.matches.run import describe_forfeit

    fields: dict[str, Any] = {
        "match": " against ".join(result.bots),
        "games": f"{result.games}: {result.wins} won, {result.draws} drawn, {result.losses} lost",
        "score": f"{result.score:.1%}",
        "elo": f"{result.elo:+.1f} (95%: {result.elo_lower:+.1f} to {result.elo_upper:+.1f})",
        "points": None
        if result.points is None
        else f"{result.points:+.3f} a game (standard error {result.points_error:.3f})",
        "repeated_pairs": result.repeats or None,
        "cut_short": sum(record.ending == "too long" for record in result.records) or None,
        "forfeits": result.forfeited,
    }
    if sprt is not None:
        verdict = f"{result.accepted} accepted" if result.accepted else "undecided"
        fields["sprt"] = (
            f"{verdict} (H0: {sprt.elo0:+g}, H1: {sprt.elo1:+g}; "
            f"LLR {result.llr:.2f}, bounds {sprt.bounds[0]:.2f} and {sprt.bounds[1]:.2f})"
        )
    fields |= {"seed": result.seed, "seconds": round(result.seconds, 2)}
    lines = [
        describe_forfeit(result.bots[record.culprit or 0], record)
        for record in result.forfeits[: None if records else _FORFEITS_SHOWN]
    ]
    for record in result.records if records else ():
        opening = f"[{record.opening}] " if record.opening else ""
        lines.append(
            f"game {record.number}, score {record.score:g}: {opening}{' '.join(record.moves)}"
        )
    return "\n".join([format_fields(fields), *map(one_line, lines)])
