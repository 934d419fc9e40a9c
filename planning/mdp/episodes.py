"""Where a table's episodes start and end, as users say it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.errors import ModelError
from planning.mdp.labels import Labels
from planning.mdp.rows import as_floats
from planning.model import PROBABILITY_TOLERANCE


def constant(values: ArrayLike, dtype: type) -> NDArray[Any]:
    array: NDArray[Any] = np.array(values, dtype)
    array.setflags(write=False)
    return array


_STATE_ZERO = {
    "start_state": constant([0], np.int32),
    "start_probability": constant([1], np.float64),
    "start_cumulative": constant([1], np.float64),
}


def start_arrays(start: Any, names: Labels) -> Mapping[str, NDArray[Any]]:
    """The start attributes of an `MDP`, from a state, a mapping or an array of probabilities."""
    if start is None:
        return _STATE_ZERO
    listed = (isinstance(start, list | np.ndarray) and np.ndim(start) == 1) or (
        isinstance(start, tuple) and start not in names
    )
    if listed and len(start) == len(names):
        states, chances = np.arange(len(names)), as_floats("start", start)
    elif isinstance(start, Mapping):
        states = np.array([names.index(state) for state in start], np.int32)
        chances = as_floats("start", list(start.values()))
    elif start in names:
        states, chances = np.array([names.index(start)]), np.ones(1)
    else:
        raise ModelError(
            "start must be a state, a mapping from states to probabilities, or an array of "
            f"{len(names)} probabilities, not {start!r:.80}"
        )
    if not (chances >= 0).all():
        raise ModelError("a start probability is negative or NaN")
    if not abs(chances.sum() - 1) <= PROBABILITY_TOLERANCE:
        raise ModelError(f"start probabilities sum to {chances.sum():.10g}, not 1")
    states, chances = states[chances > 0], chances[chances > 0] / chances.sum()
    return {
        "start_state": constant(states, np.int32),
        "start_probability": constant(chances, np.float64),
        "start_cumulative": constant(chances.cumsum(), np.float64),
    }


def listed_states(given: Iterable[Any], states: Labels) -> list[int]:
    """State numbers, from labels or from a mask."""
    listed = list(given)
    if len(listed) == len(states) and all(isinstance(each, bool | np.bool_) for each in listed):
        return [number for number, each in enumerate(listed) if each]
    return [states.index(label) for label in listed]
