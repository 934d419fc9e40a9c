"""Constrained MDPs: the best reward within budgets on expected costs (Altman, 1999).

The LP gives a randomised policy and a price for each budget. The policy's own value bounds the
optimum from below, and the unconstrained optimum with costs charged at those prices from above.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from planning.mdp import MDP
from planning.mdp.rows import EPSILON, Floats, as_floats
from planning.solvers.chains import chain_matrix, chain_table
from planning.solvers.graph import OUTSIDE, end_components, steer
from planning.solvers.job import Answer, Halted
from planning.solvers.policies import actions_of, likeliest_actions
from planning.solvers.programs import Program, run_program
from planning.solvers.session import Session
from planning.solvers.solution import Solution
from planning.solvers.table import NO_ROW, Table, first_rows, regroup


class InfeasibleError(ValueError):
    """No policy keeps within the budgets."""


def solve_constrained(session: Session, constraints: Sequence[tuple[Any, float]]) -> Solution:
    """The best policy from the start. `error_bound` covers its values and the optimum."""
    mdp, table, job, tol = session.mdp, session.table, session.job, session.tol
    costs, budgets = _read(mdp, constraints)
    try:
        program = _program(session, costs, budgets)
    except Halted:
        nothing = Answer(np.zeros(table.states), first_rows(table), math.inf)
        return session.report(nothing, actions_of(mdp, nothing.policy))
    priced = table.but(reward=table.reward - program.prices @ costs)
    relaxed = session.optimise(priced, job.aside(), tol / 8)
    weights = _weights(session, program.occupancy, relaxed.policy)

    def evaluate(reward: Floats) -> Answer:
        return session.optimise(
            chain_table(table.but(reward=reward), weights), job.aside(), tol / 8
        )

    own, spending = evaluate(table.reward), [evaluate(-cost) for cost in costs]
    spent = np.array([-_at_start(mdp, each.values) for each in spending])
    ceiling = _at_start(mdp, relaxed.values) + relaxed.bound + float(program.prices @ budgets)
    excess = np.maximum(spent - budgets, 0.0)
    gap = max(ceiling - _at_start(mdp, own.values), own.bound + float(program.prices @ excess))
    gap += 8 * EPSILON * (abs(ceiling) + float(program.prices @ np.abs(budgets)))
    trouble = ""
    if not job.budget.halted() and (
        gap > tol or (excess > tol * np.maximum(1, abs(budgets))).any()
    ):
        trouble = "no policy that depends on the state alone was found to reach the LP's optimum"
        trouble += f" (costs: {spent.tolist()})"
    return session.report(
        own._replace(bound=gap),
        likeliest_actions(mdp, weights),
        trouble,
        row_weights=weights,
        costs=spent + 0.0,
        shadow_prices=program.prices,
    )


def _read(mdp: MDP, constraints: Sequence[tuple[Any, float]]) -> tuple[Floats, Floats]:
    """Each constraint's cost by row, and its budget."""
    owner = mdp.row_state()
    costs: list[Floats] = []
    budgets: list[float] = []
    for number, constraint in enumerate(constraints):
        if not isinstance(constraint, tuple | list) or len(constraint) != 2:
            raise ValueError("constraints must be a list of (cost, budget) pairs")
        cost, budget = constraint
        if not isinstance(budget, numbers.Real) or not math.isfinite(budget):
            raise ValueError(
                f"constraint {number}: the budget is {budget!r:.80}, not a finite number"
            )
        if callable(cost):
            pairs = zip(owner.tolist(), mdp.row_action.tolist(), strict=True)
            cost = as_floats(
                "cost", [cost(mdp.state_labels[s], mdp.action_labels[a]) for s, a in pairs]
            )
        elif (cost := as_floats("cost", cost)).shape == (mdp.n_states, mdp.n_actions):
            cost = cost[owner, mdp.row_action]
        elif cost.shape == (mdp.n_states,):
            cost = cost[owner]
        else:
            raise ValueError(
                f"constraint {number}: a cost must be a function of (state, action), or of shape "
                f"({mdp.n_states}, {mdp.n_actions}) or ({mdp.n_states},), not {cost.shape}"
            )
        if not np.isfinite(cost).all():
            where = mdp.describe(int(np.argmin(np.isfinite(cost))))
            raise ValueError(f"constraint {number}, {where}: the cost is not a finite number")
        costs.append(cost)
        budgets.append(float(budget))
    return np.array(costs), np.array(budgets)


