"""The result of training: learning curves, counts of steps, and regret."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.learning.regret import action_gaps
from planning.mdp.rows import Floats
from planning.result import Result

if TYPE_CHECKING:
    from planning.learning.agent import Agent


class Phase(NamedTuple):
    """Part of a run, during which the world did not change."""

    problem: Any
    steps: int
    visits: NDArray[np.int64]
    """By the table's rows, the steps that are past the run's history."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Run(Result):
    """What happened in one call of `train`. Episodes that were still going on are not listed."""

    agent: "Agent"
    """The agent itself, which may go on learning."""
    steps: int
    """Real steps."""
    simulated_steps: int
    """Planning updates."""
    total_reward: float
    episode_steps: NDArray[np.int64]
    episode_returns: Floats
    """Undiscounted."""
    episode_terminated: NDArray[np.bool_]
    """False for an episode that was truncated."""
    rewards: Floats
    """By step, for the first `history` steps."""
    _rows: NDArray[np.uint32]
    _phases: list[Phase]

    headline = ("episodes", "steps", "simulated_steps", "total_reward")

    @property
    def episodes(self) -> int:
        return len(self.episode_steps)

    @property
    def regret(self) -> float | None:
        """V*(s) - Q*(s, a), summed over every real step: what the actions taken gave up.

        The problem is solved when this is first read. It is None if there is no table to solve, or
        the agent's values are linear.
        """
        if self._gaps is None or self.step_regret is None:
            return None
        phases = zip(self._phases, self._gaps, strict=True)
        later = sum(phase.visits[: len(gaps)] @ gaps[: len(phase.visits)] for phase, gaps in phases)
        return float(self.step_regret.sum() + later)

    @cached_property
    def step_regret(self) -> Floats | None:
        """The regret of each step in `rewards`."""
        if self._gaps is None:
            return None
        phases = zip(self._gaps, self._rows_by_phase(), strict=True)
        return np.concatenate([gaps[rows] for gaps, rows in phases])

    @cached_property
    def episode_regret(self) -> Floats | None:
        """The regret of each episode that lies within `rewards`."""
        if self.step_regret is None:
            return None
        lengths = self.episode_steps[self.episode_steps.cumsum() <= len(self.rewards)]
        episodes = np.repeat(np.arange(len(lengths)), lengths)
        return np.bincount(episodes, self.step_regret[: len(episodes)], len(lengths)).astype(float)

    @cached_property
    def _gaps(self) -> list[Floats] | None:
        found = []
        for phase, rows in zip(self._phases, self._rows_by_phase(), strict=True):
            taken = np.union1d(rows, np.flatnonzero(phase.visits))
            if (gaps := action_gaps(self.agent, phase.problem, taken)) is None:
                return None
            found.append(gaps)
        return found

    def _rows_by_phase(self) -> list[NDArray[np.uint32]]:
        return np.split(self._rows, np.cumsum([phase.steps for phase in self._phases]))[:-1]
