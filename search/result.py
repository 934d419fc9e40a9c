"""What a search answers."""

from dataclasses import dataclass
from typing import Any

from planning.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SearchResult(Result):
    """The action to play, and what the search knows of it."""

    action: Any
    move: str
    """The action in the game's notation."""
    line: tuple[Any, ...]
    """The best sequence of actions, starting with `action`. It ends where chance steps in."""
    value: float
    """Expected total reward, for the player to move."""
    proven: bool
    """Whether `value` is exact."""
    distance: int | None
    """Plies to the end of a proven win or loss."""
    simulations: int
    nodes: int

    headline = ("move", "value", "proven", "distance", "simulations", "nodes")
