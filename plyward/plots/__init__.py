"""Pictures of results, by matplotlib. Each draws on `ax`, or else a new figure, and gives that."""

from plyward.plots.curves import Band, bands, learning_curves
from plyward.plots.graphs import policy_graph
from plyward.plots.grids import grid
from plyward.plots.pomdps import alpha_vectors, beliefs
from plyward.plots.solving import bounds, convergence
from plyward.plots.trees import search_tree
from plyward.plots.weights import piece_squares

__all__ = [
    "Band",
    "alpha_vectors",
    "bands",
    "beliefs",
    "bounds",
    "convergence",
    "grid",
    "learning_curves",
    "piece_squares",
    "policy_graph",
    "search_tree",
]
