"""Minimax search."""

from search.alphabeta.minimax import minimax
from search.alphabeta.result import Line, MinimaxResult
from search.alphabeta.table import TranspositionTable

__all__ = ["Line", "MinimaxResult", "TranspositionTable", "minimax"]
