"""Alpha vectors, and beliefs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning import AlphaPolicy, Model, POMDPSolution
from planning.compiler import identity
from planning.mdp.labels import Labels
from planning.pomdp.beliefs import History
from planning.pomdp.lookup import as_beliefs, number_of
from planning.pomdp.tabulation import table_of
from plyward.plots.canvas import (
    INK,
    LITERAL,
    Axes,
    add_legend,
    axes_or_new,
    line_style,
    name_axes,
    text_of,
)

_POINTS = 501
_MOST_VECTORS = 200
_MOST_BARS = 20
_MOST_BANDS = 9


def alpha_vectors(
    solution: POMDPSolution | AlphaPolicy,
    between: Sequence[Any] | None = None,
    *,
    belief: Any = None,
    ax: Axes | None = None,
) -> Any:
    """The vectors along a line of beliefs, coloured by action, under their upper envelope.

    `between` is the line's two ends, each a state or a belief. With two states it may be left out.
    `belief` marks the point of the line that is nearest to it.
    """
    policy = solution.policy if isinstance(solution, POMDPSolution) else solution
    if not isinstance(policy, AlphaPolicy):
        raise TypeError(f"alpha_vectors draws a POMDP's solution or policy, not {solution!r:.80}")
    vectors, model = policy.vectors, policy.model
    states = model.state_labels if model else Labels("state", vectors.shape[1])
    if between is None and len(states) == 2:
        between = list(states)
    if between is None or len(between) != 2:
        raise ValueError(f"there are {len(states)} states: give between=, two states or beliefs")
    (left, left_name), (right, right_name) = (_end(states, end) for end in between)
    if np.array_equal(left, right):
        raise ValueError("the two ends of between= are the same belief")
    ends, x = vectors @ np.array([left, right]).T, np.linspace(0, 1, _POINTS)
    best = np.array([(ends @ (1 - point, point)).argmax() for point in x])
    envelope = ends[best, 0] * (1 - x) + ends[best, 1] * x

    ax, lines, actions = axes_or_new(ax), {}, policy.actions
    colours = {action: line_style(n) for n, action in enumerate(dict.fromkeys(actions[best]))}
    for vector in range(len(ends)) if len(ends) <= _MOST_VECTORS else np.unique(best):
        style = colours.setdefault(actions[vector], line_style(len(colours)))
        ax.plot((0, 1), ends[vector], alpha=0.35, linewidth=1, **style)
    for action, style in colours.items():
        top = np.where(actions[best] == action, envelope, np.nan)
        (line,) = ax.plot(x, top, linewidth=3, **style)
        lines[text_of(model.action_labels[action] if model else action)] = line
    if belief is not None:
        point = (as_beliefs(states, belief) - left) @ (right - left) / np.sum((right - left) ** 2)
        lines["belief"] = ax.axvline(np.clip(point, 0, 1), color=INK, linestyle=":")
    if span := np.ptp(envelope):  # the poorest vectors would dwarf the envelope
        ax.set_ylim(envelope.min() - span, envelope.max() + span / 8)
    ticks = [f"0\n{left_name}", "0.25", "0.5", "0.75", f"1\n{right_name}"]
    ax.set_xticks(np.linspace(0, 1, 5), ticks, **LITERAL)
    ax.set_xlim(0, 1)
    name_axes(ax, "Belief", "Value")
    add_legend(ax, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return ax.figure


def _end(states: Labels, given: Any) -> tuple[NDArray[np.float64], str]:
    if given in states or np.isscalar(given):
        label = states[number_of(states, given)]
        return np.eye(1, len(states), states.index(label))[0], text_of(label, 30)
    return as_beliefs(states, given), ""


def beliefs(model: Model, belief: Any, *, ax: Axes | None = None) -> Any:
    """One belief as bars, or a sequence of them as bands over time. Unlikely states are pooled.

    A belief is a vector, a mapping or particles. A sequence may be what `filter_beliefs` gives.
    """
    belief = belief.beliefs if isinstance(belief, History) else belief
    if not len(belief):
        raise ValueError("there is no belief to draw")
    single = isinstance(belief, Mapping) or np.isscalar(belief[0])
    states, table = _belief_table(model, [belief] if single else belief)
    most = _MOST_BARS if single else _MOST_BANDS
    kept = np.sort(np.argsort(-table.max(axis=0), kind="stable")[:most])
    names = [text_of(states[number], 30) for number in kept]
    shares = table[:, kept]
    if len(states) > most:
        names.append(f"{len(states) - most:,} more")
        shares = np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)])
    if single:
        ax = axes_or_new(ax, height=1 + 0.3 * len(names))
        ax.barh(range(len(names)), shares[0])
        ax.set_yticks(range(len(names)), names, **LITERAL)
        ax.invert_yaxis()
        name_axes(ax, "Probability")
    else:
        ax = axes_or_new(ax)
        edges, shares = np.arange(len(shares) + 1) - 0.5, np.vstack([shares, shares[-1]])
        stack = ax.stackplot(edges, shares.T, step="post", alpha=0.85, linewidth=0)
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1))
        ax.locator_params("x", integer=True, min_n_ticks=1)
        name_axes(ax, "Step", "Probability")
        pairs = list(zip(names, stack, strict=True))[::-1]
        add_legend(ax, pairs, loc="upper left", bbox_to_anchor=(1, 1))
    return ax.figure


def _belief_table(model: Model, rows: Any) -> tuple[Sequence[Any], NDArray[np.float64]]:
    """The states, and a row for each belief. Mappings need no table, so states may be endless."""
    if not all(isinstance(row, Mapping) for row in rows):
        states = table_of(model).state_labels
        return states, np.array([as_beliefs(states, row) for row in rows])
    met = {identity(state): state for row in rows for state in row}
    numbers = {key: number for number, key in enumerate(met)}
    table = np.zeros((len(rows), len(met)))
    for step, row in enumerate(rows):
        for state, chance in row.items():
            table[step, numbers[identity(state)]] = chance
    return list(met.values()), as_beliefs(Labels("state", len(met)), table, batch=True)
