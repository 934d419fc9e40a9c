"""Partially observable problems: tables, beliefs, offline solvers and their policies."""

from planning.pomdp.cassandra import write_cassandra
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.solution import POMDPSolution
from planning.pomdp.solve import solve_pomdp
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import tabulate_pomdp

__all__ = [
    "POMDP",
    "AlphaPolicy",
    "POMDPSolution",
    "solve_pomdp",
    "tabulate_pomdp",
    "write_cassandra",
]
