"""Turns a model into a table of the states that can be reached from its starts."""

import itertools
import numbers
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.check import check_state
from planning.compiler import NeedsInterpreter, identity, kernel
from planning.errors import ModelError
from planning.limit import Limit, Stop
from planning.mdp import MDP
from planning.mdp.rows import MAX_ENTRIES, Ints, Rows
from planning.model import PROBABILITY_TOLERANCE, Model, require, supports
from planning.rules import MAX_OUTCOMES, Rules, Store, values_in
from planning.tables.packed_labels import labels_of, sorted_order
from planning.tables.walk import CRAMPED, FAULTY, FINISHED, UNEVEN, Walk, advance


class Size(NamedTuple):
    """How far a walk may go."""

    states: int
    transitions: int
    state_bytes: int


COMPILED_SIZE = Size(16_000_000, 160_000_000, 2 << 30)
INTERPRETED_SIZE = Size(1_000_000, 5_000_000, 1 << 30)

_MOST = MAX_ENTRIES - 4 * MAX_OUTCOMES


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

    A state space that seems endless is refused: see `COMPILED_SIZE` and `INTERPRETED_SIZE`. Giving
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
    size = _size(rules, max_states, max_transitions)
    starts, chances = _starts(model, size.states)
    walk = Walk(rules, starts)
    walk.max_states, walk.max_entries = size.states, size.transitions
    with Budget(
        "tabulate", limit, "transitions", (), progress, lambda: {"states": walk.states.count}
    ) as budget:
        while (status := _advance(rules, walk, budget)) != FINISHED:
            _check_not_stopped(budget, walk)
            _check_size(rules, walk, size)
            if status == CRAMPED:
                walk.make_room()
            elif status == UNEVEN:
                walk.keep_transition_rewards()
        _check_size(rules, walk, size)
        table = _table(rules, walk, chances, budget)
        _check_not_stopped(budget, walk)
    return table


def _size(rules: Rules, max_states: int | None, max_transitions: int | None) -> Size:
    for name, given in ("max_states", max_states), ("max_transitions", max_transitions):
        if given is not None and not (isinstance(given, numbers.Real) and 1 <= float(given)):
            raise ValueError(f"{name} must be a positive number, not {given!r}")
    if max_states or max_transitions:
        most = [int(min(given or _MOST, _MOST)) for given in (max_states, max_transitions)]
        return Size(most[0], most[1], sys.maxsize)
    if rules.interpreted:
        return INTERPRETED_SIZE
    fitting = COMPILED_SIZE.state_bytes // (8 * rules.state.width)
    return COMPILED_SIZE._replace(states=min(COMPILED_SIZE.states, fitting))


def _starts(model: Model, most: int) -> tuple[list[Any], list[float]]:
    states: dict[Hashable, Any] = {}
    chances: dict[Hashable, float] = {}
    for count, (chance, state) in enumerate(itertools.islice(model.starts(), most + 1)):
        if count == most:
            raise ModelError(f"{type(model).__name__} has over {most:,} start states")
        if not chance >= 0:
            raise ModelError(f"the start state {model.format(state)} has probability {chance}")
        if chance > 0:
            key = identity(state)
            states.setdefault(key, state)
            chances[key] = chances.get(key, 0.0) + chance
    if not abs((total := sum(chances.values())) - 1) <= PROBABILITY_TOLERANCE:
        raise ModelError(f"start probabilities sum to {total:.10g}, not 1")
    return list(states.values()), list(chances.values())


def _advance(rules: Rules, walk: Walk, budget: Budget) -> int:
    """Run the kernel, and put any fault into the user's words."""
    failure = None
    try:
        if (status := advance(rules, walk, budget)) != FAULTY:
            return status
    except NeedsInterpreter:
        raise
    except Exception as error:
        failure = error
    model, state = rules.source, walk.states.values[walk.state]
    where = f"state {model.format(state)}"
    if walk.choice >= 0:
        where += f", action {walk.legal[walk.choice]!r}"
    try:
        check_state(model, state)  # in Python, where an exception has its true traceback
        if failure is not None:
            raise failure
    except Exception as error:
        if not str(error).startswith("state "):
            error.add_note(f"while tabulating {type(model).__name__} at {where}")
        raise
    for chance, _, reward in model.outcomes(state, walk.legal[walk.choice]):
        if chance and isinstance(reward, tuple) and sum(reward) != 0:
            raise ModelError(
                f"{where}: the rewards {reward} do not sum to 0, and a table holds only zero-sum "
                "games; search.mcts takes any"
            )
    raise ModelError(f"{where}: its probabilities or rewards are not valid, or vary between calls")


def _check_not_stopped(budget: Budget, walk: Walk) -> None:
    if budget.stop is Stop.SECONDS:
        raise TimeoutError(f"time ran out while tabulating, after {walk.states.count:,} states")
    if budget.stop is not None:
        raise KeyboardInterrupt


def _check_size(rules: Rules, walk: Walk, size: Size) -> None:
    count = walk.states.count
    latest = walk.states.values[count - 1]
    if count > size.states:
        passed, keyword = f"{size.states:,} states", "max_states"
    elif walk.entries > size.transitions:
        passed, keyword = f"{size.transitions:,} transitions", "max_transitions"
    elif rules.interpreted and count * _bytes_in(identity(latest)) > size.state_bytes:
        passed, keyword = f"{size.state_bytes >> 30} GiB of states", "max_states"
    else:
        return
    raise ModelError(
        f"{type(rules.source).__name__} reaches over {passed}, such as "
        f"{rules.source.format(latest):.80}, so its state space may be endless. If it is finite, "
        f"solve planning.tabulate(model, {keyword}=...), or use planning.lrtdp or search.mcts"
    )


def _bytes_in(value: Any) -> int:
    parts = value if isinstance(value, tuple | frozenset) else ()
    return sys.getsizeof(value) + sum(map(_bytes_in, parts))


def _table(rules: Rules, walk: Walk, chances: list[float], budget: Budget) -> MDP:
    count, game = walk.states.count, rules.players == 2
    order = np.arange(count) if game else sorted_order(walk.states.values, count)
    actions, action_count, action_rank = _actions(rules, walk.actions.values, walk.actions.count)
    old = Rows(
        walk.first_row[: count + 1],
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
