"""Learning from experience: Dyna, temporal differences and planning by sampling."""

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

__all__ = [
    "MPC",
    "Agent",
    "DivergenceError",
    "DynaQ",
    "DynaQPlus",
    "ExpectedSarsa",
    "FittedValues",
    "LearnedModel",
    "MPCResult",
    "PrioritizedSweeping",
    "QLearning",
    "RMax",
    "Run",
    "Sarsa",
    "TDLambda",
    "TileCoder",
    "TrajectorySampling",
    "dyna_q",
    "dyna_q_plus",
    "expected_sarsa",
    "fit_model",
    "fitted_value_iteration",
    "load_agent",
    "load_log",
    "mpc",
    "prioritized_sweeping",
    "q_learning",
    "r_max",
    "sarsa",
    "td_lambda",
    "trajectory_sampling",
]
