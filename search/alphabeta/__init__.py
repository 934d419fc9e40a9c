"""Minimax search."""

__all__: list[str] = []
