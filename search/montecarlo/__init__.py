"""Monte Carlo tree search."""

from search.montecarlo.planner import mcts
from search.montecarlo.result import MCTSResult
from search.montecarlo.tree import Tree

__all__ = ["MCTSResult", "Tree", "mcts"]
