"""Labelled real-time dynamic programming, for goal problems that are too big to tabulate."""

from planning.rtdp.solving import GoalSolution, lrtdp

__all__ = ["GoalSolution", "lrtdp"]
