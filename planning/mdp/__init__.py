"""The sparse table that exact solvers work on."""

from planning.mdp.labels import Labels
from planning.mdp.table import MDP

__all__ = ["MDP", "Labels"]
