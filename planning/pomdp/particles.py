"""A weighted particle filter, for models that are too large to tabulate or can only be sampled.

It is exact for as long as the model lists its probabilities and the possible states fit. It does
not starve: if few draws explain an observation it draws more, and if no particle does, it filters
the whole history again with more particles.
"""

import copy
import enum
import functools
import itertools
import numbers
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from planning.binding import bind, falls_back
from planning.compiler import Packed, identity, provides
from planning.display import name_of
from planning.index import new_index
from planning.mdp.labels import Labels
from planning.mdp.rows import Floats
from planning.model import Model, require, supports
from planning.pomdp.lookup import as_beliefs, check_probabilities, impossible, number_of
from planning.pomdp.particle_step import Cloud, Step, advance, draw_starts, drop_ended
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import filled, table_of
from planning.randomness import Seed, make_rng
from planning.rules import MAX_ACTIONS, MAX_OUTCOMES, Rules, Store, values_in

PARTICLES = {False: 50_000, True: 2_000}
"""The default number, by whether the model is interpreted."""
MAX_PARTICLES = 10_000_000

_MORE = (1, 8, 64)
_ENOUGH = 0.02
"""The effective share of the particles below which a step is drawn again, with more."""


class EpisodeOverError(ValueError):
    """Every state of a belief is terminal."""


