"""Shows that a state space passes its limit without storing it.

States along a path on which each is greater than the last are all distinct. An endless model
usually has such a path, where a count or a coordinate grows, and in a finite one it soon ends.
"""

from contextlib import suppress
from typing import Any, cast

from planning.budget import Budget
from planning.compiler import Packed, kernel
from planning.rules import Rules, Store
from planning.tables.walk import Walk


def climbs_past(rules: Rules, walk: Walk, count: int, budget: Budget) -> Store | None:
    """A store of the end of a path of over `count` distinct states, if one is found."""
    pair, met = rules.new_store(rules.state, 2), cast(Packed, walk.states.values)
    for rising in True, False:
        pair.words[0] = met.words[walk.states.count - 1]
        with suppress(Exception):  # a fault is the walk's to explain, if it gets that far
            if _climb(rules, walk, pair, rising, count, budget):
                return pair
    return None


@kernel
def _climb(rules: Rules, walk: Walk, pair: Store, rising: bool, count: int, budget: Budget) -> bool:
    choice = 0
    for step in range(count):
        if rules.terminal(pair[0]) or (step & 0xFFF == 0 and budget.poll()):
            return False
        actions, tries = rules.actions(pair[0], walk.legal, 0), 0
        choice = min(choice, actions - 1)  # what worked last is likely to work again
        while not _advance(rules, walk, pair, walk.legal[choice], rising):
            choice, tries = (choice + 1) % actions, tries + 1
            if tries == actions:
                return False
    return True


def _advance(rules: Rules, walk: Walk, pair: Store, action: Any, rising: bool) -> bool:
    """Move `pair[0]` to the first outcome whose words come after its own, or else before."""
    for outcome in range(rules.outcomes(pair[0], action, walk.outcomes, 0)):
        chance, after, _ = walk.outcomes[outcome]
        if chance > 0:
            pair[1], word = after, 0
            while word < pair.width and pair.words[0, word] == pair.words[1, word]:
                word += 1
            if word < pair.width and (pair.words[1, word] > pair.words[0, word]) == rising:
                pair[0] = after
                return True
    return False
