"""All that one thread of a minimax search works with."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, in_python, provides
from planning.rules import MAX_OUTCOMES, Rules, Store
from search.alphabeta.lines import Lines
from search.alphabeta.ordering import Ordering
from search.alphabeta.scores import MAX_PLY, encode
from search.alphabeta.table import HINT, Table
from search.evaluators import Compiled, value_range

_UNSOUND = ("null_move", "futility_margin", "reductions")

_REMEMBERED = 256

MoveFilter = tuple[int, int, float]
"""How many actions are kept at the root, and below it, and how far behind the best they may be."""

GUESSED = 1
"""A score rests on a heuristic value or on unsound pruning."""
REPEATED = 2
"""A score rests on a repetition, and so on the way that its position was reached."""


@dataclass
class Log(Struct):
    """The bounds that a search proved at its inner positions, for an evaluator to learn from."""

    states: Store
    values: NDArray[np.float64]
    bounds: NDArray[np.int64]
    count: int = 0

    def add(self, state: Any, value: float, bound: int) -> None:
        if self.count < len(self.values):
            self.states[self.count] = state
            self.values[self.count], self.bounds[self.count] = value, bound
            self.count += 1


class Worker(Struct):
    """One thread's search. Threads share the table's words and `busy`."""

    by_depth: Final[bool]
    """Whether a state at another remaining depth is another problem, with its own table entry."""
    bounded: Final[bool]
    gambles: Final[bool]
    """Whether the game asks for any unsound pruning."""
    filters: Final[bool]

    def __init__(
        self,
        rules: Rules,
        evaluator: Compiled,
        table: Table,
        budget: Budget,
        lines: int = 1,
        move_filter: MoveFilter | None = None,
    ) -> None:
        game = rules.source
        self.evaluator, self.table, self.budget = evaluator, table, budget
        self.gambles = any(getattr(game, name, None) for name in _UNSOUND)
        self.order, self.lines = Ordering.new(rules, self.gambles), Lines.new(rules, lines)
        self.candidates = rules.new_store(rules.action, 0)
        """The actions that the root is confined to, if any."""
        self.standings = np.empty(MAX_PLY + 1)
        """The heuristic value at each ply of the current line, in a selective search."""
        self.outcomes: Store = None if rules.deterministic else rules.new_outcomes(MAX_OUTCOMES)
        self.discount = float(game.discount)
        self.by_depth = rules.players == 1 or not rules.deterministic or self.discount < 1
        self.low, self.high = value_range(game)
        self.bounded = math.isfinite(self.high - self.low)
        self.log: Log | None = None
        self.busy: NDArray[np.int64] | None = None
        """The moves that some thread is searching now, by hash."""
        self.shared_depth = 0
        """Threads keep apart from this remaining depth up. Below it, that does not pay."""
        self.trail: NDArray[np.int64] | None = None
        """The keys of earlier positions that would draw if met again, then those of this line."""
        if provides(game, "repetition_limit"):
            self.trail = np.zeros(_REMEMBERED + MAX_PLY + 1, np.int64)
        self.trail_start = 0
        self.selective = False
        """Whether the game's unsound pruning is on."""
        self.filters = move_filter is not None
        self.width, self.inner_width, self.margin = move_filter or (0, 0, math.inf)
        self.narrowed = False
        """Whether the filter has dropped an action that a deeper search might have preferred."""
        self.solving = False
        self.taint = 0
        """`GUESSED` and `REPEATED`, for the score that was returned last."""
        self.aborted = False
        self.root_hint = -1
        self.excluded = 0
        """How many lines the root has found already; their first actions are left out."""
        self.depth = 0
        """The deepest iteration that is complete."""
        self.reporting = False
        self._on_depth: Callable[[], bool] = bool

    @in_python
    def report(self) -> bool:
        """Tell the caller that an iteration is complete. True stops the search."""
        return self._on_depth()

    def is_decisive(self, score: int) -> bool:
        """Heuristic values lie inside the game's range, so one at its edge is a forced end."""
        return self.is_lost(score) or (self.bounded and score >= encode(self.high))

    def is_lost(self, score: int) -> bool:
        return self.bounded and score <= encode(self.low)

    def remember(self, key: int) -> int:
        """Make a position of the game so far a draw if it is met again. Gives its earlier count."""
        trail: Any = self.trail
        seen = 0
        for index in range(self.trail_start):
            seen += int(trail[index] == key)
        if self.trail_start == _REMEMBERED:
            self.trail_start = 0
        trail[self.trail_start] = key
        self.trail_start += 1
        return seen

    def forget(self) -> None:
        """Drop what earlier searches taught about move order."""
        self.order.killers[:] = 0
        self.order.history[:] = 0
        self.table.words[:] = 0
        self.trail_start = 0
        if self.order.replies is not None:
            self.order.replies[:] = 0

    def begin(self, clear_table: bool) -> None:
        """Get ready to search from another root."""
        self.depth = 0
        self.lines.lengths[self.lines.finished(0)] = 0
        if clear_table:
            self.table.words[:] = 0

    def hint(self, row: int) -> int:
        """How the table would name the first action of a line."""
        return self.order.tag(self.lines.first(row)) & HINT
