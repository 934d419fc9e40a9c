"""Counts move sequences, the standard check of a game's rules against another program's."""

from typing import Any

from planning import Model, Stop
from planning.binding import bind, falls_back
from planning.budget import Budget
from planning.compiler import kernel, provides
from planning.model import require
from planning.parameters import whole
from planning.rules import MAX_ACTIONS, Rules, Store

MAX_DEPTH = 200


@falls_back
def perft(game: Model, state: Any, depth: int) -> int:
    """The number of sequences of exactly `depth` moves from `state`, in a deterministic game."""
    require(game, "step", "perft")
    require(game, "actions", "perft")
    depth = whole("depth", depth, 0, MAX_DEPTH)
    state = game.adopt(state)
    if provides(game, "for_perft"):  # by convention, perft plays on through some draws
        game = game.for_perft()  # type: ignore[attr-defined]
    rules = bind(game)
    actions = rules.new_store(rules.action, MAX_ACTIONS)
    with Budget("perft", None, "positions") as budget:
        count = _perft(rules, rules.check_state(state), depth, actions, budget)
        if budget.stop is Stop.INTERRUPTED:  # part of a count is no answer
            raise KeyboardInterrupt
    return count


@kernel
def _perft(rules: Rules, root: Store, depth: int, actions: Store, budget: Budget) -> int:
    return _count(rules, root[0], depth, actions, 0, budget) if depth else 1


def _count(rules: Rules, state: Any, depth: int, actions: Store, at: int, budget: Budget) -> int:
    if rules.terminal(state) or budget.spend(1):
        return 0
    end = rules.actions(state, actions, at)
    if depth == 1:
        return end - at
    count = 0
    for index in range(at, end):
        after, _ = rules.step(state, actions[index])
        count += _count(rules, after, depth - 1, actions, end, budget)
    return count
