"""The evaluators that ship with the games. The manual has the commands that made them."""

import functools
from pathlib import Path
from typing import Any

from search import LinearEvaluator, NeuralEvaluator


@functools.cache
def _load(name: str, kind: Any) -> Any:
    evaluator = kind.load(Path(__file__).with_name(f"{name}.npz"))
    evaluator.game = ""  # they also fit a subclass that keeps the rules
    evaluator.weights.flags.writeable = False
    return evaluator


def shipped(name: str) -> LinearEvaluator:
    """A game's trained weights, shared and so read-only."""
    evaluator: LinearEvaluator = _load(name, LinearEvaluator)
    return evaluator


def shipped_network(name: str) -> NeuralEvaluator:
    """The same for a network."""
    network: NeuralEvaluator = _load(name, NeuralEvaluator)
    return network
