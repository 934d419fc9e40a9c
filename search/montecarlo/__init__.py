"""Monte Carlo tree search."""

__all__: list[str] = []
