"""Fits a model to a log of transitions, held in arrays or in a CSV file."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from planning.errors import FormatError, ModelError, warn
from planning.files import StrPath
from planning.learning.learned import Counts, LearnedModel, numbered, ranked
from planning.learning.parts import Array
from planning.learning.worlds import plain
from planning.mdp import Labels
from planning.mdp.rows import as_floats
from planning.parameters import whole
from planning.rules import MAX_ACTIONS
from planning.tables.csv_model import check_spelling
from planning.tables.csv_table import TRANSITION_COLUMNS, Column, CsvTable
from planning.tables.transitions import labelled

_COLUMNS = {
    **TRANSITION_COLUMNS,
    "truncated": Column(("timeout", "timeouts", "time limit", "is truncated")),
    "count": Column(("counts", "times", "frequency"), numeric=True),
}


def fit_model(
    states: Any,
    actions: Any,
    rewards: Any,
    next_states: Any,
    terminated: Any = None,
    truncated: Any = None,
    *,
    discount: float = 1.0,
    stochastic: bool = True,
    all_actions: int | Iterable[Any] | None = None,
    unseen_value: float | None = None,
) -> LearnedModel:
    """The model of a log that has one element in each argument for each step, in order of time.

    States and actions are any labels; a row of a matrix is one label. Unless `stochastic`, only the
    last outcome of each pair counts. `all_actions` names actions that the log may lack.

    >>> fit_model("aab", "xyx", [0, 1, 2], "aba", discount=0.9).unseen
    [('b', 'y')]
    """
    reward = as_floats("rewards", rewards)
    given = {"states": states, "actions": actions, "next_states": next_states}
    flags = {"terminated": terminated, "truncated": truncated}
    for name, column in (given | flags).items():
        if column is not None and (len(column),) != reward.shape:
            raise ValueError(
                f"{name} has {len(column)} items, but rewards has shape {reward.shape}"
            )
    if not len(reward):
        raise ModelError("there is no experience to learn a model from")
    if not np.isfinite(reward).all():
        step = int(np.isfinite(reward).argmin())
        raise ModelError(f"step {step}: the reward is {reward[step]}, not a finite number")
    names, (state, successor) = _labels("state", states, next_states)
    if isinstance(all_actions, int | np.integer):
        all_actions = range(whole("all_actions", all_actions, 1, MAX_ACTIONS))
    action_names, (action, _) = _labels(
        "action", actions, [*(() if all_actions is None else all_actions)]
    )
    log = _Log(state, action, successor, reward, *[_flags(*each) for each in flags.items()])
    if not stochastic:
        log.keep_latest(len(action_names))
    return log.model(names, action_names, discount, unseen_value)


def load_log(
    path: StrPath, discount: float = 1.0, unseen_value: float | None = None
) -> LearnedModel:
    """The model of a CSV log, with the columns state, action, next_state and reward or cost."""
    table = CsvTable(path, _COLUMNS, ("state", "action", "next_state"))
    if "reward" not in table and "cost" not in table:
        raise FormatError(f"{path} has no column headed reward or cost")
    names, (state, successor) = table.labels("state", "next_state")
    action_names, (action,) = table.labels("action")
    reward = table.numbers("reward") if "reward" in table else np.zeros(len(state))
    reward = reward - table.numbers("cost") if "cost" in table else reward
    flags = [table.flags(name) if name in table else None for name in ("done", "truncated")]
    log = _Log(state, action, successor, reward, *flags)
    check_spelling(table, names, log)  # type: ignore[arg-type]
    _check_action_spelling(table, action_names, action)
    if "count" in table:
        log.times = table.numbers("count")
        if (wrong := (log.times < 0) | (log.times % 1 != 0)).any():
            raise table.error(int(wrong.argmax()), "count must be a whole number, 0 or more")
    try:
        return log.model(names, action_names, discount, unseen_value, "reward" not in table)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _check_action_spelling(table: CsvTable, names: list[Any], action: Array) -> None:
    """A mistyped action would quietly be one more, estimated from a step or two."""
    first: dict[str, Any] = {}
    for number, name in enumerate(names):
        spelling = unicodedata.normalize("NFKC", str(name)).casefold().removesuffix(".")
        if len(spelling) > 1 and (twin := first.setdefault(spelling, name)) != name:
            message = f"action {name!r} looks like {twin!r}: spell them alike, or rename one"
            raise table.error(int(np.argmax(action == number)), message)


class _Log:
    def __init__(
        self,
        state: Array,
        action: Array,
        successor: Array,
        reward: Array,
        terminated: Array | None = None,
        truncated: Array | None = None,
    ) -> None:
        self.state, self.action, self.successor, self.reward = state, action, successor, reward
        self.marked = terminated is not None
        self.done = np.zeros(len(state), bool) if terminated is None else terminated
        self.cut = np.zeros(len(state), bool) if truncated is None else truncated
        self.times = np.ones(len(state))

    def keep_latest(self, actions: int) -> None:
        """Count nothing but the last step of each pair."""
        pairs = self.state.astype(np.int64) * actions + self.action
        _, from_end = np.unique(pairs[::-1], return_index=True)
        self.times = np.bincount(len(pairs) - 1 - from_end, minlength=len(pairs)).astype(float)

    def model(
        self,
        names: list[Any],
        action_names: list[Any],
        discount: float,
        unseen_value: float | None,
        costs: bool = False,
    ) -> LearnedModel:
        states, actions = labelled("state", names), labelled("action", action_names)
        terminal = self._terminal(states)
        done = self.done | terminal[self.successor]
        begins = np.append(True, (done | self.cut)[:-1])
        # Two passes keep each key within 64 bits.
        pairs, pair = ranked(self.state.astype(np.int64) * len(actions) + self.action)
        keys, key = ranked((pair * len(states) + self.successor) * 2 + done)
        times = np.bincount(key, self.times)
        totals = np.bincount(key, self.reward * self.times)
        if not times.all():
            totals, keys, times = totals[times > 0], keys[times > 0], times[times > 0]
        pair, successor = np.divmod(keys >> 1, len(states))
        state, action = np.divmod(pairs[pair], len(actions))
        counts = Counts(
            state=state,
            action=action,
            successor=successor,
            done=keys & 1 == 1,
            times=times.astype(np.int64),
            reward=totals / times,
            starts=np.bincount(self.state[begins], minlength=len(states)),
            terminal=terminal,
            legal=np.zeros(0, np.int64),
        )
        return LearnedModel.from_counts(counts, states, actions, discount, unseen_value, costs)

    def _terminal(self, states: Labels) -> Array:
        """By state, whether it is never left, and episodes terminate on reaching it."""
        never_left: Array = np.bincount(self.state, minlength=len(states)) == 0
        if self.marked:
            never_left &= np.bincount(self.successor[~self.done], minlength=len(states)) == 0
            return never_left
        ends = never_left[self.successor] & ~self.cut
        ends[-1] &= ends[:-1].any()  # a log of one unbroken walk merely stops where it does
        terminal = np.bincount(self.successor[ends], minlength=len(states)) > 0
        if terminal.any():
            found = [states[number] for number in np.flatnonzero(terminal)[:6]]
            warn(
                "the log does not say where episodes terminate, so the states that it never leaves "
                f"are taken to be terminal: {', '.join(map(repr, found[:5]))}"
                f"{', ...' * (len(found) > 5)}",
                UserWarning,
            )
        return terminal


def _flags(name: str, column: Any) -> Array | None:
    if column is None:
        return None
    flags = np.asarray(column)
    if flags.ndim != 1 or flags.dtype.kind in "SU" or not np.isin(flags, (0, 1)).all():
        raise ValueError(f"{name} must hold true or false for each step")
    return flags.astype(bool)


def _labels(kind: str, one: Any, other: Sequence[Any]) -> tuple[list[Any], list[Array]]:
    """The distinct labels of two columns, and each column as places among them."""
    columns = [np.asarray(c) if hasattr(c, "__array__") else c for c in (one, other) if len(c)]
    if all(isinstance(c, np.ndarray) and c.ndim == 1 and c.dtype.kind in "iu" for c in columns):
        distinct, places = ranked(np.concatenate(columns, dtype=np.int64))
        names = distinct.tolist()
    else:
        names, places = numbered([plain(label) for column in columns for label in column])
    if any(name is None or name != name for name in names):
        raise ModelError(f"a {kind} in the log is missing: it is None or NaN")
    return names, np.split(places, [len(one)])
