"""The command line and matches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plyward.matches import Clock, GameRecord, MatchResult, MatchWarning, Sprt, match

__all__ = ["Clock", "GameRecord", "MatchResult", "MatchWarning", "Sprt", "match"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `plyward --help` does not wait for Numba.
    if name not in __all__:
        raise AttributeError(f"module 'plyward' has no attribute {name!r}")
    from plyward import matches

    return getattr(matches, name)


def __dir__() -> list[str]:
    return __all__
