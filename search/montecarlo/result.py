"""What MCTS answers."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planning.compiler import identity
from planning.model import Model
from planning.rules import values_in
from search.montecarlo.roots import Root
from search.result import SearchResult


class MoveStatistics(NamedTuple):
    """What MCTS knows of one action at the root."""

    action: Any
    move: str
    visits: int
    value: float
    """For the player to move. NaN if the action was never tried."""
    proven: bool


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MCTSResult(SearchResult):
    """The answer of `mcts`. `value` is that of the chosen action."""

    reused: int
    """The root's visits from earlier searches."""
    steps: int | None
    """Steps simulated, in the tree and in rollouts, if the limit counts them."""
    _game: Model = field(repr=False)
    _state: Any = field(repr=False)
    _root: Root = field(repr=False)

    @functools.cached_property
    def moves(self) -> tuple[MoveStatistics, ...]:
        """Every legal action: the chosen one, and then the others by visits."""
        nodes, found = self._root.nodes, []
        tried, chosen = nodes[0]["tried"], identity(self.action)
        for index, action in enumerate(values_in(self._root.actions, 0, len(nodes) - 1), 1):
            visits = int(nodes[index]["visits"]) if index <= tried else 0
            value = float(nodes[index]["value"]) + 0.0 if visits else math.nan
            proven = bool(visits and nodes[index]["distance"])
            if identity(action) == chosen and self.proven:
                value, proven = self.value, True
            move = self._game.format_action(self._state, action)
            found.append(MoveStatistics(action, move, visits, value, proven))
        return tuple(sorted(found, key=lambda m: (identity(m.action) != chosen, -m.visits)))

    @property
    def visits(self) -> dict[str, int]:
        """The visits of each move."""
        return {each.move: each.visits for each in self.moves}

    @property
    def values(self) -> dict[str, float]:
        """The value of each move that was tried, for the player to move."""
        return {each.move: each.value for each in self.moves if not math.isnan(each.value)}

    @property
    def policy(self) -> dict[str, float]:
        """Each move's share of the visits, as a target for training.

        Visits stop at a proof, so a proven move gets all if it was chosen, and nothing otherwise.
        """
        best, *others = self.moves
        weights = {best.move: max(best.visits, 1)}
        weights |= {m.move: 0 if m.proven or best.proven else m.visits for m in others}
        total = sum(weights.values())
        return {move: weight / total for move, weight in weights.items()}

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "move", "visits", "value", "proven"
        yield from (each[1:] for each in self.moves)
