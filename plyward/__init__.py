"""The command line, matches and comparisons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plyward.comparisons import Comparison, ComparisonWarning, compare, load_comparison
    from plyward.matches import SPRT, Clock, MatchResult, MatchWarning, match

__all__ = [
    "SPRT", "Clock", "Comparison", "ComparisonWarning", "MatchResult", "MatchWarning",
    "compare", "load_comparison", "match",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `plyward --help` does not wait for Numba.
    if name == "plots":
        return import_module("plyward.plots")
    if name not in __all__:
        raise AttributeError(f"module 'plyward' has no attribute {name!r}")
    package = "comparisons" if "compar" in name.lower() else "matches"
    return getattr(import_module(f"plyward.{package}"), name)


def __dir__() -> list[str]:
    return __all__
