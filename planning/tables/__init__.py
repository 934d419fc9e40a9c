"""Ways into and out of an MDP's table: walking a model, files and other libraries."""

from planning.estimate import Simulation
from planning.rtdp import GoalSolution, lrtdp
from planning.simulation import simulate
from planning.tables.graphs import from_networkx
from planning.tables.gymnasium_in import from_gymnasium
from planning.tables.gymnasium_out import to_gymnasium
from planning.tables.loading import load
from planning.tables.reachable import tabulate

__all__ = [
    "GoalSolution", "Simulation", "from_gymnasium", "from_networkx", "load", "lrtdp", "simulate",
    "tabulate", "to_gymnasium",
]  # fmt: skip