def _program(session: Session, costs: Floats, budgets: Floats) -> Program:
    table, job, start = session.table, session.job, session.mdp.start_distribution()
    owner, reachable = table.row_state(), _reachable(table, start)
    rows = np.flatnonzero(reachable[owner])
    component, rest = np.full(table.states, OUTSIDE, np.int32), first_rows(table)
    if session.criterion == "total":
        session.optimise(table, job.aside(), session.tol)  # names a state with no finite total
        # Flow must end somewhere, so a loop that neither pays nor costs gets a row that stops.
        component, inner = end_components(table, (table.reward == 0) & ~costs.any(axis=0), job)
        rest[owner[inner]] = np.flatnonzero(inner)
    stops = np.flatnonzero(component != OUTSIDE)
    state = np.append(owner[rows], stops)
    order = np.argsort(state, kind="stable")
    state, rows = state[order], np.append(rows, np.full(len(stops), NO_ROW))[order]
    real, can_end = rows != NO_ROW, bool((reachable & (rest == NO_ROW)).any())
    part, average = regroup(table, rows, state, table.states + 1), session.criterion == "average"
    spent = costs[:, rows] * real
    program = run_program(part, job, average, np.append(start, 0.0), spent, budgets, can_end)
    if program is None:
        raise InfeasibleError(_infeasible(session, costs, budgets))
    occupancy = np.zeros(len(owner))
    occupancy[rows[real]] = program.occupancy[real]
    resting = np.isin(component, component[state[~real & (program.occupancy > 0)]])
    occupancy[rest[resting & (np.bincount(owner, occupancy, table.states) == 0)]] = 1.0
    return program._replace(occupancy=occupancy, prices=np.maximum(program.prices, 0.0))


def _reachable(table: Table, start: Floats) -> Any:
    from scipy.sparse.csgraph import dijkstra

    graph = chain_matrix(table, np.ones(len(table.reward)))
    return np.isfinite(
        dijkstra(graph, indices=np.flatnonzero(start), unweighted=True, min_only=True)
    )


def _infeasible(session: Session, costs: Floats, budgets: Floats) -> str:
    for number, (cost, budget) in enumerate(zip(costs, budgets, strict=True)):
        cheapest = session.optimise(session.table.but(reward=-cost), session.job.aside(), 1e-9)
        least = -_at_start(session.mdp, cheapest.values)
        if least - cheapest.bound > budget:
            return (
                f"the constraints are infeasible: constraint {number} allows {budget:.8g}, "
                f"but no policy costs less than {least:.8g}"
            )
    return "the constraints are infeasible: each can be met, but no policy meets them all"


def _weights(session: Session, occupancy: Floats, fallback: Any) -> Floats:
    """The policy with these occupancies. Where it never goes, it follows `fallback`."""
    table, owner = session.table, session.table.row_state()
    totals = np.bincount(owner, occupancy, table.states)
    if session.criterion == "average" and totals.any():
        fallback = fallback.copy()
        steer(
            table,
            np.flatnonzero(totals),
            np.ones(len(owner), np.bool_),
            fallback,
            session.job.unstoppable(),
        )
    weights = occupancy / np.where(totals > 0, totals, 1.0)[owner]
    weights[fallback[(totals == 0) & (fallback != NO_ROW)]] = 1.0
    return np.asarray(weights)


def _at_start(mdp: MDP, values: Floats) -> float:
    return float(values[mdp.start_state] @ mdp.start_probability)
