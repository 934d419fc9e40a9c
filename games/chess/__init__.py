"""Chess: compiled rules and features, with python-chess for notation and the outside world."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from games.chess.engines import UciBot
    from games.chess.files import read_epd, read_pgn
    from games.chess.game import Chess
    from games.chess.labels import labelled_positions

__all__ = ["Chess", "UciBot", "labelled_positions", "read_epd", "read_pgn"]

_MODULES = {"Chess": "game", "UciBot": "engines", "labelled_positions": "labels"}


SUFFIXES = (".pgn", ".epd", ".fen")
"""How the names of chess files end."""


def is_chess(game: object) -> bool:
    """Whether a model is `Chess`, found without importing python-chess."""
    return any(kind.__module__ == f"{__name__}.game" for kind in type(game).__mro__)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that only chess loads python-chess.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'files')}"), name)


def __dir__() -> list[str]:
    return __all__
