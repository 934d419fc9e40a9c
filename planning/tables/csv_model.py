"""Reads an MDP from a CSV file with one row for each transition."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.errors import FormatError, ModelError
from planning.files import StrPath
from planning.mdp import MDP, Labels
from planning.tables.csv_numbers import CellError, parse_numbers
from planning.tables.csv_table import TRANSITION_COLUMNS, Column, CsvTable
from planning.tables.transitions import TransitionList, labelled, table_of

_COLUMNS = {**TRANSITION_COLUMNS, "player": Column(numeric=True)}
_LIKE_PROBABILITY = re.compile(r"(?i)\W*(trans\w*\W*)?(prob(?!l)|chance|likel|weight|pr?\b)")
_SAMPLE_ROWS = 2000


def open_transitions(path: StrPath) -> CsvTable:
    """The file's header."""
    return CsvTable(path, _COLUMNS, ("state", "action", "next_state"))


def read_transitions(table: CsvTable, discount: float | None) -> MDP:
    """The model. It starts in the lowest-numbered state, or with text labels in the first."""
    if "reward" not in table and "cost" not in table:
        raise FormatError(f"{table.path} has no column headed reward or cost")
    names, (state, successor) = table.labels("state", "next_state")
    action_names, (action,) = table.labels("action")
    reward = table.numbers("reward") if "reward" in table else 0.0
    listed = TransitionList(
        state,
        action,
        successor,
        table.numbers("probability"),
        np.asarray(reward - table.numbers("cost") if "cost" in table else reward),
        table.flags("done") if "done" in table else None,
    )
    check_spelling(table, names, listed)
    states, actions = labelled("state", names), labelled("action", action_names)
    if _are_small_numbers(action_names):  # so that a policy reads as the file does
        listed = listed._replace(action=np.array(action_names, np.int32)[action])
        actions = Labels("action", action_names[-1] + 1)
    try:
        return table_of(
            listed,
            states,
            actions,
            discount=1.0 if discount is None else discount,
            start=int(state.min()),
            player=_players(table, states, state) if "player" in table else None,
            costs="reward" not in table,
        )
    except ModelError as error:
        raise ModelError(f"{table.path}: {error}") from None


def _are_small_numbers(labels: list[Any]) -> bool:
    return isinstance(labels[0], int) and labels[0] >= 0 and labels[-1] < 2 * len(labels) + 16


def check_spelling(table: CsvTable, names: list[Any], listed: TransitionList) -> None:
    """A mistyped state would quietly be a terminal state, or one that is never reached."""
    if isinstance(names[0], int):
        return
    left = np.bincount(listed.state, minlength=len(names)) > 0
    entered = np.bincount(listed.successor, minlength=len(names)) > 0
    if (left & entered).all():
        return
    first: dict[str, int] = {}
    for number, name in enumerate(names):
        spelling = _spelling(name)
        twin = first.setdefault(spelling, number)
        for odd, other in (number, twin), (twin, number):
            if twin != number and len(spelling) > 1 and not (left[odd] and entered[odd]):
                row = np.argmax((listed.state == odd) | (listed.successor == odd))
                raise table.error(
                    int(row),
                    f"state {names[odd]!r} is never {'reached' if left[odd] else 'left'}, and "
                    f"looks like {names[other]!r}: spell them alike, or rename one",
                )


def _spelling(name: str) -> str:
    """A label without its case, spaces, invisible characters, full stop or idle decimal zeros."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = re.sub(r"[\s\0-\x1f\xad\u200b-\u200f\ufeff]+|(?<=\w)\.$", "", name)
    if re.fullmatch(r"-?\d+(\.\d*)?", name):
        return name.rstrip("0") if "." in name else f"{name}."
    return name


def check_log(table: CsvTable) -> None:
    """Refuse to read a model as a log, which would ignore its probabilities."""
    rows = table.sample(_SAMPLE_ROWS)
    for at, heading in enumerate(table.header):
        if at not in table.places.values() and (
            _LIKE_PROBABILITY.match(heading) or _sums_to_one(table, rows, at)
        ):
            raise FormatError(
                f"{table.path} has no column headed probability: rename {heading!r} to that if it "
                "is one, or remove it if the file is a log"
            )


def _sums_to_one(table: CsvTable, rows: list[list[str]], column: int) -> bool:
    """Whether a column's numbers are shares of 1, or of 100, within each state and action."""
    totals: Counter[tuple[str, str]] = Counter()
    try:
        cells = [row[column] for row in rows]
        shares = parse_numbers({"": cells}, ",")[""].tolist()
    except (CellError, IndexError):
        return False
    for row, share in zip(rows, shares, strict=True):
        totals[row[table.places["state"]], row[table.places["action"]]] += share
    # A sample may hold only some of a pair's rows.
    needed = len(totals) if len(rows) < _SAMPLE_ROWS else len(totals) / 2
    return any(
        any(0 < share < whole for share in shares)
        and max(totals.values()) < 1.02 * whole
        and sum(total > 0.98 * whole for total in totals.values()) >= needed
        for whole in (1, 100)
    )


def check_discount(table: CsvTable, discount: float | None) -> None:
    """A file's author would expect a column of discounts to count."""
    for heading in table.header if discount is None else ():
        if re.fullmatch(r"\s*(gamma|γ|discount([ _]?(factor|rate))?)\s*", heading, re.IGNORECASE):
            raise FormatError(
                f"{table.path} has a column headed {heading!r}, which is not read: give discount= "
                "(--discount on the command line)"
            )


def _players(table: CsvTable, states: Labels, state: NDArray[np.int32]) -> NDArray[np.float64]:
    given, player = table.numbers("player"), np.zeros(len(states))
    player[state] = given
    if (wrong := (player[state] != given) | ~np.isin(given, (0, 1))).any():
        row = int(wrong.argmax())
        raise table.error(row, f"{states.describe(state[row])} needs one player, 0 or 1")
    return player
