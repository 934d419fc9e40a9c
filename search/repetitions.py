"""Which positions would draw a game that has a `repetition_limit`, given the game so far."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.compiler import identity, kernel, provides
from planning.rules import Rules, Store


class Repetitions:
    """Enforces a game's `repetition_limit`, which `sample` cannot, as it sees no history."""

    def __init__(self, game: Any) -> None:
        self._limit = game.repetition_limit if provides(game, "repetition_limit") else None
        self._key = game.key if provides(game, "key") else identity
        self._counts: Counter[Any] = Counter()

    def add(self, state: Any) -> bool:
        """Count an occurrence, and say whether it ends the game."""
        if self._limit is None:
            return False
        self._counts[key := self._key(state)] += 1
        return bool(self._counts[key] >= self._limit)


def drawing_keys(rules: Rules, state: Any, history: Sequence[Any]) -> list[int]:
    """The keys of the earlier positions whose next occurrence would end the game."""
    game: Any = rules.source
    if not provides(game, "repetition_limit"):
        return []
    if provides(game, "reversible_plies"):
        history = history[max(len(history) - game.reversible_plies(state), 0) :]
    counts = Counter(_keys_of(rules, history))
    return [key for key, count in counts.items() if count + 1 >= game.repetition_limit]


def drawing_actions(rules: Rules, state: Any) -> list[Any]:
    """The actions that draw at once, in a deterministic game whose states carry their history."""
    game: Any = rules.source
    known = rules.deterministic and provides(game, "history") and provides(game, "actions")
    keys = drawing_keys(rules, state, game.history(state)) if known else []
    actions = list(game.actions(state)) if keys else []
    after = _keys_of(rules, [game.step(state, action)[0] for action in actions])
    return [action for action, key in zip(actions, after, strict=True) if key in keys]


def _keys_of(rules: Rules, states: Sequence[Any]) -> list[int]:
    if not states:
        return []
    keys = np.zeros(len(states), np.int64)
    _keys(rules, rules.check_states(states, validate=False), keys)
    return keys.tolist()


@kernel
def _keys(rules: Rules, states: Store, keys: NDArray[np.int64]) -> None:
    for index in range(len(keys)):
        keys[index] = rules.key(states[index])
