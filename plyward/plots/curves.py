"""Learning curves, with bands for their uncertainty."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.estimate import check_confidence
from planning.learning.run import Run
from planning.parameters import whole
from planning.registry import suggest
from plyward.plots.canvas import Axes, add_legend, axes_or_new, line_style, name_axes
from search.training import TrainingResult

_MEASURES = {
    "episode_returns": ("Episode", "Return"),
    "episode_steps": ("Episode", "Steps in the episode"),
    "episode_regret": ("Episode", "Regret"),
    "rewards": ("Step", "Reward"),
    "step_regret": ("Step", "Regret"),
}
_MOST_POINTS = 2000
_MOST_MARKED = 20
_MOST_INSIDE = 6


class Band(NamedTuple):
    """A curve and the interval about it. NaN leaves a gap."""

    x: ArrayLike
    middle: ArrayLike
    lower: ArrayLike
    upper: ArrayLike


def learning_curves(
    runs: Any,
    measure: str = "episode_returns",
    *,
    cumulative: bool = False,
    window: int = 1,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Any:
    """The mean of independent runs, in Student's t interval, as far as the shortest goes.

    Args:
        runs: A run, a list of them, or a mapping from labels to either. A run is a learner's
            `Run`, a `TrainingResult`, or numbers.
        measure: What to read from a `Run`: `episode_returns`, `episode_steps`, `episode_regret`,
            `rewards` or `step_regret`.
        cumulative: Draw running totals.
        window: Average each run over blocks of this many points. Long runs get wider blocks.
    """
    if measure not in _MEASURES:
        raise ValueError(f"there is no measure {measure!r}: {suggest(measure, _MEASURES)}")
    check_confidence(confidence)
    whole("window", window, 1)
    groups = {k: _listed(v) for k, v in (runs if isinstance(runs, Mapping) else {"": runs}).items()}
    xlabel, ylabel = _MEASURES[measure]
    if any(isinstance(run, TrainingResult) for group in groups.values() for run in group):
        xlabel, ylabel = "Episode", "Root mean square error"
    curves = {}
    for label, group in groups.items():
        x, table = _table(label, group, measure)
        table = table.cumsum(axis=1) if cumulative else table
        curves[label] = _mean_band(x, table, max(window, -(-len(x) // _MOST_POINTS)), confidence)
    ylabel = f"Cumulative {ylabel.lower()}" if cumulative else ylabel
    return bands(curves, xlabel=xlabel, ylabel=ylabel, ax=ax)


def bands(
    curves: Mapping[Any, Band],
    *,
    xlabel: str = "",
    ylabel: str = "",
    title: str = "",
    ax: Axes | None = None,
) -> Any:
    """Curves whose intervals are already known, by label."""
    ax, lines = axes_or_new(ax), {}
    for number, (label, band) in enumerate(curves.items()):
        x, middle, lower, upper = (np.asarray(part, float) for part in band)
        style = line_style(number)
        marker = "o" if len(x) <= _MOST_MARKED else None
        (line,) = ax.plot(x, middle, marker=marker, markersize=4, **style)
        ax.fill_between(x, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
        if len(x) == 1:  # a band of no width would not show
            ax.vlines(x, lower, upper, color=style["color"], alpha=0.5)
        if label != "":
            lines[label] = line
    name_axes(ax, xlabel, ylabel, title)
    ax.grid(alpha=0.25)
    if len(lines) > _MOST_INSIDE:
        add_legend(ax, lines, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    elif lines:
        add_legend(ax, lines, loc="best")
    return ax.figure


def _listed(runs: Any) -> list[Any]:
    if isinstance(runs, (Run, TrainingResult)):
        return [runs]
    runs = list(runs)
    return [runs] if runs and np.isscalar(runs[0]) else runs


def _table(label: Any, runs: list[Any], measure: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The points along the x axis, and a row for each run."""
    series = [_series(run, measure) for run in runs]
    x = min((x for x, _ in series), key=lambda x: x[-1] if len(x) else 0, default=np.zeros(0))
    if not len(x):
        raise ValueError(f"{label or 'the plot'} has no run, or one with no {measure} to draw")
    return x, np.array([np.interp(x, *each) for each in series])


def _series(run: Any, measure: str) -> tuple[NDArray[Any], NDArray[Any]]:
    if isinstance(run, TrainingResult):
        x, y = np.reshape(run.curve, (-1, 2)).T
        return x, y
    if isinstance(run, Run) and (run := getattr(run, measure)) is None:
        raise ValueError(f"there is no {measure}: regret needs a problem that can be solved")
    y = np.asarray(run, float)
    if y.ndim != 1:
        raise ValueError(f"a run is a flat list of numbers, but this one has shape {y.shape}")
    return np.arange(1, len(y) + 1), y


def _mean_band(x: NDArray[Any], table: NDArray[Any], window: int, confidence: float) -> Band:
    from scipy.special import stdtrit

    starts = np.arange(0, len(x), window)
    sizes = np.diff(starts, append=len(x))
    x, table = np.add.reduceat(x, starts) / sizes, np.add.reduceat(table, starts, 1) / sizes
    mean, count, margin = table.mean(axis=0), len(table), np.nan
    if count > 1:
        margin = stdtrit(count - 1, (1 + confidence) / 2) * table.std(axis=0, ddof=1) / count**0.5
    return Band(x, mean, mean - margin, mean + margin)
