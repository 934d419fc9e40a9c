"""Budgets on expected costs, against hand calculation and the occupancy LP solved by SciPy."""

import numpy as np
import pytest
from scipy.optimize import linprog

from planning import MDP, ConvergenceWarning, InfeasibleError, solve

BURN = MDP([[1.0], [1.0]], [[1.0, 3.0]], 0.9, actions=["idle", "burn"])


def test_a_budget_makes_the_policy_random_and_has_a_price():
    found = solve(BURN, constraints=[(lambda state, action: 4.0 * (action == "burn"), 10.0)])
    assert found.action_probabilities_at(0) == pytest.approx({"idle": 0.75, "burn": 0.25})
    assert (found.value, *found.costs, *found.shadow_prices) == pytest.approx((15, 10, 0.5))


def test_a_slack_budget_is_free():
    found = solve(BURN, constraints=[([[0, 4]], 50.0)])
    assert (found.value, *found.costs, *found.shadow_prices) == pytest.approx((30, 40, 0))


def test_infeasible_budgets_are_explained():
    with pytest.raises(InfeasibleError, match=r"constraint 0 .* 5, .* less than 10"):
        solve(BURN, constraints=[([[1, 4]], 5.0)])
    with pytest.raises(InfeasibleError, match="each can be met"):
        solve(BURN, constraints=[([[1, 0]], 2.0), ([[0, 1]], 2.0)])


@pytest.mark.parametrize("criterion", ["discounted", "total", "average"])
def test_random_tables_match_the_occupancy_program(criterion):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        P, R, costs = rng.dirichlet(np.ones(5), (5, 3)), rng.random((5, 3)), rng.random((2, 5, 3))
        live = 4 if criterion == "total" else 5
        mdp = MDP(P, R, 0.9, terminal=range(live, 5))
        own = np.eye(5).repeat(3, axis=0) - (0.9 if criterion == "discounted" else 1) * P.reshape(
            15, 5
        )
        flow, source = own[: 3 * live, :live].T, np.eye(live)[0]
        if criterion == "average":
            flow, source = np.vstack([flow, np.ones(15)]), np.eye(6)[5]
        spent = costs[:, :live].reshape(2, -1)
        budgets = spent @ linprog(spent.sum(axis=0), A_eq=flow, b_eq=source).x * 1.1
        peer = linprog(-R[:live].ravel(), spent, budgets, flow, source)
        found = solve(mdp, criterion=criterion, constraints=list(zip(costs, budgets, strict=True)))
        assert found.lower - 1e-9 <= -peer.fun <= found.upper + 1e-9
        assert found.shadow_prices == pytest.approx(-peer.ineqlin.marginals, abs=1e-6)
        assert found.occupancy[:live].ravel() == pytest.approx(peer.x, abs=1e-6)


def test_a_budget_can_be_met_by_staying_in_a_free_loop():
    table = MDP(np.eye(2)[[0, 1, 1, 1]], [[0, 5], [0, 0]])
    found = solve(table, constraints=[([[0, 1], [0, 0]], 0.0)])
    assert (found.value, found.policy(0)) == (0, 0)


def test_an_optimum_that_no_stationary_policy_reaches_is_not_called_converged():
    # Half the time in each state would need ever rarer switches.
    table = MDP(np.eye(2)[[0, 1, 1, 0]], [[1, -9], [0, -9]])
    with pytest.warns(ConvergenceWarning, match="no policy that depends on the state alone"):
        found = solve(table, criterion="average", constraints=[([1, 0], 0.5)])
    assert found.lower <= 0.5 <= found.upper
