"""What LRTDP answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from planning.mdp import Labels
from planning.mdp.rows import Ints
from planning.result import Result


class PartialPolicy(Mapping[Any, Any]):
    """The action in each state that the policy can reach. Index it or call it."""

    def __init__(self, states: Labels, actions: list[Any], choice: Ints) -> None:
        self._states, self._actions, self._choice = states, actions, choice

    def __getitem__(self, state: Any) -> Any:
        try:
            return self._actions[self._choice[self._states.index(state)]]
        except ValueError:
            raise KeyError(state) from None

    __call__ = __getitem__

    def __iter__(self) -> Iterator[Any]:
        return iter(self._states)

    def __len__(self) -> int:
        return len(self._states)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GoalSolution(Result):
    """A policy from the start, with bounds on the best value there."""

    value: float
    """The policy's value or, until it covers all that it can reach, the optimistic estimate."""
    lower: float
    upper: float
    error_bound: float
    converged: bool
    policy: PartialPolicy
    states: int
    """How many were met."""
    trials: int
    backups: int
    steps: int
    """The state-action pairs whose outcomes were listed."""

    headline = ("value", "error_bound", "states")

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "state", "action"
        yield from self.policy.items()
