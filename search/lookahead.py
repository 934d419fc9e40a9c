"""One ply of search: an action's reward, plus the evaluator's value of where it leads."""

import math
from collections.abc import Iterator
from typing import Any

from planning.compiler import fold, options, provides
from planning.compiler.store import conform
from planning.errors import ModelError
from planning.model import PROBABILITY_TOLERANCE
from planning.rules import Rules
from search.evaluators import Compiled


@options(inline=True)
def successors(rules: Rules, state: Any, action: Any) -> Iterator[tuple[float, Any, Any]]:
    """Yield (probability, position, reward) for what an evaluator is asked about an action."""
    if provides(rules.model, "afterstate"):
        after, reward = rules.model.afterstate(state, action)
        yield 1.0, after, reward
    else:
        yield from rules.model.outcomes(state, action)


@options(inline=True)
def begin(evaluator: Compiled) -> None:
    """Start a run of `action_value`s, whose rounding then depends on nothing before them."""
    if provides(evaluator, "next_value"):
        evaluator.warm = False


@options(inline=True)
def action_value(rules: Rules, evaluator: Compiled, state: Any, action: Any) -> float:
    """What an action is worth to the player who takes it."""
    start = rules, evaluator, rules.player(state), 0.0, 0.0
    _, _, _, value, total = fold(_add_successor, successors(rules, state, action), start)
    if not abs(total - 1.0) <= PROBABILITY_TOLERANCE:
        raise ModelError("probabilities do not sum to 1; planning.check_model finds where")
    if math.isnan(value):
        raise ModelError("the evaluator or a reward gave NaN")
    return value


@options(inline=True)
def _add_successor(
    mean: tuple[Rules, Compiled, int, float, float], successor: tuple[float, Any, Any]
) -> tuple[Rules, Compiled, int, float, float]:
    rules, evaluator, mover, total, mass = mean
    chance, after = float(successor[0]), conform(rules.state, successor[1])
    value = rules.reward_to(mover, mover, conform(rules.reward, successor[2]))
    if not rules.terminal(after):
        ahead = _next_value(rules, evaluator, after)
        value += rules.model.discount * (ahead if rules.player(after) == mover else -ahead)
    return rules, evaluator, mover, total + chance * value, mass + chance


@options(inline=True)
def _next_value(rules: Rules, evaluator: Compiled, state: Any) -> float:
    if provides(evaluator, "next_value"):
        return float(evaluator.next_value(rules, state))
    return float(evaluator.value(rules, state))


def best_action(rules: Rules, evaluator: Compiled, state: Any, actions: Any) -> Any:
    """The first of the best actions. `actions` is a store with room to list them."""
    best, top, count = 0, -math.inf, rules.actions(state, actions, 0)
    for index in range(count if count > 1 else 0):
        value = action_value(rules, evaluator, state, actions[index])
        if value > top:
            best, top = index, value
    return actions[best]
