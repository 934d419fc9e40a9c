"""Exact solution of MDPs and turn-based games: dynamic programming and linear programs."""
