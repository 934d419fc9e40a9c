"""A game's actions as Python code needs them: listed, drawn, or read from a bot's answer."""

from typing import Any

import numpy as np

from planning import IllegalActionError, Model, ModelError
from planning.compiler import identity, provides
from planning.randomness import below
from search import SearchResult


def random_action(game: Model, state: Any, rng: np.random.Generator) -> Any:
    """A uniformly random legal action."""
    if provides(game, "random_action"):
        return game.random_action(state, rng)  # type: ignore[attr-defined]
    legal = legal_actions(game, state)
    return legal[below(rng, len(legal))]


def legal_actions(game: Model, state: Any) -> list[Any]:
    """The actions of a state that is not terminal."""
    legal = list(game.actions(state))
    if not legal:
        raise ModelError(
            f"state {game.format(state)} is a dead end: it has no actions, "
            "yet terminal() is false there"
        )
    return legal


def chosen_action(game: Model, state: Any, answer: Any) -> Any:
    """The legal action that a bot's answer means. Raises `IllegalActionError` if there is none."""
    answer = answer.action if isinstance(answer, SearchResult) else answer
    try:
        identity(answer)
    except Exception:  # a bot may return anything at all
        raise IllegalActionError(f"{answer!r:.60} is not an action") from None
    return game.legal_action(state, answer)
