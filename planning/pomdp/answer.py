"""What one method hands back to `solve_pomdp`."""

from typing import NamedTuple

from planning.limit import Stop
from planning.pomdp.vectors import Group


class Answer(NamedTuple):
    """Bounds at the start belief, before any allowance for rounding."""

    lower: float
    upper: float
    groups: list[Group]
    iterations: int
    stop: Stop | None = None
    """Why it ended, if that was neither the tolerance nor the budget."""
