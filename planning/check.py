"""Finds the faults in a model that would otherwise show as wrong answers."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from planning.binding import bind, check_settings
from planning.compiler import NeedsInterpreter, identity, provides
from planning.errors import ModelError
from planning.model import PROBABILITY_TOLERANCE, Model, require, supports
from planning.parameters import whole
from planning.playouts import Playouts, RunsDiffer, can_play, check_reward, fingerprint
from planning.randomness import Seed, make_rng
from planning.rules import MAX_ACTIONS, MAX_OUTCOMES

_DRAWS = 400
_SAMPLED_PAIRS = 60
_ACTIONS_PER_STATE = 24
# Counts and means are compared at about six standard errors, so a sound model does not fail.
_SIGMAS = 6.0


def check_model(model: Model, *, states: int = 300, seed: Seed = 0) -> None:
    """Raise a `ModelError` that names the state and action of the first fault found.

    It examines about `states` states near the start and as many along random playouts, for:
    probabilities that do not sum to 1, rewards that are not finite, a state changed in place, a
    method that answers differently when asked again, a sampler or hook that disagrees with the
    rules, a dead end, and compiled and interpreted runs that differ.
    """
    require(model, "start", "check_model")
    if not can_play(model):
        require(model, "actions", "check_model")
        require(model, "sample", "check_model")
    check_settings(model)
    states = whole("states", states, 1)
    checker = _Checker(model, make_rng(seed))
    starts = [model.sample_start(checker.rng)]
    if provides(model, "starts"):
        starts = [state for _, state in _distribution(model.starts(), 2, "starts()")]
    near, seen = starts[:states], set(map(fingerprint, starts[:states]))
    for state in near:
        for after in checker.examine(state):
            if len(near) < states and (key := fingerprint(after)) not in seen:
                seen.add(key)
                near.append(after)
    playouts = Playouts(model, count=12, length=400)
    far = playouts.examples("state")
    checker.sampled_pairs = 0
    for index in checker.rng.permutation(len(far))[:states]:
        checker.examine(far[index])
    _compare_compiled(model, playouts)


def check_state(model: Model, state: Any) -> None:
    """Raise if anything is wrong with one state, its actions or their outcomes."""
    _Checker(model, make_rng(0), MAX_ACTIONS).examine(state)


def _compare_compiled(model: Model, playouts: Playouts) -> None:
    rules = bind(model)
    try:
        if not rules.interpreted:
            playouts.compare(rules)
    except NeedsInterpreter as reason:
        raise ModelError(str(reason)) from None
    reason_given = model.__binding__.reason  # type: ignore[attr-defined]
    if isinstance(reason_given, RunsDiffer):
        raise ModelError(str(reason_given))


class _Checker:
    def __init__(self, model: Model, rng: np.random.Generator, most: int = _ACTIONS_PER_STATE):
        self.model, self.rng, self.most_actions = model, rng, most
        self.sampled_pairs = 0

    def examine(self, state: Any) -> list[Any]:
        """Check one state, and give some of the states that follow it."""
        model, where = self.model, f"state {self.model.format(state)}"
        before = fingerprint(state)
        if model.terminal(state):
            return []
        if not 0 <= (player := model.player(state)) < model.players:
            raise ModelError(f"{where}: player() gave {player!r}, with {model.players} players")
        actions = self._actions(state, where)
        if fingerprint(state) != before:
            raise ModelError(f"{where}: listing its actions changed it in place")
        following = []
        for index in sorted(self.rng.permutation(len(actions))[: self.most_actions]):
            here = f"{where}, action {actions[index]!r}"

            def unchanged(here: str = here) -> None:
                if fingerprint(state) != before:
                    raise ModelError(
                        f"{here}: the state was changed in place; change a copy instead"
                    )

            following += self._transition(state, actions[index], here, unchanged)
        return following

    def _actions(self, state: Any, where: str) -> list[Any]:
        model = self.model
        drawn = []
        if provides(model, "random_action"):
            drawn = [model.random_action(state, self.rng) for _ in range(4)]  # type: ignore[attr-defined]
        if not provides(model, "actions"):
            return drawn
        actions = _listed(model.actions(state), MAX_ACTIONS, f"{where}: actions()")
        if not actions:
            raise ModelError(
                f"{where} is a dead end: it has no actions, yet terminal() is false there"
            )
        legal = Counter(map(identity, actions))
        for action in actions:
            if legal[identity(action)] > 1:
                raise ModelError(f"{where}, action {action!r}: actions() gives it more than once")
        offered = [("random_action", action) for action in drawn]
        for hook in ("search_actions", "noisy_actions"):
            if provides(model, hook):
                offered += [(hook, action) for action in getattr(model, hook)(state)]
        for hook, action in offered:
            if identity(action) not in legal:
                raise ModelError(
                    f"{where}, action {action!r}: {hook}() gives it, but it is not legal"
                )
        return actions

    def _transition(
        self, state: Any, action: Any, where: str, unchanged: Callable[[], None]
    ) -> list[Any]:
        model, seed = self.model, int(self.rng.integers(1 << 62))

        def ask() -> list[tuple[Any, ...]]:
            if supports(model, "outcomes"):
                rows = _distribution(model.outcomes(state, action), 3, where)
            else:
                rows = [(1.0, *model.sample(state, action, make_rng(seed)))]
            unchanged()
            return rows

        outcomes = ask()
        for _, _, reward in outcomes:
            check_reward(model, reward, where)
        if fingerprint(outcomes) != fingerprint(ask()):
            raise ModelError(
                f"{where}: asked twice, the model gave different answers; take randomness only "
                "from the rng that sample() is given"
            )
        if provides(model, "sample") and provides(model, "outcomes") and self._may_sample():
            draws = [model.sample(state, action, self.rng) for _ in range(_DRAWS)]
            unchanged()
            _compare(outcomes, draws, f"{where}: sample() disagrees with outcomes()")
        if provides(model, "feature_deltas") and not model.terminal(outcomes[0][1]):
            self._feature_deltas(state, action, outcomes[0][1], where)
        position = outcomes[0][1]
        if provides(model, "afterstate"):
            position = self._afterstate(state, action, outcomes, where)
        if provides(model, "changed_features") and not model.terminal(position):
            self._changed_features(state, position, where)
        self._observations(action, outcomes[0][1])
        return [after for _, after, _ in outcomes[: self.most_actions]]

    def _may_sample(self) -> bool:
        self.sampled_pairs += 1
        return self.sampled_pairs <= _SAMPLED_PAIRS or self.rng.random() < 0.03

    def _observations(self, action: Any, state: Any) -> None:
        model = self.model
        if provides(model, "observations"):
            where = f"observations of state {model.format(state)} after action {action!r}"
            listed = _distribution(model.observations(action, state), 2, where)
            if provides(model, "sample_observation") and self._may_sample():
                draws = [
                    (model.sample_observation(action, state, self.rng), 0.0) for _ in range(_DRAWS)
                ]
                rows = [(*row, 0.0) for row in listed]
                _compare(
                    rows, draws, f"{where}: sample_observation() disagrees with observations()"
                )

    def _afterstate(self, state: Any, action: Any, outcomes: list[Any], where: str) -> Any:
        position, reward = self.model.afterstate(state, action)  # type: ignore[attr-defined]
        check_reward(self.model, reward, where)
        mean = sum(chance * np.asarray(paid) for chance, _, paid in outcomes)
        if supports(self.model, "outcomes") and not np.allclose(reward, mean, 1e-4, 1e-9):
            raise ModelError(f"{where}: afterstate() pays {reward}, but outcomes() pay {mean}")
        if self.model.terminal(position) and not all(self.model.terminal(o[1]) for o in outcomes):
            raise ModelError(f"{where}: its afterstate() is terminal, but an outcome is not")
        return position

    def _changed_features(self, before: Any, after: Any, where: str) -> None:
        model: Any = self.model
        now: dict[int, float] = defaultdict(float)
        wanted: dict[int, float] = defaultdict(float)
        for values, state in (now, before), (wanted, after):
            for index, value in model.features(state):
                values[index] += value
        now.update(model.changed_features(before, after))
        for index in {*now, *wanted}:
            if abs(now[index] - wanted[index]) > 1e-6:
                raise ModelError(
                    f"{where}: changed_features() leaves feature {index} at {now[index]:g}, "
                    f"not {wanted[index]:g}"
                )

    def _feature_deltas(self, state: Any, action: Any, after: Any, where: str) -> None:
        model: Any = self.model
        sign = 1 if model.player(after) == model.player(state) else -1
        balance: Counter[int] = Counter()
        for index, value in itertools.chain(
            model.features(state), model.feature_deltas(state, action)
        ):
            balance[index] += value
        for index, value in model.features(after):
            balance[index] -= sign * value
        for index, value in balance.items():
            if abs(value) > 1e-6:
                raise ModelError(
                    f"{where}: feature_deltas() is off by {value:g} in feature {index}"
                )


def _listed(items: Iterable[Any], most: int, what: str) -> list[Any]:
    if items is None:
        raise ModelError(f"{what} gave None; it should yield its items, or return a list of them")
    listed = list(itertools.islice(items, most + 1))
    if len(listed) > most:
        raise ModelError(f"{what} gave more than {most:,} items")
    return listed


def _distribution(items: Iterable[Any], width: int, where: str) -> list[tuple[Any, ...]]:
    """The rows of positive probability."""
    rows = _listed(items, MAX_OUTCOMES, where)
    for row in rows:
        if not isinstance(row, tuple) or len(row) != width:
            raise ModelError(
                f"{where}: expected a tuple of {width}, probability first, not {row!r}"
            )
        if not row[0] >= 0:
            raise ModelError(f"{where}: a probability is {row[0]}")
    total = math.fsum(row[0] for row in rows)
    if not abs(total - 1) <= PROBABILITY_TOLERANCE:
        raise ModelError(f"{where}: probabilities sum to {total:.8g}, not 1")
    return [row for row in rows if row[0] > 0]


def _compare(rows: list[tuple[Any, ...]], draws: list[tuple[Any, Any]], problem: str) -> None:
    """Test draws of (value, reward) against rows of (probability, value, reward)."""
    expected: Counter[Hashable] = Counter()
    values = {}
    for probability, value, _ in rows:
        expected[identity(value)] += probability
        values[identity(value)] = value
    for value, _ in draws:
        if identity(value) not in expected:
            raise ModelError(f"{problem}: it gave {value!r}, which has no probability")
    counts = Counter(identity(value) for value, _ in draws)
    for key, probability in expected.items():
        spread = math.sqrt(len(draws) * probability * max(1 - probability, 0.0))
        if abs(counts[key] - len(draws) * probability) > _SIGMAS * spread + 4:
            raise ModelError(
                f"{problem}: {values[key]!r} came {counts[key] / len(draws):.3g} of the time, "
                f"not {probability:.3g}"
            )
    # A sampler may add noise to a reward of which `outcomes` gives only the mean.
    chances = np.array([row[0] for row in rows])
    listed = np.array([row[2] for row in rows], float).reshape(len(rows), -1)
    drawn = np.array([reward for _, reward in draws], float).reshape(len(draws), -1)
    mean = chances @ listed / chances.sum()
    spread = np.maximum(drawn.std(axis=0), np.sqrt(chances @ (listed - mean) ** 2))
    slack = _SIGMAS * spread / math.sqrt(len(draws)) + 4 * np.ptp(listed, axis=0) / len(draws)
    if (np.abs(drawn.mean(axis=0) - mean) > slack + 1e-9 * (1 + np.abs(mean))).any():
        raise ModelError(
            f"{problem}: the mean reward is {drawn.mean(axis=0).squeeze()}, not {mean.squeeze()}"
        )
