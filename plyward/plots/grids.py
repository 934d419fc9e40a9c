"""Values and a policy, for states that are the cells of a grid."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from planning import MDP, Agent, Model, Run, Solution, tabulate
from plyward.plots.canvas import FAINT, INK, LITERAL, Axes, axes_or_new, ink_on, text_of

MAX_CELLS = 1 << 24

# The longest side of a grid that has room for each of these in its cells.
_MOST_NUMBERED, _MOST_NAMED, _MOST_ARROWS = 12, 22, 60
_STEPS = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)])


class _Answer(NamedTuple):
    table: MDP
    values: NDArray[np.float64]
    actions: NDArray[np.int64]
    """By state; -1 for none."""


def grid(
    answer: Solution | Run | Agent,
    model: Model | None = None,
    *,
    shape: tuple[int, int] | None = None,
    cell: Callable[[Any], tuple[int, int] | None] | None = None,
    ax: Axes | None = None,
) -> Any:
    """Each state's value as a colour, and its action as an arrow or a name.

    A state is (row, column), or a number along the rows of `shape`. Otherwise `cell(state)` gives
    its place, or None to leave it out. A learner needs the `model` whose states to show. An action
    is an arrow if the model's transitions show which way it leads.
    """
    table, values, actions = _answer(answer, model)
    states, places = _places(table, shape, cell)
    low, high = places.min(axis=0), places.max(axis=0)
    if shape is not None:
        low, high = np.zeros(2, int), np.subtract(shape, 1)
    rows, columns = (high - low + 1).tolist()
    if rows * columns > MAX_CELLS:
        raise ValueError(f"a grid of {rows} by {columns} is over the limit of {MAX_CELLS:,} cells")
    ends = np.zeros(len(states), bool)
    if (side := max(rows, columns)) <= _MOST_ARROWS:
        ends[:] = [table.terminal(state) for state in states]
    picture = np.full((rows, columns), np.nan)
    picture[*(places[~ends] - low).T] = values[states[~ends]]

    inches = min(0.75, 8 / side)
    ax = axes_or_new(ax, max(columns * inches, 2) + 1.7, max(rows * inches, 1.5) + 0.6)
    edges = low[1] - 0.5, high[1] + 0.5, high[0] + 0.5, low[0] - 0.5
    image = ax.imshow(picture, "viridis", extent=edges, interpolation="nearest")
    ax.set_facecolor(FAINT)
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.figure.colorbar(image, ax=ax, label="Value")
    if side > _MOST_ARROWS:
        return ax.figure
    actions, values = np.where(ends, -1, actions[states]), values[states]
    headings = _headings(table, states, places)[actions]
    inks = np.where(ends, INK, [ink_on(colour) for colour in image.to_rgba(values)])
    numbered = side <= _MOST_NUMBERED
    _draw_arrows(ax, places, headings, inks, numbered)
    for row, column in places[ends]:
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor="white", edgecolor=FAINT))
    style = {"ha": "center", "va": "center", "size": 5 + 5 * inches, "linespacing": 2, **LITERAL}
    for n, number in enumerate(_numbers(values) if side <= _MOST_NAMED else ()):
        named = actions[n] >= 0 and not headings[n].any()
        name = text_of(table.action_labels[actions[n]], 9) if named else ""
        text = "end" if ends[n] else f"{name}\n{number}" if numbered else name
        ax.text(*places[n, ::-1], text, color=inks[n], **style)
    return ax.figure


def _numbers(values: NDArray[np.float64]) -> list[str]:
    """The values with one precision, enough for three digits of the largest."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    decimals = max(2 - math.floor(math.log10(largest)), 0)
    form = f"z.{decimals}f" if 1e-3 < largest < 1e6 else ".1e"
    return [format(value, form) for value in values.tolist()]


