"""Runs a point-based search to its end, and gathers its policy."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from planning.budget import Budget
from planning.compiler import kernel
from planning.limit import Stop
from planning.mdp.rows import Floats, Ints
from planning.pomdp.answer import Answer
from planning.pomdp.arrays import NONE, Flags, Longs
from planning.pomdp.points.graph import ROOT, Graph
from planning.pomdp.vectors import Group, group_for, groups_by_action

MAX_BYTES = 6 << 30
"""A search stops once it has reserved this much, of which it has filled about half."""

_TRIFLING_WORK = 3_000_000
_COMPARISONS = 1 << 22


class Search(Protocol):
    """A way of choosing the beliefs to back up."""

    iterations: int

    def run(self, graph: Graph, goal: float, most: int, budget: Budget) -> bool: ...


def search_points(
    search: Search,
    graph: Graph,
    tol: float,
    polish: bool,
    budget: Budget,
    watch: Callable[[Callable[[], tuple[float, float]]], None],
) -> Answer:
    """Close the gap at the start belief to twice `tol`.

    With `polish`, a search that took next to no time goes on a little, towards half that gap, at
    which the policy too is within `tol` of the best.
    """
    dynamics, began = graph.dynamics, budget.done
    mass, most = float(dynamics._start.sum()), budget.allowed("iterations")

    def bounds() -> tuple[float, float]:
        root = graph.own[ROOT]
        return mass * float(graph.lower[root]), mass * float(graph.upper[root])

    def close(gap: float, most: int) -> Stop | None:
        finest = 16 * graph.noise * dynamics.steps(dynamics.horizon)
        while not search.run(graph, max(gap / mass - finest, finest), most, budget):
            if graph.nbytes() > MAX_BYTES:
                return Stop.MEMORY
            graph.tend()
        return None

    watch(bounds)
    stop = close(2 * tol, most)
    if polish and not (stop or budget.stop) and budget.done - began < _TRIFLING_WORK:
        close(tol, min(most, 2 * search.iterations))
    if search.iterations >= most:
        stop = Stop.ITERATIONS
    groups = list(_policy(graph))
    if len(dynamics.played) > 1 and dynamics.is_plain():  # for beliefs that straddle blocks
        groups += groups_by_action(dynamics, graph._blind)
    # A trial that was cut short may have made better plans than the root has yet seen.
    home, start = dynamics.home()
    lower = float((start @ groups[home].values).max())
    return Answer(lower, bounds()[1], groups, search.iterations, stop)


def _policy(graph: Graph) -> Iterator[Group]:
    """The root's plan, the active ones and all that they lead to, less those that others cover."""
    plans, dynamics = graph.plans, graph.dynamics
    wanted = np.zeros(plans.count, bool)
    wanted[graph.plan[graph.own[ROOT]]] = True
    for first, size in zip(plans.first_slot.tolist(), plans.size.tolist(), strict=True):
        wanted[plans.active[first : first + size]] = True
    block, maker = plans.block[: plans.count], plans.node[: plans.count]
    heir = np.where(maker == NONE, NONE, graph.plan[graph.own[maker.clip(0)]])
    arrays = plans.values, plans.origin, plans.first_link, plans.link, block, heir
    _keep(*arrays, dynamics.first_state, wanted, graph.noise, _COMPARISONS // plans.count)
    kept = np.flatnonzero(wanted)[::-1]
    kept = kept[np.argsort(block[kept], kind="stable")]
    for number, own in enumerate(np.split(kept, np.flatnonzero(np.diff(block[kept])) + 1)):
        span = dynamics.span(number)
        rows = np.lib.stride_tricks.sliding_window_view(plans.values, span.stop - span.start)
        yield group_for(dynamics, number, rows[plans.origin[own] + span.start].T, plans.action[own])


@kernel
def _keep(
    values: Floats,
    origin: Longs,
    first_link: Longs,
    link: Ints,
    block: Ints,
    heir: Longs,
    first_state: Longs,
    wanted: Flags,
    noise: float,
    patience: int,
) -> None:
    """Go from new plans to old, as links do. A plan's likeliest cover is its node's latest plan."""
    latest, previous = np.empty(len(first_state), np.int64), np.empty(len(wanted), np.int64)
    for number in range(len(latest)):
        latest[number] = NONE
    for plan in range(len(wanted) - 1, -1, -1):
        home = block[plan]
        rival = heir[plan] if heir[plan] > plan and wanted[heir[plan]] else NONE
        queued = latest[home]
        for _ in range(patience + 1):
            if rival != NONE and wanted[plan]:
                state, last = first_state[home], first_state[home + 1]
                while (
                    state < last
                    and values[origin[plan] + state] <= values[origin[rival] + state] + noise
                ):
                    state += 1
                wanted[plan] = state < last
            if queued == NONE or not wanted[plan]:
                break
            rival, queued = queued, previous[queued]
        if wanted[plan]:
            previous[plan], latest[home] = latest[home], plan
            for at in range(first_link[plan], first_link[plan + 1]):
                wanted[link[at]] = True
