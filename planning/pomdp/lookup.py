"""Reads the beliefs, actions and observations that callers give, as labels, names or numbers."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from planning.display import name_of
from planning.mdp.labels import Labels
from planning.mdp.rows import Floats
from planning.model import PROBABILITY_TOLERANCE

Belief = Floats | Iterable[float] | Mapping[Any, float]
"""A probability for each state of the table in order, or a mapping from states to probabilities."""


def number_of(labels: Labels, given: Any) -> int:
    """The number of a label, or of a name in any letter case. If no label is a number, one is."""
    if given in labels:
        return labels.index(given)
    if isinstance(given, float | np.floating) and given % 1 == 0 and labels.given is None:
        return labels.index(int(given))
    if isinstance(given, str) and labels.given is None:
        return labels.index(int(given) if given.strip().isdecimal() else given)
    if isinstance(given, str):
        matches = [n for n, label in enumerate(labels) if _plain(name_of(label)) == _plain(given)]
        if len(matches) == 1:
            return matches[0]
    numbered = isinstance(labels[0], numbers.Number)
    if isinstance(given, numbers.Integral) and 0 <= int(given) < len(labels) and not numbered:
        return int(given)
    return labels.index(given)


def _plain(name: str) -> str:
    return name.strip().casefold().replace("_", "-").replace(" ", "-")


def as_beliefs(states: Labels, given: Belief, batch: bool = False) -> Floats:
    """A checked belief as a fresh vector that sums to 1, or with `batch` perhaps a row for each."""
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        beliefs = np.zeros(len(states))
        for state, chance in given.items():  # type: ignore[union-attr]
            beliefs[number_of(states, state)] += chance
    else:
        try:
            beliefs = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
            beliefs = beliefs.astype(float, order="C", casting="same_kind")
        except (TypeError, ValueError):
            raise ValueError(
                "a belief is a probability for each state, or a mapping from states to "
                f"probabilities, not {given!r:.80}"
            ) from None
    if beliefs.shape[-1:] != (len(states),) or beliefs.ndim > 1 + batch:
        raise ValueError(
            f"a belief needs a probability for each of the {len(states)} states, but this has "
            f"shape {beliefs.shape}"
        )
    check_probabilities(beliefs)
    beliefs /= beliefs.sum(axis=-1, keepdims=True)
    return beliefs


def check_probabilities(beliefs: Floats) -> None:
    """Refuse rows that are not distributions."""
    if not (beliefs >= 0).all():
        raise ValueError("a belief holds a probability that is negative or NaN")
    totals = np.ravel(beliefs.sum(axis=-1))
    wrong = totals[np.abs(totals - 1) > PROBABILITY_TOLERANCE]
    if len(wrong):
        raise ValueError(f"a belief's probabilities sum to {wrong[0]:.10g}, not 1")


def impossible(action: Any, observation: Any, place: str = "", why: str = "") -> ValueError:
    """The error for an observation that a belief rules out."""
    seen, taken = (getattr(each, "name", each) for each in (observation, action))
    return ValueError(
        f"{place}observation {seen!r:.80} has probability 0 after action {taken!r:.80}"
        + (why or " from this belief")
    )
