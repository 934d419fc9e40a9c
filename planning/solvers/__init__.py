"""Exact solving of tables: dynamic programming and linear programs."""

from planning.mdp import MDP

__all__ = ["MDP"]
