"""What the adapters have in common."""

import hashlib
import importlib
from typing import Any

HIDDEN = "it has hidden information, which a search of its states would see"
SIMULTANEOUS = "its players move at the same time; games.solve_matrix takes a one-shot game"
START = "start"
"""The notation for a state before any move."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{error}: install it with pip install 'plyward[{extra}]'") from error


def hash_bytes(data: bytes) -> int:
    """A 64-bit hash that, unlike Python's own, is the same in every process."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)
