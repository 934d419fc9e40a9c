"""Models, and the planners that solve them: dynamic programming, LPs, beliefs and learning."""

from planning import domains
from planning.budget import Progress
from planning.check import check_model
from planning.errors import (
    ConvergenceWarning,
    FormatError,
    IllegalActionError,
    InterpretedWarning,
    MissingMethodError,
    ModelError,
)
from planning.estimate import Simulation
from planning.learning.agent import Agent
from planning.learning.dyna import DynaQ, DynaQPlus, dyna_q, dyna_q_plus
from planning.learning.fitted import FittedValues, fitted_value_iteration
from planning.learning.learned import LearnedModel
from planning.learning.learner import DivergenceError
from planning.learning.log import fit_model, load_log
from planning.learning.model_free import (
    ExpectedSarsa,
    QLearning,
    Sarsa,
    TDLambda,
    expected_sarsa,
    q_learning,
    sarsa,
    td_lambda,
)
from planning.learning.mpc import MPC, MPCResult, mpc
from planning.learning.run import Run
from planning.learning.saving import load_agent
from planning.learning.sweeping import PrioritizedSweeping, RMax, prioritized_sweeping, r_max
from planning.learning.tiles import TileCoder
from planning.learning.trajectory import TrajectorySampling, trajectory_sampling
from planning.limit import Limit, Stop
from planning.mdp import MDP
from planning.model import Model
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
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import tabulate_pomdp
from planning.rtdp.result import GoalSolution
from planning.rtdp.solving import lrtdp
from planning.simulation import simulate
from planning.solvers.constrained import InfeasibleError
from planning.solvers.dispatch import evaluate_policy, solve
from planning.solvers.solution import Solution
from planning.tables.graphs import from_networkx
from planning.tables.gymnasium_in import from_gymnasium
from planning.tables.gymnasium_out import to_gymnasium
from planning.tables.loading import load
from planning.tables.reachable import tabulate

__all__ = [
    "MDP", "MPC", "POMDP", "Agent", "AlphaPolicy", "BeliefAgent", "ConvergenceWarning",
    "DivergenceError", "DynaQ", "DynaQPlus", "ExpectedSarsa", "FittedValues", "FormatError",
    "GoalSolution", "IllegalActionError", "InfeasibleError", "InterpretedWarning", "LearnedModel",
    "Limit", "MPCResult", "MissingMethodError", "Model", "ModelError", "POMDPSolution",
    "ParticleBelief", "PrioritizedSweeping", "Progress", "QLearning", "RMax", "Run", "Sarsa",
    "Simulation", "Solution", "Stop", "TDLambda", "TileCoder", "TrajectorySampling", "check_model",
    "domains", "dyna_q", "dyna_q_plus", "evaluate_policy", "expected_sarsa", "filter_beliefs",
    "fit_model", "fitted_value_iteration", "from_gymnasium", "from_networkx", "load", "load_agent",
    "load_log", "load_policy", "lrtdp", "mpc", "observation_probability", "prioritized_sweeping",
    "q_learning", "r_max", "sarsa", "save_cassandra", "simulate", "smooth_beliefs", "solve",
    "start_belief", "tabulate", "tabulate_pomdp", "td_lambda", "to_gymnasium",
    "trajectory_sampling", "update_belief",
]  # fmt: skip
