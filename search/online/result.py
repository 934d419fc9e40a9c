"""What POMCP answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from search.result import SearchResult


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class POMCPResult(SearchResult):
    """The most visited action. `value` is the mean return after it, exploration included."""

    visits: dict[str, int]
    values: dict[str, float]
    """By move, for those that were tried."""
    reused: int
    """The root's visits from earlier searches."""
    steps: int
    """Steps simulated, in the tree and in rollouts."""

    headline = ("move", "value", "distance", "simulations", "reused", "nodes")

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "move", "visits", "value"
        for move in sorted(self.visits, key=self.visits.__getitem__, reverse=True):
            yield move, self.visits[move], self.values.get(move)
