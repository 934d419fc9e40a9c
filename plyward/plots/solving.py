"""How a solver's bounds close.

A solve keeps no history. These plots solve afresh under ever larger limits on iterations, so each
point is an answer that the solver really gives. That takes a few times as long as one solve.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from planning import (
    MDP,
    POMDP,
    ConvergenceWarning,
    Limit,
    Model,
    Solution,
    Stop,
    solve,
    tabulate,
    tabulate_pomdp,
)
from planning.model import supports
from planning.parameters import real
from plyward.plots.canvas import Axes, add_legend, axes_or_new, line_style, name_axes

_GROWTH = 1.4
_MOST_COMPARED = 100_000


class _Point(NamedTuple):
    iterations: float
    seconds: float
    lower: float
    upper: float
    error_bound: float
    value: float
    error: float
    """The furthest that a value is from the converged answer, if there is one."""


def convergence(
    model: Model,
    methods: str | Sequence[str] = "auto",
    *,
    against: str = "iterations",
    seconds: float = 5.0,
    ax: Axes | None = None,
    **options: Any,
) -> Any:
    """Each method's error bound, and dotted, its distance from the answer that it converges to.

    `against` is 'iterations' or 'seconds'. Each method may take `seconds` in all. Other
    `options` go to `planning.solve`.
    """
    traces = _traces(model, methods, against, seconds, options)
    ax, lines = axes_or_new(ax), {}
    for number, (method, trace) in enumerate(traces.items()):
        error = np.maximum(trace.error_bound, np.finfo(float).eps)  # 0 has no logarithm
        x, style = getattr(trace, against), line_style(number)
        (lines[method],) = ax.plot(x, error, marker="o", markersize=3, **style)
        ax.plot(x, np.where(trace.error > 0, trace.error, np.nan), ":", color=style["color"])
    ax.set_yscale("log")
    return _finish(ax, lines, against, "Error: its bound, and (dotted) itself")


def bounds(
    model: Model,
    methods: str | Sequence[str] = "auto",
    *,
    against: str = "iterations",
    seconds: float = 5.0,
    ax: Axes | None = None,
    **options: Any,
) -> Any:
    """Each method's bounds on the start's value, which is dotted. See `convergence`."""
    traces = _traces(model, methods, against, seconds, options)
    ax, lines = axes_or_new(ax), {}
    for number, (method, trace) in enumerate(traces.items()):
        x, style = getattr(trace, against), line_style(number)
        for bound in trace.lower, trace.upper:
            (lines[method],) = ax.plot(x, bound, marker="o", markersize=3, **style)
        ax.plot(x, trace.value, ":", color=style["color"])
        ax.fill_between(x, trace.lower, trace.upper, color=style["color"], alpha=0.15, linewidth=0)
    return _finish(ax, lines, against, "Bounds on the value")


def _finish(ax: Axes, lines: dict[str, Any], against: str, ylabel: str) -> Any:
    ax.set_xscale("log")
    ax.grid(alpha=0.25)
    name_axes(ax, against.capitalize(), ylabel)
    add_legend(ax, lines, loc="best")
    return ax.figure


def _traces(
    model: Model, methods: Any, against: str, seconds: float, options: dict[str, Any]
) -> dict[str, _Point]:
    """For each method, a point whose fields are arrays."""
    if not isinstance(model, Model):
        raise TypeError(f"this plot solves a model as it goes: give that, not {model!r:.80}")
    if against not in ("iterations", "seconds"):
        raise ValueError(f"against must be 'iterations' or 'seconds', not {against!r}")
    if "limit" in options:
        raise TypeError("this plot sets the limits itself: give seconds= instead")
    real("seconds", seconds, 0, math.inf, above=True)
    if not isinstance(model, (MDP, POMDP)):
        model = tabulate_pomdp(model) if supports(model, "sample_observation") else tabulate(model)
    traces = {}
    for method in [methods] if isinstance(methods, str) else methods:
        columns: Any = np.array(_trace(model, method, seconds, options)).T
        traces[method] = _Point(*np.where(np.isfinite(columns), columns, np.nan))
    return traces


def _trace(model: Model, method: str, seconds: float, options: dict[str, Any]) -> list[_Point]:
    points: list[_Point] = []
    iterations, samples = 1, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        while seconds > 0:
            s = solve(model, method, limit=Limit(iterations=iterations, seconds=seconds), **options)
            if s.stop == Stop.INTERRUPTED:
                raise KeyboardInterrupt
            if s.stop != Stop.SECONDS or not points or s.iterations > points[-1].iterations:
                figures = s.seconds, s.lower, s.upper, s.error_bound, s.value
                points.append(_Point(max(s.iterations, 1), *figures, math.nan))
                values = _bounded(s)
                samples.append(np.array(values[:: 1 + len(values) // _MOST_COMPARED]))
            if s.stop != Stop.ITERATIONS:
                break
            iterations, seconds = math.ceil(iterations * _GROWTH), seconds - s.seconds
    if not s.converged:
        return points
    with np.errstate(invalid="ignore"):  # a dead end is worth minus infinity in both
        errors = [np.nanmax(np.abs(values - samples[-1])) for values in samples]
    return [point._replace(error=error) for point, error in zip(points, errors, strict=True)]


def _bounded(solution: Any) -> Any:
    """The values of which `error_bound` speaks."""
    if not isinstance(solution, Solution):
        return [solution.value]
    return solution.values if solution.gains is None else solution.gains
