"""What the offline POMDP solvers answer."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from planning.files import StrPath
from planning.mdp.rows import Floats
from planning.model import Model
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.table import POMDP
from planning.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class POMDPSolution(Result):
    """Bounds on the optimal value at the start belief, and a policy."""

    value: float
    lower: float
    upper: float
    """The optimal value is between these, however early the solver stopped."""
    error_bound: float
    """The most that `value` can be wrong by."""
    converged: bool
    """Whether `error_bound` reached the tolerance."""
    method: str
    iterations: int
    """Trials for SARSOP, rounds for PBVI, and stages for exact value iteration."""
    policy: AlphaPolicy
    """It earns at least `lower`, except under QMDP and the fast informed bound."""
    belief: Floats
    """The belief that was solved for."""

    headline = ("value", "lower", "upper", "error_bound", "method")

    @property
    def model(self) -> POMDP:
        """The table that was solved, whose order of states the beliefs follow."""
        return self.policy.table()

    @property
    def horizon(self) -> int | None:
        """The number of steps, if it is finite."""
        return self.policy.horizon

    def action(self, belief: Any = None, step: int = 0) -> Any:
        """The policy's action at a belief, by default the one that was solved for."""
        return self.policy.action(self.belief if belief is None else belief, step)

    def simulate(self, model: Model | None = None, limit: Any = None, **keywords: Any) -> Any:
        """The policy's mean return from the belief that was solved for. See `planning.simulate`."""
        return self.policy.simulate(model, limit, **{"belief": self.belief, **keywords})

    def to_networkx(self) -> Any:
        """The policy graph."""
        return self.policy.to_networkx(self.belief)

    def save(self, path: StrPath) -> None:
        """Write an archive for `planning.load`, or the policy alone as `.alpha` or `.policy`."""
        if Path(path).suffix.lower() in (".alpha", ".policy"):
            self.policy.save(path)
        else:
            import_module("planning.pomdp.archive").save_solution(self, path)
