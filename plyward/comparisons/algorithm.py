"""What a comparison needs of any algorithm: which problems it takes, and how a budget limits it."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from planning import Limit, MissingMethodError, Model, ModelError
from planning.model import supports
from plyward.faults import users_line

LIMITS = tuple(field.name for field in dataclasses.fields(Limit))
UNITS = ("calls", *LIMITS)
"""What a budget can count."""


class UnfitError(Exception):
    """An algorithm cannot run on a problem, or not within a budget. The text says why."""


@contextlib.contextmanager
def unfit_if_refused(built_in: bool) -> Iterator[None]:
    """A planner names what a model lacks with a `ModelError`. That is a reason, not a failure."""
    try:
        yield
    except ModelError as error:
        if isinstance(error, MissingMethodError) or (built_in and not users_line(error)):
            raise UnfitError(str(error)) from None
        raise


def wrong_sight(hidden: bool) -> UnfitError:
    """The reason when a problem hides its state, or does not."""
    if hidden:
        return UnfitError("it needs to see the state, and this problem hides it")
    return UnfitError("it is for problems with observations")


class Allowance(NamedTuple):
    """One cell's budget."""

    unit: str | None
    amount: Any

    @property
    def seconds(self) -> float | None:
        """The amount, if it is a time."""
        return float(self.amount) if self.unit == "seconds" else None

    def remark(self, spent: Mapping[str, Any]) -> dict[str, str]:
        """Nothing can hold the user's own code to a budget, so what goes well over is marked."""
        slack = {"seconds": 0.02, "calls": 0.0}.get(self.unit or "")
        over = slack is not None and (spent.get(self.unit or "") or 0) > 1.5 * self.amount + slack
        return {"note": "it went over its budget by more than half"} if over else {}


@dataclass(frozen=True)
class Algorithm:
    """An algorithm with its options. `limits` are those of them that are parts of a `Limit`."""

    name: str
    options: dict[str, Any]
    limits: dict[str, Any]
    source: Any = None
    """The user's own function, or a bot."""

    units: ClassVar[Mapping[str, str]] = {}
    """The part of its `Limit` that each unit of budget sets, `seconds` apart."""
    ends: ClassVar[bool] = False
    """Whether it stops by itself, and so runs under a budget that it cannot count."""
    online: ClassVar[bool] = False
    """Whether it plans at each move, with the whole budget."""
    hidden: ClassVar[bool | None] = False
    """Whether it is for problems with observations. None if it takes both kinds."""
    plays: ClassVar[bool] = False
    """Whether it takes two-player games."""

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        """Its options."""
        return ()

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        """Its result or policy. If it is online or in a game, a bot or an agent."""
        raise NotImplementedError

    def check_fit(self, model: Model) -> None:
        """Raise `UnfitError` if this is the wrong kind of problem."""
        hidden = supports(model, "sample_observation")
        if model.players > 2 or (hidden and model.players == 2):
            raise UnfitError("comparisons take one player, or two who both see the state")
        if model.players == 2 and not self.plays:
            raise UnfitError("it is for one player, and this is a game")
        if self.hidden is not None and hidden != self.hidden:
            raise wrong_sight(hidden)

    def offered_limit(self, allowance: Allowance) -> Limit:
        """The budget as the user's own code is told of it."""
        unit, amount = allowance
        return Limit(**{"steps" if unit == "calls" else unit: amount} if unit else {})

    def limit(self, allowance: Allowance) -> Limit:
        """The tighter of its own limits and the budget."""
        parts, (unit, amount) = dict(self.limits), allowance
        if part := "seconds" if unit == "seconds" else self.units.get(unit or ""):
            parts[part] = min(amount, parts.get(part, math.inf))
        elif unit and not (self.ends or parts):
            raise UnfitError(f"{self.name} cannot count {unit}: give it a limit of its own")
        return Limit(**parts)