class ParticleBelief(Mapping[Any, float]):
    """A belief as a mapping from at most `particles` states to their probabilities.

    It starts from `belief`, a mapping or a vector, or else from the model's start. `update` gives
    a new one. The states of a `POMDP` table go by their labels.
    """

    model: Model
    particles: int
    weights: Floats
    exact: bool
    """True until anything has been left to chance."""

    def __init__(
        self, model: Model, belief: Any = None, particles: int | None = None, seed: Seed = None
    ) -> None:
        require(model, "sample_observation", "a belief")
        if particles is not None and not (
            isinstance(particles, numbers.Integral) and 1 <= particles <= MAX_PARTICLES
        ):
            raise ValueError(f"particles must be from 1 to {MAX_PARTICLES:,}, not {particles!r}")
        self.model, self._rng = model, make_rng(seed)
        self.particles = int(particles or PARTICLES[bind(model).interpreted])
        self._origin = None if belief is None else _listed(model, belief)
        self._history: tuple[Any, ...] = ()
        """Nested: the history before, the last action and its observation."""
        _begin(model, self)

    @classmethod
    def holding(cls, model: Model, belief: Any, seed: Seed = 0) -> Self:
        """A belief that drops none of the states given, and none that can be listed after them."""
        listable = supports(model, "outcomes") and provides(model, "observations")
        return cls(model, belief, MAX_PARTICLES if listable else None, seed)

    def for_model(self, model: Model) -> Self:
        """Itself, if it is a belief about `model`."""
        if model is not self.model and model != self.model:
            raise ValueError(f"these particles are of {self.model!r:.80}, not of {model!r:.80}")
        return self

    def reseeded(self, seed: Seed) -> Self:
        """The same belief, with other random numbers for its updates."""
        other = copy.copy(self)
        other._rng = make_rng(seed)
        return other

    def store(self, rules: Rules) -> Store:
        """The states as `rules` holds them, in the order of `weights`."""
        kept = self._store
        if rules.interpreted:
            return values_in(kept, 0, len(kept)) if isinstance(kept, Packed) else kept
        if isinstance(kept, Packed) and kept.format == rules.state.format:
            return kept
        return filled(rules, rules.state, values_in(kept, 0, len(kept)))

    def alive(self, rules: Rules) -> tuple[Store, Floats]:
        """The states, and their weights with zero for those in which the episode is over."""
        store, weights = self.store(rules), self.weights.copy()
        if provides(self.model, "terminal"):
            drop_ended(rules, store, weights)
        if not weights.any():
            raise EpisodeOverError("the episode is over in every state of this belief")
        return store, weights

    def likeliest(self) -> Any:
        """The likeliest state in which the episode goes on, as the model has it."""
        state = self._store[int(self.weights.argmax())]
        if self.model.terminal(state):
            return self._store[int(self.alive(bind(self.model))[1].argmax())]
        return state

    @functools.cached_property
    def states(self) -> list[Any]:
        """In the order of `weights`."""
        states = values_in(self._store, 0, len(self))
        labels = getattr(self.model, "state_labels", None)
        return [labels[state] for state in states] if isinstance(labels, Labels) else states

    @functools.cached_property
    def _chances(self) -> dict[Hashable, float]:
        return dict(zip(map(identity, self.states), self.weights.tolist(), strict=True))

    def __getitem__(self, state: Any) -> float:
        return self._chances.get(identity(state), 0.0)

    def __contains__(self, state: object) -> bool:
        return identity(state) in self._chances

    def __iter__(self) -> Iterator[Any]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        top = np.argsort(-self.weights, kind="stable")[:4]
        shown = [f"{name_of(self.states[at]):.60}: {self.weights[at]:.4g}" for at in top]
        more = [f"{len(self) - 4:,} more"] * (len(self) > 4)
        return f"ParticleBelief({', '.join(shown + more)})"

    def probability_of(self, action: Any, observation: Any) -> float:
        """The probability, or with `likelihood` the density, of an observation after an action."""
        return _moved(self.model, self, *self.interpret(action, observation))[1]

    def update(self, action: Any, observation: Any) -> Self:
        """The belief after taking `action` and seeing `observation`."""
        step = self.interpret(action, observation)
        after = _moved(self.model, self, *step)[0]
        certain = self.exact and _is_enumerated(self.model)
        for factor in () if certain else _MORE[1:]:
            after = after or self._replayed(step, factor)
        if after is None:
            why = "" if certain else " in every particle, even with the history filtered again"
            if not provides(self.model, "observations") and not provides(self.model, "likelihood"):
                why += "; if observations are continuous, give the model a likelihood()"
            raise impossible(action, observation, why=why)
        return after  # type: ignore[return-value]

    def interpret(self, action: Any, observation: Any) -> tuple[Any, Any]:
        """An action and an observation as the model has them, given so or by their names."""
        model = self.model
        if isinstance(model, POMDP):
            return number_of(model.action_labels, action), number_of(
                model.observation_labels, observation
            )
        state = self.likeliest()
        if provides(model, "actions"):
            legal = list(model.actions(state))
            if identity(action) not in set(map(identity, legal)):
                action = (
                    model.parse_action(state, str(action)) if isinstance(action, str) else action
                )
                model.apply(state, action, seed=0)  # which says what is legal
        if isinstance(observation, str):
            rng = make_rng(0)
            example = model.sample_observation(action, model.sample(state, action, rng)[0], rng)
            if isinstance(example, enum.Enum) and not isinstance(example, str):
                members = Labels("observation", len(type(example)), list(type(example)))
                observation = members[number_of(members, observation)]
        return action, observation

    def _replayed(self, step: tuple[Any, Any], factor: int) -> "ParticleBelief | None":
        steps, history = [step], self._history
        while history:
            history, *earlier = history
            steps.append(tuple(earlier))
        belief: ParticleBelief | None = self._blank()
        assert belief is not None
        belief.particles = max(min(factor * self.particles, MAX_PARTICLES), self.particles)
        belief._history = ()
        _begin(self.model, belief)
        while steps and belief is not None:
            belief = _moved(self.model, belief, *steps.pop(), _MORE[:1])[0]
        if belief is not None:
            belief.particles = self.particles
            belief._settle(belief._store, belief.weights)
        return belief

    def _blank(self) -> Self:
        other = copy.copy(self)
        for name in ("states", "_chances"):
            vars(other).pop(name, None)
        return other

    def _settle(self, store: Store, weights: Floats) -> None:
        """Take these particles, thinned by systematic resampling if they are too many."""
        weights = weights / weights.sum()
        if len(weights) > self.particles:
            # In a random order, since neighbours in a model's own would be picked in step.
            order = self._rng.permutation(len(weights))
            marks = np.floor(weights[order].cumsum() * self.particles + self._rng.random())
            weights[order] = np.diff(marks, prepend=0) / marks[-1]
            self.exact = False
        kept = np.flatnonzero(weights)
        self.weights = weights[kept]
        self.weights.setflags(write=False)
        if isinstance(store, Packed):
            self._store: Store = store.like(0)
            self._store.words = store.words[kept]
        else:
            self._store = [store[at] for at in kept.tolist()]


