"""Turns a model into a table of the states that can be reached from its starts."""

from collections.abc import Sequence
from contextlib import suppress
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
from planning.tables.climb import climbs_past
from planning.tables.packed_labels import labels_of, sorted_order
from planning.tables.walk import FINISHED, Walk, add_starts, expand
from planning.tables.walk_limits import size_limit

_BLOCK = 256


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
        if not (rules.interpreted or max_states or max_transitions):
            _refuse_endless(rules, walk, budget)
        walk.run(rules, budget, lambda: _breadth_first(rules, walk, budget))
        _check_not_stopped(budget, walk)
        if passed := walk.too_big():
            raise _too_big(model, passed, walk.states.values[walk.states.count - 1])
        table = _table(rules, walk, budget)
        _check_not_stopped(budget, walk)
    return table


def _refuse_endless(rules: Rules, walk: Walk, budget: Budget) -> None:
    """Walk a small part of the way to the limit, and then look for a short cut to it."""

    def work() -> int:
        far = walk.states.count > walk.max_states // 16
        return FINISHED if far else _breadth_first(rules, walk, budget)

    walk.run(rules, budget, work)
    _check_not_stopped(budget, walk)
    if walk.states.count > walk.max_states // 16 and not walk.too_big():
        end = climbs_past(rules, walk, walk.max_states, budget)
        if end is not None:
            raise _too_big(rules.source, f"{walk.max_states:,} states", end[0])


def _too_big(model: Model, passed: str, example: Any) -> TooBigError:
    keyword = "max_transitions" if passed.endswith("transitions") else "max_states"
    return TooBigError(
        f"{type(model).__name__} reaches over {passed}, such as {model.format(example):.80}, so "
        f"its state space may be endless. If it is finite, solve planning.tabulate(model, {keyword}"
        "=...), or use planning.lrtdp or search.mcts"
    )


def small_table(model: Model) -> MDP | None:
    """The model's table, if it has one that takes only a moment to make."""
    if all(supports(model, method) for method in ("starts", "actions", "outcomes")):
        with suppress(TooBigError):
            return tabulate(
                model, max_transitions=100_000 if bind(model).interpreted else 2_000_000
            )
    return None


@kernel
def _breadth_first(rules: Rules, walk: Walk, budget: Budget) -> int:
    add_starts(walk)
    number = walk.state
    while number < walk.states.count:
        status = expand(rules, walk, number, budget)
        if status != FINISHED:
            return status
        number += 1
    walk.state = number  # so that another call has nothing left to do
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
    _renumber(old, new, rank, action_rank, np.zeros(count + 1, np.int32), budget)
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
    old: Rows, new: Rows, rank: Ints, action_rank: Ints, entries_at: Ints, budget: Budget
) -> None:
    """Read in order and write all over, since a write that misses the cache holds nothing up."""
    count = len(rank)
    new.first_row[0] = new.first_entry[0] = 0
    for was in range(count):
        first, last = old.first_row[was], old.first_row[was + 1]
        new.first_row[rank[was] + 1] = last - first
        entries_at[rank[was] + 1] = old.first_entry[last] - old.first_entry[first]
    for state in range(count):
        new.first_row[state + 1] += new.first_row[state]
        entries_at[state + 1] += entries_at[state]
    for block in range(0, count, _BLOCK):
        end = min(block + _BLOCK, count)
        first, last = old.first_entry[old.first_row[block]], old.first_entry[old.first_row[end]]
        for entry in range(first, last):
            old.successor[entry] = rank[np.uint32(old.successor[entry])]
        for was in range(block, end):
            _move(old, new, was, new.first_row[rank[was]], entries_at[rank[was]], action_rank)
        if budget.spend(last - first):
            return


def _move(old: Rows, new: Rows, was: int, row: int, entry: int, action_rank: Ints) -> None:
    """Copy one state's rows to where they now begin."""
    first, last = old.first_row[was], old.first_row[was + 1]
    shift = entry - old.first_entry[first]
    for source in range(first, last):
        target = np.uint32(row + source - first)
        new.row_action[target] = action_rank[old.row_action[source]]
        new.reward[target] = old.reward[source]
        new.first_entry[target + 1] = old.first_entry[source + 1] + shift
    for source in range(old.first_entry[first], old.first_entry[last]):
        target = np.uint32(source + shift)
        new.successor[target] = old.successor[source]
        new.probability[target] = old.probability[source]
        if len(old.transition_reward):
            new.transition_reward[target] = old.transition_reward[source]
