"""Tree search on any model: MCTS, POMCP and minimax, with evaluators and their training."""

from search.alphabeta import MinimaxResult, TranspositionTable, minimax
from search.evaluators import LinearEvaluator, evaluate
from search.montecarlo import MCTSResult, Tree, mcts
from search.neural import NeuralEvaluator, RolloutResult, chances, rollouts, train_network
from search.online import POMCPAgent, POMCPResult, pomcp
from search.result import SearchResult
from search.saved import load_evaluator
from search.training import TrainingResult, fit_evaluator, train

__all__ = [
    "LinearEvaluator", "MCTSResult", "MinimaxResult", "NeuralEvaluator", "POMCPAgent",
    "POMCPResult", "RolloutResult", "SearchResult", "TrainingResult", "TranspositionTable", "Tree",
    "chances", "evaluate", "fit_evaluator", "load_evaluator", "mcts", "minimax", "pomcp",
    "rollouts", "train", "train_network",
]  # fmt: skip
