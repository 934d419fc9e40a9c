"""Exact solution of MDPs and turn-based games: dynamic programming and linear programs."""

from planning.mdp import MDP
from planning.solvers.constrained import InfeasibleError
from planning.solvers.dispatch import evaluate_policy, solve
from planning.solvers.solution import Solution

__all__ = ["MDP", "InfeasibleError", "Solution", "evaluate_policy", "solve"]
