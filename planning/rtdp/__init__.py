"""Labelled real-time dynamic programming, for goal problems that are too big to tabulate."""

from planning.rtdp.solving import GoalPlan, lrtdp

__all__ = ["GoalPlan", "lrtdp"]
