"""Reads `.pomdp` and `.mdp` files. The grammar is that of Cassandra's pomdp-solve 5.5."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from planning.errors import FormatError
from planning.files import StrPath
from planning.mdp.rows import Floats
from planning.mdp.table import MDP
from planning.model import PROBABILITY_TOLERANCE
from planning.pomdp.arrays import Longs
from planning.pomdp.cassandra.assignments import Assignments, check_size
from planning.pomdp.cassandra.source import (
    ANY,
    Names,
    Source,
    StatementError,
    is_number,
    numbers,
    refuse_unknown_statement,
)
from planning.pomdp.table import POMDP, spans

T = TypeVar("T")

MAX_PAIRS = 30_000_000
"""The most state-action pairs that a header may declare."""
MAX_OBSERVATIONS = 1_000_000

# A row written as 0.33333 three times misses 1 by the tolerance, and a rounding error more.
_TOLERANCE = PROBABILITY_TOLERANCE + 1e-12
_SHORTHANDS = ("uniform", "identity", "reset")


def read_cassandra(path: StrPath, discount: float | None = None) -> MDP:
    """The model in a file: a `POMDP` if it declares observations, or else an `MDP`.

    `discount` sets or overrides the file's. Costs are negated. A reward that depends on the
    observation is replaced by its mean for that transition, which changes no value.
    """
    reader = _Reader(Source(path))
    reader.read_entries()
    return reader.build(discount)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.preamble: dict[str, int] = {}
        for statement, keyword in enumerate(source.keywords):
            if len(keyword) > 1:
                name = keyword.split()[0]
                if self.preamble.setdefault(name, statement) != statement:
                    raise source.error(statement, f"'{name}:' is given twice")
        for name in ("states", "actions"):
            if name not in self.preamble:
                raise FormatError(f"{source.path} has no '{name}:' statement")
        self.hidden = "observations" in self.preamble
        self.discount = self._declared("discount", _discount, [])
        self.costs = self._declared("values", _is_cost, ["reward"])
        self.states, self.actions, self.observations = (
            self._declared(f"{kind}s", lambda tokens: Names(kind, tokens), ["1"])  # noqa: B023
            for kind in ("state", "action", "observation")
        )
        self._check_header()
        self.start = self._declared("start", self._start, ["uniform"])
        self.axes = {
            "t": (self.actions, self.states, self.states),
            "o": (self.actions, self.states, self.observations),
            "r": (self.actions, self.states, self.states, self.observations),
        }
        self.tables = {
            letter: Assignments([names.count for names in axes])
            for letter, axes in self.axes.items()
        }

    def _declared(self, name: str, read: Callable[[list[str]], T], default: list[str]) -> T:
        statement = self.preamble.get(name)
        if statement is None:
            return read(default)
        try:
            return read(self.source.bodies[statement].split() or [""] * (name == "discount"))
        except StatementError as error:
            raise self.source.error(statement, error, error.token) from None

    def _check_header(self) -> None:
        S, A, Z = self.states.count, self.actions.count, self.observations.count
        if S * A > MAX_PAIRS:
            raise self.source.error(
                self.preamble["states" if S >= A else "actions"],
                f"{S:,} states and {A:,} actions are too many: the limit is {MAX_PAIRS:,} pairs",
            )
        most = min(MAX_OBSERVATIONS, (1 << 62) // (A * S * S))  # a cell of R has a 64-bit number
        if most < Z:
            raise self.source.error(
                self.preamble["observations"],
                f"{Z:,} observations are too many: the limit is {most:,}",
            )

    def _start(self, tokens: list[str]) -> Floats:
        count = self.states.count
        form = self.source.keywords[self.preamble["start"]] if "start" in self.preamble else "start"
        refuse_unknown_statement(tokens)
        if form == "start" and [token.lower() for token in tokens] == ["uniform"]:
            return np.full(count, 1 / count)
        one_state = len(tokens) == 1 and tokens[0].isdecimal() and (count > 1 or tokens == ["0"])
        if form == "start" and not one_state and all(map(is_number, tokens[:1])):
            belief = numbers(tokens, count, "the start belief", probabilities=True)
            if not abs(belief.sum() - 1) <= _TOLERANCE:
                raise StatementError(f"the start belief sums to {belief.sum():.10g}, not 1")
        else:
            belief = np.zeros(count)
            listed = [self.states[token] for token in tokens]
            belief[slice(None) if ANY in listed else listed] = 1
            belief = 1 - belief if form == "start exclude" else belief
            if not belief.any():
                raise StatementError("the start belief is left with no state")
        return belief / belief.sum()  # type: ignore[no-any-return]

    def read_entries(self) -> None:
        statement = 0
        try:
            for statement, letter in enumerate(self.source.keywords):
                if len(letter) == 1:
                    tokens = self.source.bodies[statement].split()
                    if not self._plain_cell(letter, tokens, statement):
                        self._entry(letter, tokens, statement)
        except StatementError as error:
            raise self.source.error(statement, error, error.token) from None

    def _plain_cell(self, letter: str, tokens: list[str], statement: int) -> bool:
        """Take the one-probability statements that fill large files, if nothing is amiss."""
        if len(tokens) != 6 or letter == "r" or not (self.hidden or letter == "t"):
            return False
        action, one, state, other, last, written = tokens
        try:
            value = float(written)
        except ValueError:
            return False
        if one != ":" or other != ":" or not 0 <= value <= 1:
            return False
        actions, states, lasts = self.axes[letter]
        cell = actions[action], states[state], lasts[last], value, 2 * statement
        self.tables[letter].singles += cell
        return True

    def _entry(self, letter: str, tokens: list[str], statement: int) -> None:
        axes, table = self.axes[letter], self.tables[letter]
        if letter == "o" and not self.hidden:
            raise StatementError("'O:' needs an 'observations:' statement before it")
        head, rest = self._indices(letter, tokens)
        what = f"{letter.upper()}: {' : '.join(tokens[: 2 * len(head) : 2]):.120}"
        shape = [names.count for names in axes[len(head) :]]
        word = rest[0].lower() if len(rest) == 1 else ""
        if word in _SHORTHANDS and letter != "r" and shape:
            if word == "uniform":
                check_size(math.prod(shape))
                table.fill(head, 1 / shape[-1], statement)
            elif word == "identity" and len(shape) == 2 and shape[0] == shape[1]:
                table.overwrite(head, [np.arange(shape[0])] * 2, np.ones(shape[0]), statement)
            elif word == "reset" and letter == "t" and len(shape) == 1:
                (states,) = np.nonzero(self.start)
                table.overwrite(head, [states], self.start[states], statement)
            else:
                place = "a square matrix" if word == "identity" else "a row of T"
                raise StatementError(f"{what}: '{word}' can only stand for {place}", rest[0])
        elif letter == "r" and self.hidden and len(head) == 1:
            raise StatementError(f"{what} needs a state after the action")
        else:
            values = numbers(rest, math.prod(shape), what, letter != "r").reshape(shape)
            if values.size == 1:
                table.fill(head, values.item(), statement)
            else:
                table.overwrite(head, np.nonzero(values), values[values != 0], statement)

    def _indices(self, letter: str, tokens: list[str]) -> tuple[list[int], list[str]]:
        """The indices that a statement starts with, and its tokens after them."""
        head: list[int] = []
        rest = [":", *tokens]
        for names in self.axes[letter]:
            if rest[:1] != [":"]:
                break
            lone = len(rest) == 2 and (is_number(rest[1]) or rest[1] in _SHORTHANDS)
            if lone and head and (rest[1] in _SHORTHANDS or (len(head) == 3 and not self.hidden)):
                break  # a colon before the value
            if len(rest) < 2 or rest[1] == ":":
                raise StatementError(f"'{letter.upper()}:' breaks off before its {names.kind}")
            head.append(names[rest[1]])
            rest = rest[2:]
        return head, rest[1:] if rest[:1] == [":"] else rest

    def _distributions(self, letter: str, needed: Longs | slice) -> tuple[Longs, Longs, Floats]:
        """T or O by row `a * S + s`, column and probability, with each row scaled to sum to 1."""
        table, count = self.tables[letter], self.states.count
        try:
            (action, state, column), chances = table.nonzero()
        except StatementError as error:
            raise self.source.error(table.last_statement() or 0, error) from None
        row = action * count + state
        sums = np.bincount(row, chances, self.actions.count * count)
        used = sums != 0
        used[needed] = True
        wrong = used & (np.abs(sums - 1) > _TOLERANCE)
        if wrong.any():
            at = int(wrong.argmax())
            where = f"{self.actions.describe(at // count)}, {self.states.describe(at % count)}"
            cause = f"{letter.upper()} for {where}: probabilities sum to {sums[at]:.10g}, not 1"
            statement = table.last_statement(*divmod(at, count))
            if statement is None:
                cause += "; the file ends with no statement for them"
            raise self.source.error(
                len(self.source.bodies) - 1 if statement is None else statement, cause
            )
        sums[np.abs(sums - 1) < 1e-15] = 1.0
        return row, column, chances / sums[row]

    def build(self, discount: float | None) -> MDP:
        S, A = self.states.count, self.actions.count
        row, after, chances = self._distributions("t", slice(None))
        row = row % S * A + row // S
        order = np.argsort(row, kind="stable")
        row, after, chances = row[order], after[order], chances[order]
        state, action = np.divmod(row, A)
        rewards, sign = self.tables["r"], -1.0 if self.costs else 1.0
        if self.hidden:
            from scipy.sparse import csr_array

            arrival, seen, likelihood = self._distributions("o", action * S + after)
            first = np.searchsorted(arrival, np.arange(A * S + 1))
            signals = csr_array((likelihood, seen, first), (A * S, self.observations.count))
        by_row = by_entry = None
        if self.hidden and rewards.depends_on(3):
            by_entry = np.empty(len(row))
            step = max(1, (1 << 21) // int(np.diff(first).max()))  # bounds the memory
            for part in (slice(at, at + step) for at in range(0, len(row), step)):
                owner, entry = spans(first, action[part] * S + after[part])
                cells = action[part][owner], state[part][owner], after[part][owner], seen[entry]
                by_entry[part] = np.bincount(owner, likelihood[entry] * rewards.at(*cells))
        elif rewards.depends_on(2) or rewards.depends_on(3):
            by_entry = rewards.at(action, state, after)
        else:
            by_row = rewards.at(*np.divmod(np.arange(S * A), A)[::-1])
        if discount is None and self.discount is None:
            raise FormatError(
                f"{self.source.path} has no discount: add a line such as 'discount: 0.95', or "
                "give discount= (--discount on the command line)"
            )
        table = MDP.from_rows(
            np.arange(S + 1) * A,
            np.tile(np.arange(A), S),
            np.searchsorted(row, np.arange(S * A + 1)),
            after,
            chances,
            discount=self.discount if discount is None else discount,  # type: ignore[arg-type]
            reward=None if by_row is None else sign * by_row + 0.0,
            transition_reward=None if by_entry is None else sign * by_entry + 0.0,
            start=self.start,
            states=self.states.labels,
            actions=self.actions.labels,
            costs=self.costs,
        )
        return POMDP.from_mdp(table, signals, self.observations.labels) if self.hidden else table


def _discount(tokens: list[str]) -> float | None:
    if not tokens:
        return None
    discount = numbers(tokens, 1, "discount", probabilities=False).item()
    if not 0 <= discount <= 1:
        raise StatementError(f"discount must be between 0 and 1, not {discount:g}")
    return discount


def _is_cost(tokens: list[str]) -> bool:
    refuse_unknown_statement(tokens)
    word = " ".join(tokens).lower().removesuffix("s")
    if word not in ("reward", "cost"):
        raise StatementError(f"values must be 'reward' or 'cost', not {' '.join(tokens)!r:.60}")
    return word == "cost"
