"""Compares algorithms on problems, under equal budgets and against exact solutions."""

from plyward.comparisons.result import Comparison
from plyward.comparisons.run import ComparisonWarning, compare, load_comparison

__all__ = ["Comparison", "ComparisonWarning", "compare", "load_comparison"]
