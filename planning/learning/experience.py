"""The model that a planner learns: how often each action led where, and for what reward.

Each distinct transition is one record, linked to the others of its state-action pair and to the
others that arrive in the same state. Memory therefore grows with the distinct transitions seen.
"""

from typing import Any

import numpy as np

from planning.budget import Budget
from planning.compiler import options
from planning.learning.parts import Part, longer, roomy, within
from planning.learning.table import Table, best_in
from planning.randomness import Dice

NONE = 0
"""The end of a list. Outcomes are numbered from 1, so that fresh memory holds empty lists."""

POLL_WORK = 1 << 18
"""A planner looks at the clock after about this many updates."""

OUTCOME = np.dtype(
    [
        ("reward", "f8"),  # the mean
        ("row", "u4"),
        ("first", "u4"),  # the rows of the next state, copied here to save a look-up
        ("end", "u4"),
        ("sibling", "u4"),  # the pair's next outcome
        ("after", "u4"),
        ("rival", "u4"),  # the next outcome that arrives in the same state
    ]
)
PAIR = np.dtype([("tries", "i8"), ("last", "i8"), ("head", "u4"), ("state", "u4")])


class Experience(Part):
    """Counts if `stochastic`, and otherwise the latest outcome of each pair.

    If `wary`, it becomes stochastic once some pair has changed its outcome twice. One change may
    be the world changing, but more are taken for chance.
    """

    def __init__(self, stochastic: bool, wary: bool = False) -> None:
        self.stochastic = stochastic
        self.wary = wary
        self.count = 1
        self.tried = 0
        self.widest = 1
        """The most outcomes that a pair has, which bounds the cost of an update."""
        self.outcomes = np.zeros(1, OUTCOME)
        self.counts = np.zeros(1, np.int64)
        """By outcome, how often it was seen: never, if it is only imagined."""
        self.heads = np.zeros(1, np.uint32)
        """The first outcome of each of the `tried` pairs."""
        self.pairs = np.zeros(0, PAIR)
        """By row."""
        self.changed = np.zeros(0, np.bool_)
        self.arrivals = np.zeros(0, np.uint32)
        """By state, the first outcome that arrives there."""
        self.starts = np.zeros(0, np.int64)
        """By state, how many episodes began there."""

    def fit(self, table: Table, spare: int) -> None:
        """Keep up with a table that has grown, and make room for `spare` more outcomes."""
        self.outcomes = roomy(self.outcomes, self.count + spare)
        self.counts = longer(self.counts, len(self.outcomes))
        self.heads = longer(self.heads, len(self.outcomes))
        self.pairs = longer(self.pairs, len(table.weights))
        self.changed = longer(self.changed, len(table.weights))
        self.arrivals = longer(self.arrivals, len(table.first))
        self.starts = longer(self.starts, len(table.first))

    def filled(self, values: Any) -> dict[str, int]:
        rows, states = values.rows(), values.states
        return {
            "outcomes": self.count, "counts": self.count, "heads": self.tried,
            "pairs": rows, "changed": rows, "arrivals": states, "starts": states,
        }  # fmt: skip

    def sound(self, values: Any) -> bool:
        outcomes, heads = self.outcomes[1:], self.pairs["head"]
        if not (within(outcomes["after"], 0, values.states) and self.count > self.tried):
            return False
        # A list cannot loop if nothing is pointed to twice.
        for links in (heads, outcomes["sibling"]), (self.arrivals, outcomes["rival"]):
            targets = np.concatenate(links)
            if not np.array_equal(np.sort(targets[targets != NONE]), np.arange(1, self.count)):
                return False
        return (
            np.array_equal(np.sort(self.heads), np.sort(heads[heads != NONE]))
            and within(outcomes["row"], 0, values.rows())
            and within(self.pairs["state"], 0, values.states)
            and np.array_equal(outcomes["first"], values.first[outcomes["after"]])
            and np.array_equal(outcomes["end"], values.first[outcomes["after"] + 1])
        )

    def has_room(self, spare: int) -> bool:
        return self.count + spare < len(self.outcomes)

    def add(self, table: Table, state: int, row: int, reward: float, after: int, now: int) -> None:
        """Record a real transition."""
        pair = self.pairs[row]
        at = int(pair["head"]) + 0
        if at == NONE:
            at = self.imagine(table, state, row, after)
        elif pair["tries"] == 0:
            self._overwrite(table, at, after)
        elif not self.stochastic and self._contradicts(at, reward, after):
            self.stochastic = self.wary and self.changed[row]
            self.changed[row] = True
            if not self.stochastic:
                self._overwrite(table, at, after)
        passed = 1
        while self.outcomes[at]["after"] != after:
            passed += 1
            if self.outcomes[at]["sibling"] == NONE:
                self.outcomes[at]["sibling"] = self._append(table, row, after)
            at = self.outcomes[at]["sibling"] + 0
        self.widest = max(self.widest, passed)
        outcome = self.outcomes[at]
        self.counts[at] += 1
        outcome["reward"] += (reward - outcome["reward"]) / self.counts[at]
        pair["tries"] += 1
        pair["last"] = now

    def imagine(self, table: Table, state: int, row: int, after: int) -> int:
        """Give an untried pair an outcome of no reward, which its first real one replaces."""
        at = self._append(table, row, after)
        self.pairs[row]["head"] = at
        self.pairs[row]["state"] = state
        self.heads[self.tried] = at
        self.tried += 1
        return at

    def _contradicts(self, at: int, reward: float, after: int) -> bool:
        outcome = self.outcomes[at]
        return bool(outcome["after"] != after or outcome["reward"] != reward)

    def _append(self, table: Table, row: int, after: int) -> int:
        at = self.count
        self.count += 1
        self.outcomes[at]["row"] = row
        self._point(table, at, after)
        return at

    def _point(self, table: Table, at: int, after: int) -> None:
        outcome = self.outcomes[at]
        outcome["after"], outcome["rival"] = after, self.arrivals[after]
        outcome["first"], outcome["end"] = table.first[after], table.first[after + 1]
        self.arrivals[after] = at

    def _overwrite(self, table: Table, at: int, after: int) -> None:
        """Make a pair's one outcome lead to `after`, with nothing counted."""
        outcome = self.outcomes[at]
        self.counts[at], outcome["reward"] = 0, 0.0
        self.pairs[outcome["row"]]["tries"] = 0
        if outcome["after"] == after:
            return
        before = self.arrivals[outcome["after"]]
        if before == at:
            self.arrivals[outcome["after"]] = outcome["rival"]
        else:
            while self.outcomes[before]["rival"] != at:
                before = self.outcomes[before]["rival"]
            self.outcomes[before]["rival"] = outcome["rival"]
        self._point(table, at, after)

    @options(inline=True)
    def sample(self, head: Any, dice: Dice) -> Any:
        """One of a pair's outcomes, as often as it was seen."""
        outcomes, at = self.outcomes, head
        if outcomes[at]["sibling"] != NONE:
            left = dice.uniform() * self.pairs[outcomes[at]["row"]]["tries"] - self.counts[at]
            while left >= 0 and outcomes[at]["sibling"] != NONE:
                at = outcomes[at]["sibling"]
                left -= self.counts[at]
        return at

    def expected(self, table: Table, row: int, discount: float) -> float:
        """The expected update's target for a pair that has been tried."""
        total, pair = 0.0, self.pairs[row]
        at = pair["head"]
        branching = self.outcomes[at]["sibling"] != NONE
        while at != NONE:
            outcome = self.outcomes[at]
            ahead = best_in(table.weights, outcome["first"], outcome["end"])
            chance = self.counts[at] / pair["tries"] if branching else 1.0
            total += chance * (outcome["reward"] + discount * ahead)
            at = outcome["sibling"]
        return total


class Planner(Part):
    """Improves a table from its experience, by up to `steps` updates after each real step."""

    def __init__(self, experience: Experience, steps: int) -> None:
        self.experience, self.steps = experience, steps
        self.updates = 0
        self.work = 0

    def fit(self, table: Table, spare: int) -> None:
        self.experience.fit(table, spare)

    def begin(self, state: int) -> None:
        """Note the first state of a real episode."""

    def must_stop(self, work: int, budget: Budget) -> bool:
        """Count work, so that even one very long bout of planning heeds the clock and Ctrl-C."""
        self.work += work
        if self.work < POLL_WORK:
            return False
        self.work = 0
        return budget.poll()
