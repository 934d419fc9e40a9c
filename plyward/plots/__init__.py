"""Pictures of results, by matplotlib. Each draws on `ax`, or else a new figure, and gives that."""

from plyward.plots.curves import Band, bands, learning_curves

__all__ = ["Band", "bands", "learning_curves"]
