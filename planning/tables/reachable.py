"""Turns a model into a table of the states that can be reached from its starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import kernel
from planning.errors import ModelError
from planning.limit import Limit, Stop
from planning.mdp import MDP
from planning.mdp.rows import Ints, Rows
from planning.model import Model, require, supports
from planning.rules import Rules, Store, values_in
from planning.tables.packed_labels import labels_of, sorted_order
from planning.tables.walk import FINISHED, Walk, add_starts, expand
from planning.tables.walk_limits import size_limit


class TooBigError(ModelError):
    """A model has more states or transitions than a walk over it allows."""


@falls_back
def tabulate(
    model: Model,
    *,
    max_states: int | None = None,
    max_transitions: int | None = None,
    limit: Limit | None = None,
    progress: ProgressOption = False,
) -> MDP:
    """The table of a model's reachable states, labelled with its own states and actions.

    Numbers and tuples of numbers are sorted, so states 0 to n keep their numbers. Other states, and
    a game's, come in breadth-first order. Observations are left out.

    A state space that seems endless is refused: `walk_limits` has the sizes. Giving
    `max_states` or `max_transitions` replaces those limits. Part of a table is no answer, so Ctrl-C
    raises `KeyboardInterrupt` and `Limit(seconds=)` raises `TimeoutError`.
    """
    if isinstance(model, MDP):
        return model
    for method in ("starts", "actions", "outcomes"):
        require(model, method, "tabulating")
    rules = bind(model)
    if rules.players > 2:
        raise ModelError(
            f"a table holds one player or two, and {type(model).__name__} has {rules.players}"
        )
    walk = Walk(rules, size_limit(rules, max_states, max_transitions))
    with Budget(
        "tabulate", limit, "transitions", (), progress, lambda: {"states": walk.states.count}
    ) as budget:
        walk.run(rules, budget, lambda: _breadth_first(rules, walk, budget))
        _check_not_stopped(budget, walk)
        if passed := walk.too_big():
            keyword = "max_transitions" if passed.endswith("transitions") else "max_states"
            raise TooBigError(
                f"{type(model).__name__} reaches over {passed}, such as "
                f"{model.format(walk.states.values[walk.states.count - 1]):.80}, so its state "
                f"space may be endless. If it is finite, solve planning.tabulate(model, {keyword}"
                "=...), or use planning.lrtdp or search.mcts"
            )
        table = _table(rules, walk, budget)
        _check_not_stopped(budget, walk)
    return table


@kernel
def _breadth_first(rules: Rules, walk: Walk, budget: Budget) -> int:
    add_starts(walk)
    number = walk.state
    while number < walk.states.count:
        status = expand(rules, walk, number, budget)
        if status != FINISHED:
            return status
        number += 1
    return FINISHED


def _check_not_stopped(budget: Budget, walk: Walk) -> None:
    if budget.stop is Stop.SECONDS:
        raise TimeoutError(f"time ran out while tabulating, after {walk.states.count:,} states")
    if budget.stop is not None:
        raise KeyboardInterrupt


def _table(rules: Rules, walk: Walk, budget: Budget) -> MDP:
    chances = walk.start_chances()
    count, game = walk.states.count, rules.players == 2
    order = np.arange(count) if game else sorted_order(walk.states.values, count)
    actions, action_count, action_rank = _actions(rules, walk.actions.values, walk.actions.count)
    old = Rows(
        np.append(walk.first_row[:count], np.int32(walk.rows)),
        walk.row_action[: walk.rows],
        walk.first_entry[: walk.rows + 1],
        walk.successor[: walk.entries],
        walk.probability[: walk.entries],
        walk.reward[: walk.rows],
        walk.transition_reward[: walk.entries],
    )
    new, rank = Rows(*map(np.empty_like, vars(old).values())), _ranks(order)
    _renumber(old, new, order, rank, action_rank, budget)
    _check_not_stopped(budget, walk)
    start = np.zeros(count)
    start[rank[: len(chances)]] = chances
    return MDP.from_rows(
        new.first_row,
        new.row_action,
        new.first_entry,
        new.successor,
        new.probability,
        discount=rules.source.discount,
        reward=new.reward,
        transition_reward=new.transition_reward,
        n_actions=action_count,
        start=int(rank[0]) if chances == [1.0] else start,
        states=labels_of(walk.states.values, order),
        actions=actions,
        player=walk.mover[:count] if game else None,
        costs=getattr(rules.source, "costs", False) is True,
        copy=False,
    )


def _actions(rules: Rules, store: Store, count: int) -> tuple[Sequence[Any] | None, int, Ints]:
    """The labels, how many there are, and the number of each action that was met.

    Small natural numbers stand for themselves even if some never occur, so that a policy reads
    as it should. Not so in a POMDP, where every action must be open.
    """
    met = values_in(store, 0, count)
    natural = all(isinstance(a, int | np.integer) and not hasattr(a, "name") for a in met)
    natural = natural and not supports(rules.source, "sample_observation")
    if natural and all(type(a) is not bool and 0 <= a < 2 * count + 16 for a in met):
        return None, int(max(met, default=0)) + 1, np.array(met, np.int32)
    order = sorted_order(store, count)
    labels = labels_of(store, order)
    return labels and tuple(labels), count, _ranks(order)


def _ranks(order: NDArray[np.intp]) -> Ints:
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return rank


@kernel
def _renumber(
    old: Rows, new: Rows, order: NDArray[np.intp], rank: Ints, action_rank: Ints, budget: Budget
) -> None:
    row = entry = 0
    new.first_row[0] = new.first_entry[0] = 0
    for state in range(len(order)):
        was, began = order[state], entry
        for source in range(np.uint32(old.first_row[was]), np.uint32(old.first_row[was + 1])):
            for at in range(
                np.uint32(old.first_entry[source]), np.uint32(old.first_entry[source + 1])
            ):
                new.successor[entry] = rank[np.uint32(old.successor[at])]
                new.probability[entry] = old.probability[at]
                if len(old.transition_reward):
                    new.transition_reward[entry] = old.transition_reward[at]
                entry += 1
            new.row_action[row] = action_rank[old.row_action[source]]
            new.reward[row] = old.reward[source]
            row += 1
            new.first_entry[row] = entry
        new.first_row[state + 1] = row
        if budget.spend(entry - began):
            return
