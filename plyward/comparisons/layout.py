"""A comparison as sections of tables for a person to read, which text and HTML then share."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from plyward.comparisons import tables
from plyward.comparisons.plan import Row
from plyward.comparisons.tables import column, grouped, mean_of
from plyward.text import aligned, one_line

if TYPE_CHECKING:
    from plyward.comparisons.result import Comparison

CONFIDENCE = 0.95
MOST_SECTIONS, MOST_ROWS, MOST_CROSSED = 50, 100, 20
"""What is shown. The tables themselves hold everything."""


class Table(NamedTuple):
    """Cells that are already text."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)
    """The columns that are not figures."""


class Section(NamedTuple):
    """One problem, or a view across them."""

    title: str
    lead: str
    tables: list[Table]
    rows: list[Row]
    """A problem's rows, to draw from."""


def status(result: "Comparison") -> str:
    """One line on how the run went."""
    total, plan = result.plan.size(), result.plan
    parts = [f"{result.cells:,}" + f" of {total:,}" * (result.cells < total) + " cells"]
    for name in ("skipped", "failed", "resumed"):
        parts += [f"{getattr(result, name):,} {name}"] * bool(getattr(result, name))
    budgets = ", ".join(map(amount, plan.budgets[:12])) + ", ..." * (len(plan.budgets) > 12)
    budget = f"Budget: {budgets} {plan.rules.unit}" if plan.rules.unit else "No common budget"
    return f"{', '.join(parts)}. {budget}. Seeds: {len(plan.seeds):,}."


def sections(result: "Comparison") -> Iterator[Section]:
    """Each problem, after the score over them all."""
    overall = tables.overall(result._rows, CONFIDENCE)
    if len(set(column(overall, "algorithm"))) > 1 and overall[0]["problems"] > 1:
        header = ["algorithm", "budget", "runs", "mean score", "interquartile mean"]
        rows = [
            [row["algorithm"], amount(row["budget"]), amount(row["runs"])]
            + [interval(row, name) for name in ("mean", "iqm")]
            for row in sorted(overall, key=lambda row: (row["budget"] or 0, -row["mean"]))
        ]
        lead = (
            f"Over {overall[0]['problems']:,} problems with an exact solution, for the algorithms "
            "that ran on them all. Random play scores 0, and the best policy 1."
        )
        yield Section("Overall", lead, [_table("", header, rows)], [])
    facts = {known["problem"]: known for known in result.problems}
    groups = list(grouped(result._rows, "problem").items())
    for (problem,), own in groups[:MOST_SECTIONS]:
        games = bool(column(own, "opponent"))
        shown = [*(_round_robins(own) if games else _runs(own)), _remarks(own)]
        lead = _lead(facts.get(problem, {}), games, own)
        yield Section(problem, lead, [table for table in shown if table.rows], own)
    if (more := len(groups) - MOST_SECTIONS) > 0:
        yield Section(f"{more:,} more problems", "They are in the table of rows.", [], [])


def _lead(facts: Row, games: bool, rows: list[Row]) -> str:
    parts = [f"{facts['states']:,} states."] if facts.get("states") else []
    if facts.get("costs"):
        parts.append("Values are costs, negated.")
    if facts.get("optimal") is not None:
        whose = "With best play the first player gets" if games else "The best value is"
        random = "" if facts["random"] is None else f", and random play gets {facts['random']:.6g}"
        parts.append(f"{whose} {facts['optimal']:.6g}{random}.")
    elif facts.get("note"):
        parts.append(f"No exact solution: {facts['note']}.")
        if None not in (facts["lower"], facts["upper"]):
            parts.append(f"The best value is from {facts['lower']:.6g} to {facts['upper']:.6g}.")
    if len({each for each in column(rows, "optimal") if each != facts.get("optimal")}):
        parts.append("The world changes, and each learner is scored in the one that it ended in.")
    if not games and "move" in column(rows, "per"):
        parts.append("Online planners have the whole budget at every move.")
    return " ".join(parts)


def _runs(rows: list[Row]) -> Iterator[Table]:
    groups = [group for group in grouped(rows, "algorithm", "budget").values() if _ran(group)]
    groups.sort(key=lambda g: (g[0]["budget"] or 0, -(_or(mean_of(g, "value"), -math.inf))))
    lines = []
    for group in groups[:MOST_ROWS]:
        value, regret = (
            (tables.summary(group, name, CONFIDENCE) or [{}])[0] for name in ("value", "regret")
        )
        ran, per = _ran(group), " a move" * ("move" in column(group, "per"))
        lines.append([
            group[0]["algorithm"], amount(group[0]["budget"]),
            f"{len(ran):,}" + f" of {len(group):,}" * (len(ran) < len(group)),
            interval(value, "mean"), interval(value, "iqm"), interval(regret, "mean"),
            figure(mean_of(ran, "error"), 3), duration(mean_of(ran, "seconds")) + per,
            amount(_whole(mean_of(ran, "calls"))),
        ])  # fmt: skip
    header = ["algorithm", "budget", "runs", "mean value", "interquartile mean", "regret"]
    yield _table("", [*header, "own error", "time", "calls"], lines, len(groups))


