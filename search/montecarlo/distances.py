"""The fastest win and the slowest loss.

MCTS proves a win by whichever line it meets first. Once the result is known, a depth-first search,
deepened one ply at a time, asks only whether the winner can force it sooner.
"""

from dataclasses import dataclass
from typing import Any

from planning.budget import Budget
from planning.compiler import Struct, kernel
from planning.rules import MAX_ACTIONS, Rules, Store, values_in
from search.montecarlo.arena import NONE

_MAX_PLIES = 64


@dataclass
class _Race(Struct):
    winner: int
    actions: Store
    """The actions of each state on the way down, one list after another."""
    stopped: bool = False


def shortest_line(
    rules: Rules, state: Any, value: float, distance: int, budget: Budget
) -> tuple[int, list[Any]] | None:
    """The plies to the end, and best play, in an undiscounted game that is worth `value`.

    It is known to be over within `distance` plies. Gives None if the budget runs out first.
    """
    game, mover = rules.source, rules.source.player(state)
    race = _Race(
        int(mover if value > 0 else 1 - mover),
        rules.new_store(rules.action, 2 * MAX_ACTIONS),
    )
    needed, root = abs(value), rules.check_state(state)

    def witness(plies: int) -> int:
        return _root_witness(rules, race, root, needed, plies, budget)

    winning = mover == race.winner
    for plies in range(1, min(distance, _MAX_PLIES) + 1):
        if plies == distance or (witness(plies) != NONE) == winning or race.stopped:
            break
    else:
        return None
    line: list[Any] = []
    for left in range(plies, 0, -1):
        mover = game.player(state)
        # The loser plays what escapes one ply sooner. With one ply left, anything will do.
        index = witness(left if mover == race.winner else max(left - 1, 1))
        if race.stopped:
            break
        line += values_in(race.actions, max(index, 0), max(index, 0) + 1)
        state, reward = game.step(state, line[-1])
        needed -= rules.reward_to(race.winner, mover, reward)
        root[0] = state
    return (plies, line) if line else None


@kernel
def _root_witness(
    rules: Rules, race: _Race, root: Store, needed: float, plies: int, budget: Budget
) -> int:
    return _witness(rules, race, root[0], needed, plies, 0, budget)


def _witness(
    rules: Rules, race: _Race, state: Any, needed: float, plies: int, at: int, budget: Budget
) -> int:
    """Where in `race.actions` there is one with which the mover gets its way, or NONE.

    The winner's way is to end the game within `plies`, with `needed` or more. The loser's is not.
    """
    mover, end = rules.player(state), rules.actions(state, race.actions, at)
    if budget.spend(end - at) or end > MAX_ACTIONS:
        race.stopped = True
    for index in range(at, end):
        if race.stopped:
            break
        after, reward = rules.step(state, race.actions[index])
        rest = needed - rules.reward_to(race.winner, mover, reward)
        if rules.terminal(after):
            won = rest <= 0
        elif plies > 1:
            found = _witness(rules, race, after, rest, plies - 1, end, budget) != NONE
            won = found == (rules.player(after) == race.winner)
        else:
            won = False
        if won == (mover == race.winner):
            return index
    return NONE
