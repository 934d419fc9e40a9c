"""The algorithms that spend a budget once, and give a policy."""

import dataclasses
import inspect
import math
from collections.abc import Iterable
from typing import Any, ClassVar

import games
import planning
from games.specs import plain_name
from planning import Limit, Model, Stop, lrtdp
from planning.learning.vectors import flatten
from planning.model import is_deterministic, supports
from planning.pomdp.solve import METHODS as POMDP_METHODS
from planning.randomness import make_rng
from planning.registry import suggest
from planning.solvers.dispatch import METHODS as MDP_METHODS
from plyward.comparisons.algorithm import Algorithm, Allowance, UnfitError, wrong_sight

METHODS = tuple(dict.fromkeys((*MDP_METHODS, *POMDP_METHODS)))
AGENTS: dict[str, Any] = {
    kind.name: kind
    for kind in (
        planning.DynaQ, planning.DynaQPlus, planning.TrajectorySampling,
        planning.PrioritizedSweeping, planning.RMax, planning.QLearning, planning.Sarsa,
        planning.ExpectedSarsa, planning.TDLambda,
    )
}  # fmt: skip

_POMDP_ITERATIONS = {"pbvi": 10, "exact": 1000}
"""Where no clock stops a POMDP solver, which may never converge. The others get 2,000."""
_POMDP_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Solver(Algorithm):
    """The exact solvers and the offline POMDP solvers. They list the whole model first."""

    units: ClassVar = {"iterations": "iterations"}
    ends, hidden, plays = True, None, True

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return "tol", "horizon", "threads", *["method"] * (name == "solve")

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(
                f"solve has no method {self.method!r}: {suggest(self.method, METHODS)}"
            )

    @property
    def method(self) -> str:
        default = "auto" if self.name == "solve" else self.name
        return plain_name(str(self.options.get("method", default)))

    def check_fit(self, model: Model) -> None:
        super().check_fit(model)
        hidden = supports(model, "sample_observation")
        if self.method not in (POMDP_METHODS if hidden else MDP_METHODS):
            raise wrong_sight(hidden)

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        """`model` is already a table."""
        limit, options = (
            self.limit(allowance),
            {"threads": 1, **self.options, "method": self.method},
        )
        if not isinstance(model, planning.POMDP):
            return planning.solve(model, limit=limit, **options)
        if limit.given():
            return planning.solve(model, limit=limit, seed=seed, **options)
        limit = Limit(iterations=_POMDP_ITERATIONS.get(self.method, 2000), seconds=_POMDP_SECONDS)
        solution = planning.solve(model, limit=limit, seed=seed, **options)
        if solution.stop is Stop.SECONDS:  # its answer would depend on the machine
            raise UnfitError(
                f"{self.method} runs past {_POMDP_SECONDS} s: give it seconds or iterations"
            )
        return solution


class BeliefSolver(Solver):
    plays = False


class Lrtdp(Algorithm):
    units: ClassVar = {"calls": "steps", "steps": "steps", "episodes": "episodes"}
    ends = True

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return inspect.signature(lrtdp).parameters

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        return lrtdp(model, self.limit(allowance), seed=seed, **self.options)


class Learner(Algorithm):
    units: ClassVar = Lrtdp.units

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return *(field.name for field in dataclasses.fields(AGENTS[name])), "max_episode_steps"

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        if not (limit := self.limit(allowance)).given():
            raise UnfitError(f"{self.name} never stops by itself: give the experiment a budget")
        return getattr(planning, self.name)(model, limit, seed=seed, **self.options)


class Fitted(Algorithm):
    units: ClassVar = Solver.units
    ends = True

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return inspect.signature(planning.fitted_value_iteration).parameters

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        options, start = dict(self.options), model.start()
        if allowance.unit == "calls" and supports(model, "actions"):
            samples = options.setdefault("samples", 1 if is_deterministic(model) else 16)
            points = allowance.amount / samples / len(list(model.actions(start)))
            axes = len(flatten(start))
            along = options.setdefault("points", max(2, int(points ** (1 / axes) + 1e-9)))
            if math.prod(along if isinstance(along, (list, tuple)) else [along] * axes) > points:
                raise UnfitError("its grid takes more calls than the budget allows")
        return planning.fitted_value_iteration(model, self.limit(allowance), seed=seed, **options)


class Uniform(Algorithm):
    """Random play, which needs no planning and so is scored like a policy."""

    ends, hidden, plays = True, None, True

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        return games.bot("random") if model.players == 2 else None


class Function(Algorithm):
    """The user's function of a model. It is also given those of `OFFERED` that it names."""

    hidden = None
    OFFERED = ("limit", "seed", "rng")

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        offered = {"limit": self.offered_limit(allowance), "seed": seed, "rng": make_rng(seed)}
        named = inspect.signature(self.source).parameters
        given = {name: value for name, value in offered.items() if name in named}
        if (answer := self.source(model, **given | self.options)) is None:
            raise TypeError(f"{self.name} returned None, not a policy or a result")
        return answer
