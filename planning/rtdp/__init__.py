"""Labelled real-time dynamic programming, for goal problems that are too big to tabulate."""

from planning.rtdp.solving import Plan, lrtdp

__all__ = ["Plan", "lrtdp"]
