"""Neural evaluators: their training by self-play, their forecasts, and rollouts."""

from search.neural.chances import chances
from search.neural.evaluator import NeuralEvaluator
from search.neural.rollouts import RolloutResult, rollouts
from search.neural.train import train_network

__all__ = ["NeuralEvaluator", "RolloutResult", "chances", "rollouts", "train_network"]
