"""What minimax answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from search.result import SearchResult


class Line(NamedTuple):
    """One of the root's best actions, and the play expected after it."""

    move: str
    actions: tuple[Any, ...]
    value: float
    proven: bool
    distance: int | None
    expected_distance: int | None
    """Plies to a forced end that the search has seen, even if it has not proved it."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MinimaxResult(SearchResult):
    """What `minimax` found."""

    depth: int
    """The deepest search that was completed, in decisions."""
    lines: tuple[Line, ...]
    """The best lines, best first."""

    headline = ("move", "value", "proven", "distance", "depth", "nodes")

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "move", "value", "proven", "distance"
        yield from ((line.move, line.value, line.proven, line.distance) for line in self.lines)
