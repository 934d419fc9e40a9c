"""The evaluators that ship with the games. `docs/minimax.md` has the commands that made them."""

import functools
from pathlib import Path

from search import LinearEvaluator


@functools.cache
def shipped(name: str) -> LinearEvaluator:
    """A game's trained weights, shared and so read-only."""
    evaluator = LinearEvaluator.load(Path(__file__).with_name(f"{name}.npz"))
    evaluator.game = ""  # they also fit a subclass that keeps the rules
    evaluator.weights.flags.writeable = False
    return evaluator
