"""The evaluators that ship with the games. The manual has the commands that made them."""

import functools
from pathlib import Path
from typing import Any

from search import load_evaluator


@functools.cache
def shipped(name: str) -> Any:
    """A game's trained weights, shared and so read-only."""
    evaluator = load_evaluator(Path(__file__).with_name(f"{name}.npz"))
    evaluator.game = ""  # they also fit a subclass that keeps the rules
    evaluator.weights.flags.writeable = False
    return evaluator
