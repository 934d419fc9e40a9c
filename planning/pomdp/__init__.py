"""Partially observable problems: tables, beliefs, offline solvers and their policies."""

from planning.pomdp.agent import BeliefAgent
from planning.pomdp.beliefs import (
    filter_beliefs,
    observation_probability,
    smooth_beliefs,
    start_belief,
    update_belief,
)
from planning.pomdp.cassandra import save_cassandra
from planning.pomdp.particles import ParticleBelief
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.policy_files import load_policy
from planning.pomdp.solution import POMDPSolution
from planning.pomdp.solve import solve_pomdp
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import tabulate_pomdp

__all__ = [
    "POMDP",
    "AlphaPolicy",
    "BeliefAgent",
    "POMDPSolution",
    "ParticleBelief",
    "filter_beliefs",
    "load_policy",
    "observation_probability",
    "save_cassandra",
    "smooth_beliefs",
    "solve_pomdp",
    "start_belief",
    "tabulate_pomdp",
    "update_belief",
]
