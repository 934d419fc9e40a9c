"""The plots of a report, as SVG whose text stays text."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np

from plyward.comparisons import intervals, tables
from plyward.comparisons.layout import CONFIDENCE, amount
from plyward.comparisons.plan import Row
from plyward.comparisons.tables import column, grouped
from plyward.plots import Band, bands
from plyward.plots.canvas import FAINT, LITERAL, axes_or_new, name_axes, text_of

_MOST_LINES, _MOST_BARS, _MOST_CURVES = 12, 25, 200
_WIDTH, _HEIGHT = 5.8, 3.6


def figures(rows: list[Row], facts: Row, unit: str | None) -> Iterator[tuple[str, str]]:
    """A caption and a picture for each plot that one problem's rows allow."""
    learners = [row for row in rows if len(row.get("curve", [[]])[0]) > 1]
    order = list(dict.fromkeys(column(learners, "algorithm")))
    if rated := tables.ratings(rows, CONFIDENCE):
        yield _against_budget(rated, "elo", "Elo", unit and f"{unit} a move", None, order)
    elif values := tables.summary(rows, "value", CONFIDENCE):
        yield _against_budget(values, "mean", "Mean value", unit, facts.get("optimal"), order)
    if learners:
        yield _learning(learners, unit, order)


def _against_budget(
    table: list[Row], name: str, label: str, unit: str | None, best: float | None, order: list[str]
) -> tuple[str, str]:
    """Lines against the budget if there are several, and otherwise a dot for each algorithm."""
    several = len(set(column(table, "budget"))) > 1
    groups = sorted(
        grouped(table, "algorithm").items(), key=lambda item: -max(column(item[1], name))
    )
    shown = groups[: _MOST_LINES if several else _MOST_BARS]
    curves = {}
    for (algorithm,), own in shown:
        own.sort(key=lambda row: row["budget"] or 0)
        keys = "budget", name, f"{name}_lower", f"{name}_upper"
        curves[algorithm] = Band(*(np.array([row[key] for row in own], float) for key in keys))
    if several:
        ax = _lines(curves, order, f"Budget ({unit})", label)
        ax.set_xscale("log")
        if len(budgets := sorted(set(column(table, "budget")))) <= 8:
            ax.set_xticks(budgets, list(map(amount, budgets)))
            ax.minorticks_off()
    else:
        ax = _dots(curves, label)
    if best is not None:
        (ax.axhline if several else ax.axvline)(best, color=FAINT, linestyle="--", zorder=1)
    caption = f"{label}, with 95% intervals." + " The dashed line is the best." * (best is not None)
    return caption + _cut(len(shown), len(groups)), _svg(ax.figure)


def _lines(curves: dict[str, Band], order: list[str], xlabel: str, ylabel: str) -> Any:
    """The learners, in `order`, come first, and so have the same colours in each plot."""
    ax = axes_or_new(None, _WIDTH + 2 * (len(curves) > 6), _HEIGHT)
    curves = {label: curves[label] for label in order if label in curves} | curves
    bands(curves, xlabel=xlabel, ylabel=ylabel, ax=ax)
    return ax


def _dots(curves: dict[str, Band], label: str) -> Any:
    ax = axes_or_new(None, _WIDTH, 0.8 + 0.3 * len(curves))
    _, middle, lower, upper = np.array(list(curves.values()))[:, :, 0].T
    places = np.arange(len(curves))
    ax.hlines(places, lower, upper, color="C0", alpha=0.45, linewidth=5)
    ax.plot(middle, places, "o", color="C0")
    ax.set_yticks(places, [text_of(name, 48) for name in curves], **LITERAL)
    ax.set_ylim(len(curves) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.25)
    name_axes(ax, label)
    return ax


def _learning(rows: list[Row], unit: str | None, order: list[str]) -> tuple[str, str]:
    budget = max(column(rows, "budget"), default=None)
    groups = list(grouped((row for row in rows if row["budget"] == budget), "algorithm").items())
    groups.sort(key=lambda item: -(tables.mean_of(item[1], "value") or 0))
    curves = {}
    for (algorithm,), runs in groups[:_MOST_LINES]:
        saved = column(runs, "curve")[:_MOST_CURVES]
        steps = min((each[0] for each in saved), key=lambda each: each[-1])
        rewards = np.array([np.interp(steps, *each) for each in saved])
        found = np.array([intervals.mean(block, CONFIDENCE) for block in rewards.T], float)
        curves[algorithm] = Band(steps, *found.T)
    ax = _lines(curves, order, "Step", "Reward a step")
    at = "" if budget is None else f" with a budget of {amount(budget)} {unit}"
    caption = f"What the learners earned as they learned{at}, exploration included."
    return caption + _cut(len(curves), len(groups)), _svg(ax.figure)


def _cut(shown: int, total: int) -> str:
    return f" These are the best {shown} of {total:,}." * (shown < total)


def _svg(figure: Any) -> str:
    text = io.StringIO()
    # The browser draws the text, in whatever font has the user's script.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)
    return "<svg" + text.getvalue().partition("<svg")[2]
