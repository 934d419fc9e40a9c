"""Minimax search."""

from search.alphabeta.minimax import Line, MinimaxResult, minimax
from search.alphabeta.table import TranspositionTable

__all__ = ["Line", "MinimaxResult", "TranspositionTable", "minimax"]
