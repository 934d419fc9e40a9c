"""Exact beliefs: one step of Bayes' rule, a batch of them, or a whole history."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from planning.mdp.labels import Labels
from planning.mdp.rows import Floats
from planning.model import Model
from planning.pomdp.arrays import Longs
from planning.pomdp.filtering import Filter, filter_of, smooth, update_rows
from planning.pomdp.lookup import Belief, as_beliefs, impossible, number_of
from planning.pomdp.particles import ParticleBelief
from planning.pomdp.table import POMDP

_FLOAT = np.dtype(np.float64)
_fixed = filter_of.fixed


class History(NamedTuple):
    """What is known of a run of observations."""

    beliefs: Floats
    """(steps, states): row t is for the state in which observation t was made."""
    log_likelihood: float
    """Of all the observations, given the actions."""


def start_belief(model: Model) -> Floats:
    """The probability of starting in each state, in the order of `tabulate_pomdp(model)`."""
    return filter_of(model).start.copy()


def update_belief(model: Model, belief: Any, action: Any, observation: Any) -> Any:
    """The belief after taking `action` and seeing `observation`, in the form that it was given.

    That is a vector, a mapping from states to probabilities, or a `ParticleBelief`. A matrix is a
    batch with a belief in each row; the action and the observation may then be one for each row.

    >>> import planning
    >>> update_belief(planning.domains.load("tiger"), [0.5, 0.5], "listen", "tiger-left")
    array([0.85, 0.15])
    """
    if type(belief) is list:
        belief = np.array(belief) if belief and type(belief[0]) is float else belief
    if type(belief) is np.ndarray:
        known = _fixed.get(id(model)) or filter_of(model)
        if belief.dtype is _FLOAT and belief.shape == known.shape and belief.strides == (8,):
            try:
                pair = known.pairs[action, observation]
            except (KeyError, TypeError):
                pair = _remember(known, action, observation)
            out = np.zeros(known.size)
            if known.update(known.links, pair, belief, out):
                return out
    elif isinstance(belief, ParticleBelief):
        return belief.for_model(model).update(action, observation)
    elif isinstance(belief, Mapping) and not isinstance(model, POMDP):
        after = ParticleBelief.holding(model, belief).update(action, observation)
        return dict(after.items()) if after.exact else after
    known = filter_of(model)
    beliefs, pairs, chances = _step(known, belief, action, observation)
    _check_possible(known, pairs, chances, "belief {}: " * (beliefs.ndim > 1))
    if isinstance(belief, Mapping):
        return {known.states[state]: float(beliefs[state]) for state in np.flatnonzero(beliefs)}
    return beliefs


def observation_probability(model: Model, belief: Any, action: Any, observation: Any) -> Any:
    """The probability of seeing `observation` after `action`, or an array of them for a batch."""
    if isinstance(belief, ParticleBelief):
        return belief.for_model(model).probability_of(action, observation)
    if isinstance(belief, Mapping) and not isinstance(model, POMDP):
        return ParticleBelief.holding(model, belief).probability_of(action, observation)
    beliefs, _, chances = _step(filter_of(model), belief, action, observation)
    return chances if beliefs.ndim > 1 else float(chances[0])


def filter_beliefs(
    model: Model,
    observations: Iterable[Any],
    actions: Iterable[Any] | None = None,
    belief: Belief | None = None,
) -> History:
    """The belief after each step of a history, given what had been seen by then.

    Each observation follows its action. With one action, which makes the model a hidden Markov
    model, `actions` may be left out. `belief` comes before the first action; by default, the start.
    """
    return _forward(filter_of(model), observations, actions, belief)[0]


def smooth_beliefs(
    model: Model,
    observations: Iterable[Any],
    actions: Iterable[Any] | None = None,
    belief: Belief | None = None,
) -> History:
    """As `filter_beliefs`, but each belief is given the whole history, later steps included."""
    known = filter_of(model)
    history, pairs = _forward(known, observations, actions, belief)
    smooth(known.links, pairs, history.beliefs, np.zeros(known.size))
    return history


def _remember(known: Filter, action: Any, observation: Any) -> int:
    pair = number_of(known.actions, action) * len(known.observations)
    pair += number_of(known.observations, observation)
    if action.__hash__ and observation.__hash__ and len(known.pairs) < 1 << 20:
        known.pairs[action, observation] = pair
    return pair


def _numbers(labels: Labels, given: Iterable[Any]) -> Longs:
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype != object:
        distinct, places = np.unique(given, return_inverse=True)
        return np.array([number_of(labels, each) for each in distinct.tolist()], np.int64)[places]
    given = list(given)
    try:
        numbers = {each: number_of(labels, each) for each in dict.fromkeys(given)}
    except TypeError:  # they cannot be hashed
        return np.array([number_of(labels, each) for each in given], np.int64)
    return np.array([numbers[each] for each in given], np.int64)


def _one_each(labels: Labels, given: Any, count: int) -> Longs:
    """The numbers of `count` labels, or of one that serves for all."""
    if isinstance(given, str) or not isinstance(given, Iterable) or given in labels:
        return np.full(count, number_of(labels, given))
    numbers = _numbers(labels, given)
    if len(numbers) != count:
        raise ValueError(f"{count} {labels.kind}s are needed, or just one, not {len(numbers)}")
    return numbers


def _step(
    known: Filter, belief: Any, action: Any, observation: Any
) -> tuple[Floats, Longs, Floats]:
    beliefs = as_beliefs(known.states, belief, batch=True)
    rows = np.atleast_2d(beliefs)
    pairs = _one_each(known.actions, action, len(rows)) * len(known.observations)
    pairs += _one_each(known.observations, observation, len(rows))
    out, chances = np.zeros(rows.shape), np.empty(len(rows))
    update_rows(known.links, pairs, rows, out, chances)
    return out.reshape(beliefs.shape), pairs, chances


def _check_possible(known: Filter, pairs: Longs, chances: Floats, place: str) -> None:
    if not chances.all():
        row = int((chances == 0).argmax())
        action, seen = divmod(int(pairs[row]), len(known.observations))
        raise impossible(known.actions[action], known.observations[seen], place.format(row))


def _forward(
    known: Filter, observations: Iterable[Any], actions: Any, belief: Belief | None
) -> tuple[History, Longs]:
    pairs = _numbers(known.observations, observations)
    if actions is not None:
        pairs += _one_each(known.actions, actions, len(pairs)) * len(known.observations)
    elif len(known.actions) > 1:
        raise ValueError(f"this model has {len(known.actions)} actions, so give actions= too")
    beliefs, chances = np.zeros((len(pairs) + 1, known.size)), np.empty(len(pairs))
    beliefs[0] = known.start if belief is None else as_beliefs(known.states, belief)
    update_rows(known.links, pairs, beliefs, beliefs[1:], chances)
    _check_possible(known, pairs, chances, "step {}: ")
    return History(beliefs[1:], float(np.log(chances).sum())), pairs