def _round_robins(rows: list[Row]) -> Iterator[Table]:
    crossed = grouped(tables.crosstable(rows), "budget", "algorithm", "opponent")
    uneven = any(abs(value) not in (0, 1) for value in column(rows, "value"))
    for (budget,), rated in grouped(tables.ratings(rows, CONFIDENCE), "budget").items():
        header = ["bot", "Elo", "won", "drawn", "lost", "score", "points a game", "regret a game"]
        lines = [
            [
                f"{rank}. {bot['algorithm']}",
                f"{bot['elo']:+.0f} ({bot['elo_lower']:+.0f} to {bot['elo_upper']:+.0f})",
                *(f"{bot[name]:,}" for name in ("wins", "draws", "losses")),
                f"{bot['score']:.1%}",
                f"{bot['points']:+.3f} +/- {figure(bot['points_error'], 2) or '?'}" * uneven,
                figure(bot["regret"], 3),
                duration(bot["seconds"]),
                amount(_whole(bot["calls"])),
            ]
            for rank, bot in enumerate(rated, 1)
        ]
        at = "" if budget is None else f", at a budget of {amount(budget)} a move"
        yield _table(f"Ratings{at}", [*header, "time a move", "calls a move"], lines)
        names = column(rated, "algorithm")[:MOST_CROSSED]
        lines = [
            [f"{rank}. {name}"]
            + [
                "{wins}-{draws}-{losses}".format(**met[0]) if met else "-"
                for met in (crossed.get((budget, name, other)) for other in names)
            ]
            for rank, name in enumerate(names, 1)
        ]
        header = ["bot", *(f"against {rank}" for rank in range(1, len(names) + 1))]
        yield _table(f"Won, drawn and lost{at}", header, lines, len(rated))


def _remarks(rows: list[Row]) -> Table:
    """Those that share a reason share a line."""
    lines = []
    for (state, note), alike in grouped(tables.remarks(rows), "status", "note").items():
        names = list(dict.fromkeys(_pairing(each) for each in alike))
        who = ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)
        count = sum(column(alike, "cells"))
        lines.append([who, "ran" if state == "ok" else state, f"{count:,}", note[:400]])
    table = _table("Remarks", ["algorithm", "status", "cells", "reason"], lines)
    return table._replace(words=(0, 1, 3))


def _pairing(remark: Row) -> str:
    both = remark["opponent"] is not None and remark["status"] != "ok"
    return str(remark["algorithm"]) + f" against {remark['opponent']}" * both


def _table(caption: str, header: list[str], rows: list[list[str]], total: int = 0) -> Table:
    """Without the columns that are empty, and cut to `MOST_ROWS`."""
    total, rows = max(total, len(rows)), rows[:MOST_ROWS]
    if total > len(rows):
        caption += f"{': the' if caption else 'The'} first {len(rows)} of {total:,}"
    kept = [at for at in range(len(header)) if any(row[at] for row in rows)]
    cells = [[one_line(row[at]) for at in kept] for row in rows]
    return Table(caption, [header[at] for at in kept], cells)


def _ran(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] == "ok"]


def _or(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


def _whole(value: float | None) -> int | None:
    return None if value is None else round(value)


def amount(value: float | None) -> str:
    """A budget or a count."""
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:g}"


def figure(value: float | None, digits: int = 4) -> str:
    """A number to so many digits."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def duration(seconds: float | None) -> str:
    """A time in a unit that suits it."""
    if seconds is None:
        return ""
    return f"{figure(seconds, 3)} s" if seconds >= 1 else f"{max(seconds * 1e3, 0.001):.3g} ms"


def interval(row: Row, name: str) -> str:
    """A statistic, with its interval if that has any width."""
    ends: list[Any] = [row.get(name + end) for end in ("", "_lower", "_upper")]
    middle, lower, upper = ends
    if lower is None or figure(lower) == figure(upper):
        return figure(middle)
    places = max(0, 1 - math.floor(math.log10((upper - lower) / 2)))  # two digits of the margin
    if places > 6 or max(-lower, upper) > 1e9:
        return f"{figure(middle)} ({figure(lower)} to {figure(upper)})"
    return "{} ({} to {})".format(*(f"{each:z,.{places}f}" for each in (middle, lower, upper)))


def as_text(result: "Comparison") -> str:
    """The summary for a terminal."""
    parts = ["\n".join(filter(None, [one_line(result.plan.title), status(result)]))]
    for section in sections(result):
        parts.append("\n".join(map(one_line, filter(None, [f"# {section.title}", section.lead]))))
        for table in section.tables:
            parts.append(
                "\n".join(filter(None, [table.caption, aligned([table.header, *table.rows])]))
            )
    return "\n\n".join([*parts, "Intervals are 95%."])