def _answer(answer: Any, model: Model | None) -> _Answer:
    if isinstance(answer, Solution):
        first = np.asarray(answer.policy).reshape(-1, answer.model.n_states)[0]
        return _Answer(answer.model, answer.values, first)
    agent = answer.agent if isinstance(answer, Run) else answer
    if not isinstance(agent, Agent):
        raise TypeError(f"grid draws a Solution, a Run or an Agent, not {answer!r:.80}")
    if not isinstance(model, Model):
        raise TypeError("give a learner's model too, as in grid(run, model)")
    table = model if isinstance(model, MDP) else tabulate(model)
    values, actions = np.zeros(table.n_states), np.full(table.n_states, -1)
    for number, state in enumerate(range(len(values)) if table is model else table.state_labels):
        if not table.terminal(number):
            scored = agent.action_values(state)
            best, values[number] = max(scored, key=lambda pair: pair[1])
            if len(scored) == 1 or any(value < values[number] for _, value in scored):
                actions[number] = best if table is model else table.action_labels.index(best)
    return _Answer(table, values, actions)


def _places(table: MDP, shape: Any, cell: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The numbers of the states to draw, and the row and column of each."""
    found: dict[tuple[int, int], int] = {}
    for number, state in enumerate(table.state_labels):
        place = state if cell is None else cell(state)
        if shape is not None and isinstance(place, numbers.Integral):
            place = divmod(int(place), shape[1])
        pair = isinstance(place, (tuple, list, np.ndarray)) and len(place) == 2
        whole = pair and all(isinstance(part, numbers.Integral) for part in place)
        if whole and (shape is None or (0 <= place[0] < shape[0] and 0 <= place[1] < shape[1])):
            if (other := found.setdefault((int(place[0]), int(place[1])), number)) != number:
                raise ValueError(
                    f"{table.state_labels.describe(other)} and {state!r:.80} share a cell: let "
                    "cell= give None for the states to leave out"
                )
        elif place is not None and not table.terminal(number):
            raise ValueError(
                f"{table.state_labels.describe(number)} has no place on the grid: give "
                "shape=(rows, columns) for numbered states, or cell=, from a state to (row, column)"
            )
    if not found:
        raise ValueError("there is no state to draw")
    return np.array(list(found.values())), np.array(list(found))


def _headings(table: MDP, states: NDArray[np.int64], places: NDArray[np.int64]) -> NDArray[Any]:
    """Which way each action leads, with zeros for none and in a last row for the action -1."""
    headings = np.zeros((table.n_actions + 1, 2))
    if table.n_actions > len(_STEPS):
        return headings
    where = np.full((table.n_states, 2), np.nan)
    where[states] = places
    row = np.repeat(np.arange(len(table.row_action)), np.diff(table.first_entry))
    source = table.row_state()[row]
    moved = where[table.successor] - where[source]
    near = np.abs(moved).max(axis=1) <= 1
    if table.probability[near].sum() < table.probability[np.isfinite(moved[:, 0])].sum() / 2:
        return headings
    step = ((moved[near] + 1) @ (3, 1)).astype(int)
    chance = np.zeros((table.n_actions, len(_STEPS)))
    np.add.at(chance, (table.row_action[row[near]], step), table.probability[near])
    # A step counts against the states that allow it, so that walls and edges tilt nothing.
    allowing = np.bincount(np.unique(source[near] * 9 + step) % 9, minlength=len(_STEPS))
    drift = (chance / np.maximum(allowing, 1)) @ _STEPS
    strongest = np.abs(drift).max(axis=1, keepdims=True)
    kept = np.abs(drift) >= (strongest if table.n_actions <= 5 else strongest / 2)
    found = np.sign(drift) * kept * (strongest > 0.1)
    moving = found[found.any(axis=1)]
    if len(np.unique(moving, axis=0)) == len(moving):
        headings[:-1] = found
    return headings


def _draw_arrows(ax: Axes, places: Any, headings: Any, inks: Any, numbered: bool) -> None:
    if (shown := headings.any(axis=1)).any():
        (y, x), (down, right) = places[shown].T, headings[shown].T
        size = 0.34 if numbered else 0.65
        ax.quiver(
            x, y - 0.17 * numbered, right, down, color=inks[shown], angles="xy",
            units="xy", scale_units="xy", scale=1 / size, width=size / 9, pivot="middle",
            headwidth=4, headlength=4, headaxislength=3.5,
        )  # fmt: skip
