"""Ways into and out of an MDP's table: walking a model, files and other libraries."""

from planning.tables.reachable import tabulate

__all__ = ["tabulate"]
