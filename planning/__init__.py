"""Models, and the planners that solve them: dynamic programming, LPs, beliefs and learning."""

# ruff: noqa: F403, I001
from planning import domains as domains
from planning.budget import Progress as Progress
from planning.check import check_model as check_model
from planning.errors import (
    ConvergenceWarning as ConvergenceWarning,
    FormatError as FormatError,
    IllegalActionError as IllegalActionError,
    InterpretedWarning as InterpretedWarning,
    MissingMethodError as MissingMethodError,
    ModelError as ModelError,
)
from planning.limit import Limit as Limit, Stop as Stop
from planning.model import Model as Model
from planning.learning import *
from planning.pomdp import *
from planning.solvers import *
from planning.tables import *
