"""The optimistic values that LRTDP starts from."""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from planning.compiler import provides
from planning.errors import ModelError
from planning.mdp import MDP
from planning.model import Model
from planning.tables.reachable import small_table

Heuristic = float | Callable[[Any], float]


def optimism(model: Model, heuristic: Heuristic | None) -> Heuristic:
    """The caller's heuristic, the model's, or a bound that is proved."""
    if heuristic is None and provides(model, "heuristic"):
        heuristic = model.heuristic  # type: ignore[attr-defined]
    if callable(heuristic):
        labelled = isinstance(model, MDP) and model.state_labels.given is not None
        return partial(_by_label, model, heuristic) if labelled else heuristic
    if heuristic is not None:
        if not (isinstance(heuristic, numbers.Real) and math.isfinite(heuristic)):
            raise ValueError(f"heuristic must be a finite number or a function, not {heuristic!r}")
        return heuristic
    bound = math.inf if (table := small_table(model)) is None else _value_bound(table)
    if bound == math.inf:
        raise ModelError(
            f"lrtdp cannot bound the values of {type(model).__name__}: pass heuristic=0 if no "
            "reward is positive, or else a number or a function that no state's value exceeds"
        )
    return bound


def _by_label(table: Any, heuristic: Callable[[Any], float], state: int) -> float:
    return heuristic(table.state_labels[state])


def _value_bound(table: MDP) -> float:
    """The most that any state can be worth, judging by single rewards."""
    reward = table.transition_reward
    if not len(reward):
        reward = np.repeat(table.reward, np.diff(table.first_entry))
    ends = np.diff(table.first_row)[table.successor] == 0
    if not (reward[~ends] > 0).any():  # only the last step can pay
        return float(reward.max(initial=0.0))
    most = float(table.reward.max(initial=0.0))
    return most / (1 - table.discount) if table.discount < 1 else math.inf if most else 0.0
