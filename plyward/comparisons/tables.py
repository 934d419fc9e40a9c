"""What the rows of a comparison add up to: summaries, ratings, crosstables and remarks."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from plyward.comparisons import intervals
from plyward.comparisons.intervals import Estimate
from plyward.comparisons.plan import Row
from plyward.comparisons.ratings import rate
from plyward.matches.elo import PAIR_SCORES
from plyward.matches.result import standard_error

METRICS = ("value", "regret", "score", "error", "seconds", "calls")
_GROUP = ("problem", "algorithm", "budget")


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    """Rows by their values in some columns, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, columns))].append(row)
    return groups


def column(rows: Iterable[Row], name: str) -> list[Any]:
    """The values that are not empty."""
    return [row[name] for row in rows if row.get(name) is not None]


def mean_of(rows: Iterable[Row], name: str) -> float | None:
    """The mean of a column, if it has any values."""
    values = column(rows, name)
    return statistics.fmean(values) if values else None


def _named(name: str, estimate: Estimate) -> Row:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), estimate, strict=True))


def _range(rows: list[Row], metric: str) -> tuple[float, float]:
    """Where the truth must lie."""
    best = max(column(rows, "optimal"), default=math.inf)
    floor = min(column(rows, "floor"), default=-math.inf)
    known = {"value": (floor, best), "regret": (0.0, best - floor), "score": (-math.inf, 1.0)}
    return known.get(metric, (0.0, math.inf))


def _statistics(values: list[float], within: tuple[float, float], confidence: float) -> Row:
    """An interval does not go where the truth cannot be, unless the values themselves do."""
    found = _named("mean", intervals.mean(values, confidence))
    found |= _named("iqm", intervals.interquartile_mean(values, confidence))
    (low, high), least, most = within, min(values), max(values)
    slack = 1e-6 * max(-least, most)
    low = min(low, least) if least >= low - slack else -math.inf
    high = max(high, most) if most <= high + slack else math.inf
    return {name: end if end is None else min(max(end, low), high) for name, end in found.items()}


def summary(rows: list[Row], metric: str, confidence: float) -> list[Row]:
    """A row for each problem, algorithm and budget, over its seeds. Games have `ratings`."""
    table = []
    for key, group in grouped((row for row in rows if row["opponent"] is None), *_GROUP).items():
        if values := column(group, metric):
            failed = sum(row["status"] == "failed" for row in group)
            head = dict(zip(_GROUP, key, strict=True))
            counts = {"metric": metric, "runs": len(values), "failed": failed}
            table.append(head | counts | _statistics(values, _range(group, metric), confidence))
    return table


def overall(rows: list[Row], confidence: float) -> list[Row]:
    """The score over several problems, for the algorithms that have one on them all.

    The problems are those where most algorithms do. A seed's mean over them is one sample.
    """
    scored = [row for row in rows if row["opponent"] is None and row["score"] is not None]
    entrants = Counter(problem for problem, _ in grouped(scored, "problem", "algorithm"))
    needed = max(entrants.values(), default=0) / 2
    scored = [row for row in scored if entrants[row["problem"]] > needed]
    problems, table = len(set(column(scored, "problem"))), []
    for (algorithm, budget), group in grouped(scored, "algorithm", "budget").items():
        seeds = [each for each in grouped(group, "seed").values() if len(each) == problems]
        if seeds:
            values = [statistics.fmean(column(each, "score")) for each in seeds]
            head = {"algorithm": algorithm, "budget": budget, "problems": problems}
            table.append(
                head | {"runs": len(values)} | _statistics(values, _range([], "score"), confidence)
            )
    return table


def _played(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["opponent"] is not None and row["status"] == "ok"]


def _record(games: list[Row]) -> Row:
    scores = column(games, "score")
    return {
        "games": len(scores),
        "wins": scores.count(1),
        "draws": scores.count(0.5),
        "losses": scores.count(0),
        "score": mean_of(games, "score"),
    }


def crosstable(rows: list[Row]) -> list[Row]:
    """How each bot did against each other."""
    columns = "problem", "budget", "algorithm", "opponent"
    return [
        dict(zip(columns, key, strict=True)) | _record(games) | {"points": mean_of(games, "value")}
        for key, games in grouped(_played(rows), *columns).items()
    ]


def _pair_of(game: Row) -> tuple[Any, ...]:
    return game["opponent"], game["seed"], (game["game"] or 0) // 2


def _evidence(games: list[Row]) -> list[float]:
    """One pairing's pairs by score. If all were the same games, they count as one."""
    pairs = defaultdict(list)
    for game in games:
        pairs[_pair_of(game)].append(game)
    alike = len({(game["game"] % 2, game["course"]) for game in games}) <= 2
    counts = [0.0] * len(PAIR_SCORES)
    for pair in list(pairs.values())[: 1 if alike else None]:
        counts[min(max(round(4 * (mean_of(pair, "score") or 0)), 0), 4)] += len(pair) / 2
    return counts


def ratings(rows: list[Row], confidence: float) -> list[Row]:
    """Each bot in each round robin, the strongest first."""
    table = []
    for (problem, budget), games in grouped(_played(rows), "problem", "budget").items():
        by_bot = {key[0]: own for key, own in grouped(games, "algorithm").items()}
        numbers = {label: number for number, label in enumerate(by_bot)}
        firsts = grouped((game for game in games if "course" in game), "algorithm", "opponent")
        pairs = {(numbers[a], numbers[b]): _evidence(each) for (a, b), each in firsts.items()}
        rated: list[Row] = []
        for (label, own), elo in zip(
            by_bot.items(), rate(len(numbers), pairs, confidence), strict=True
        ):
            error = standard_error((_pair_of(game), game["value"]) for game in own)
            rated.append(
                {"problem": problem, "budget": budget, "algorithm": label}
                | _named("elo", elo)
                | _record(own)
                | {
                    "points": mean_of(own, "value"),
                    "points_error": error if error < 1e308 else None,
                }
                | {name: mean_of(own, name) for name in ("regret", "seconds", "calls")}
            )
        table += sorted(rated, key=lambda row: -row["elo"])
    return table


def remarks(rows: list[Row]) -> list[Row]:
    """Each reason for a skip, a failure or a forfeit, with how many cells it was given for."""
    columns = "problem", "algorithm", "opponent", "budget", "status", "note"
    counts = Counter(tuple(map(row.get, columns)) for row in rows if row["note"])
    return [dict(zip(columns, key, strict=True)) | {"cells": n} for key, n in counts.items()]