def _is_enumerated(model: Model) -> bool:
    weighable = provides(model, "observations") or provides(model, "likelihood")
    return supports(model, "outcomes") and weighable


def _listed(model: Model, belief: Any) -> tuple[list[Any], Floats]:
    """A caller's belief as the model's states and their probabilities."""
    if isinstance(belief, Mapping) and not isinstance(model, POMDP):
        rules, weights = bind(model), np.array(list(belief.values()), float)
        check_probabilities(weights)
        return [rules.check_state(state)[0] for state in belief], weights
    table = table_of(model)
    weights = as_beliefs(table.state_labels, belief)
    states = np.flatnonzero(weights).tolist()
    return states if table is model else [table.state_labels[n] for n in states], weights[states]


@falls_back
def _begin(model: Model, belief: ParticleBelief) -> None:
    rules, listed = bind(model), belief._origin
    if listed is None and (provides(model, "starts") or not provides(model, "sample_start")):
        starts = list(itertools.islice(model.starts(), belief.particles + 1))
        if len(starts) <= belief.particles:
            merged: dict[Hashable, list[Any]] = {}
            for chance, state in starts:
                merged.setdefault(identity(state), [state, 0.0])[1] += chance
            listed = [s for s, _ in merged.values()], np.array([p for _, p in merged.values()])
            check_probabilities(listed[1])
    belief.exact = listed is not None
    if listed is None:
        cloud = Cloud(new_index(rules.state, belief.particles), np.zeros(belief.particles))
        draw_starts(rules, cloud, belief.particles, belief._rng)
        belief._settle(cloud.states.values, cloud.weights)
    else:
        belief._settle(filled(rules, rules.state, listed[0]), listed[1])


@falls_back
def _moved(
    model: Model, belief: ParticleBelief, action: Any, seen: Any, factors: tuple[int, ...] = _MORE
) -> tuple[ParticleBelief | None, float]:
    """The next belief, or None if no particle explains what was seen, and the chance of that."""
    rules, enumerated = bind(model), _is_enumerated(model)
    try:
        stores = filled(rules, rules.action, [action]), filled(rules, rules.observation, [seen])
    except ValueError as error:
        raise ValueError(f"not an action and an observation of this model: {error}") from None
    most = 1 << 14 if rules.interpreted else MAX_OUTCOMES  # lists take time to make
    scratch = (
        rules.new_store(rules.action, min(most, MAX_ACTIONS)),
        rules.new_outcomes(most),
        rules.new_outcomes(most, rules.observation),
    )
    for factor in factors:
        room = 2 * len(belief) + 64
        while True:
            cloud = Cloud(new_index(rules.state, room), np.zeros(room))
            step = Step(*stores, enumerated, factor * belief.particles, belief._rng, *scratch)
            advance(rules, belief.store(rules), belief.weights.copy(), step, cloud)
            if not cloud.full:
                break
            room = max(4 * room, 0 if enumerated else belief.particles + len(belief))
        if enumerated or step.total**2 > _ENOUGH * belief.particles * step.squares:
            break
    if not step.total:
        return None, 0.0
    after = belief._blank()
    after.exact, after._history = belief.exact and enumerated, (belief._history, action, seen)
    after._settle(cloud.states.values, cloud.weights[: cloud.states.count])
    return after, step.total
