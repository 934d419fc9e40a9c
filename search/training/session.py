"""What all training by self-play shares: the limit, the checkpoints and the result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from planning.budget import Budget, ProgressOption
from planning.files import StrPath
from planning.limit import Limit, Stop
from planning.parameters import real
from planning.result import Result
from planning.rules import Rules
from search.evaluators import LearnedEvaluator

E = TypeVar("E", bound=LearnedEvaluator)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TrainingResult(Result, Generic[E]):
    """What training made. Counts include the run that it resumed."""

    evaluator: E
    episodes: int
    steps: int
    curve: tuple[tuple[int, float], ...]
    """(episodes, root mean square error of the updates since the point before)."""
    regret_curve: tuple[tuple[int, float], ...] = ()
    """(episodes, value that a network loses a move), as judged by the game's own evaluator."""

    headline = ("evaluator", "episodes", "steps")


class Trainer(Protocol):
    """One run of self-play."""

    rules: Rules

    def progress(self) -> dict[str, Any]:
        """The fields of a `TrainingResult` so far."""

    def play(self, budget: Budget, seconds: float) -> None:
        """Learn for about this long, at most."""

    def save(self, path: StrPath) -> None: ...

    def resume(self, path: StrPath) -> None: ...


def run_training(
    trainer: Trainer, limit: Limit, checkpoint: StrPath | None, every: float, show: ProgressOption
) -> TrainingResult[Any]:
    """Resume if there is a checkpoint, and train to the limit."""
    if not isinstance(limit, Limit) or not limit.given():
        raise ValueError("training needs a limit, such as Limit(episodes=10_000)")
    every = real("checkpoint_seconds", every, 0)
    if checkpoint is not None and Path(checkpoint).exists():
        trainer.resume(checkpoint)

    def details() -> dict[str, Any]:
        so_far = trainer.progress()
        curves = {"error": so_far["curve"], "regret": so_far.get("regret_curve")}
        return {name: curve[-1][1] for name, curve in curves.items() if curve}

    budget = Budget("train", limit, "episodes", (), show, details)
    budget.resume_from(trainer.progress()["episodes"])
    saved = -math.inf
    with budget:
        while budget.stop is None:
            if checkpoint is not None and budget.seconds - saved >= every:
                trainer.save(checkpoint)  # first at the start, so that a bad path costs no training
                saved = budget.seconds
            trainer.play(budget, min(every / 2, 1.0))
        if checkpoint is not None:
            trainer.save(checkpoint)
    return TrainingResult(
        **trainer.progress(),
        stop=budget.stop or Stop.EPISODES,
        seconds=budget.seconds,
        compiled=not trainer.rules.interpreted,
    )


def next_point(episodes: int) -> int:
    """When the learning curve gets another point: eight times in each doubling."""
    spacing = max(64, 1 << max(episodes.bit_length() - 4, 0))
    return (episodes // spacing + 1) * spacing


def training_in(path: StrPath, meta: Mapping[str, Any]) -> Any:
    """The record of training in a saved evaluator."""
    if meta.get("training") is None:
        raise ValueError(f"{path} holds weights but is no checkpoint: choose another file")
    return meta["training"]


def check_same(path: StrPath, then: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuse to resume with other settings."""
    for name, value in now.items():
        if then[name] != value:
            raise ValueError(
                f"{path} was trained with {name}={then[name]!r}, not {value!r}: use the same "
                "settings to resume it, or choose another file"
            )
