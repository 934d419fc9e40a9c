"""The command line and matches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plyward.matches import SPRT, Clock, GameRecord, MatchResult, MatchWarning, match

__all__ = ["SPRT", "Clock", "GameRecord", "MatchResult", "MatchWarning", "match"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `plyward --help` does not wait for Numba.
    if name not in __all__:
        raise AttributeError(f"module 'plyward' has no attribute {name!r}")
    from plyward import matches

    return getattr(matches, name)


def __dir__() -> list[str]:
    return __all__
