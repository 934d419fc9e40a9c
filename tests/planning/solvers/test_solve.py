"""`solve` on cases with known answers, and on requests that it must refuse."""

import numpy as np
import pytest
from scipy import sparse
from support_mdps import scipy_values, slippery_grid

import games
import planning
from planning import MDP, ConvergenceWarning, Limit, ModelError, solve

METHODS = ("auto", "vi", "pi", "mpi", "lp")
each_method = pytest.mark.parametrize("method", METHODS)


def moves(after, rewards, discount=1.0, **options):
    """A deterministic table, from each state's list of next states."""
    return MDP(np.eye(len(after))[after], rewards, discount, layout="SAS", **options)


@each_method
def test_no_iteration_cap_cuts_a_long_sum_short(method):
    assert solve(MDP([[1.0]], [[1.0]], 0.999), method).value == pytest.approx(1000, abs=1e-6)
    two = solve(MDP(np.eye(2), [1.0, 0.0], 0.999), method)
    assert two.values == pytest.approx([1000, 0], abs=1e-6)


@each_method
@pytest.mark.parametrize("discount", [0.9, 1.0])
def test_no_rewards_give_no_value(method, discount):
    assert not solve(moves([[1, 0], [0, 1]], np.zeros((2, 2)), discount), method).values.any()


@each_method
def test_an_absorbing_state_ends_an_undiscounted_sum(method):
    assert solve(moves([[1], [1]], [-1, 0]), method).values.tolist() == [-1, 0]


@each_method
@pytest.mark.parametrize("criterion", [None, "total", "average"])
def test_a_table_of_terminal_states_is_worth_nothing(method, criterion):
    found = solve(MDP(np.eye(2), [1, 1], 0.9, terminal=[0, 1]), method, criterion=criterion)
    assert (found.value, found.policy(0)) == (0, None)


@each_method
@pytest.mark.parametrize(
    ("rewards", "message"),
    [([0, 1, 1], "grows"), ([0, 3, -1], "grows"), ([0, -1, 0], "falling"), ([0, 1, -1], "settles")],
)
def test_an_endless_total_is_refused_by_name(method, rewards, message):
    with pytest.raises(ModelError, match=f"state '[abc]': .*{message}"):
        solve(moves([[1], [2], [1]], rewards, states=list("abc")), method)


@each_method
def test_a_dead_end_is_worth_minus_infinity_and_avoided(method):
    found = solve(moves([[1, 2], [1, 1], [2, 2]], [[9, -4], [-1, -1], [0, 0]]), method)
    assert (found.values.tolist(), found.policy(0)) == ([-4, -np.inf, 0], 1)


@each_method
def test_a_free_loop_is_left_for_the_prize(method):
    found = solve(moves([[0, 1], [0, 2], [2, 2]], [[0, 0], [0, 1], [0, 0]]), method)
    assert (found.value, found.policy[:2].tolist()) == (1, [1, 1])


@each_method
def test_a_barred_action_is_not_a_reward_of_zero(method):
    stay = np.ones((2, 1))
    for mdp in MDP(stay, [[-np.inf, -1]], 0.5), MDP(stay, [[0, -1]], 0.5, allowed=[[False, True]]):
        found = solve(mdp, method)
        assert (found.policy(0), found.q_values[0, 0]) == (1, -np.inf)
        assert found.value == pytest.approx(-2)


@pytest.mark.parametrize("method", ["auto", "pi"])
def test_a_large_identity_stays_sparse(method):
    rewards = np.linspace(0, 1, 100_000)
    found = solve(MDP(sparse.eye_array(100_000), rewards, 0.999), method)
    assert np.abs(found.values - 1000 * rewards).max() < 1e-6


@pytest.mark.parametrize("discount", [0.99, 1.0])
def test_policy_iteration_ends_on_a_grid_full_of_ties(discount):
    grid = slippery_grid(8, discount)
    found = solve(grid, "pi")
    assert found.iterations < 20
    assert found.values == pytest.approx(scipy_values(grid, found.policy), abs=1e-6)


@each_method
def test_a_periodic_chain_has_a_gain_and_a_bias(method):
    found = solve(moves([[1], [0]], [1, 0]), method, criterion="average")
    assert found.lower <= 0.5 <= found.upper
    assert (found.gain, *found.bias) == pytest.approx((0.5, 0.25, -0.25))


@each_method
def test_a_multichain_table_gives_up_a_bonus_for_the_better_class(method):
    table = moves([[1, 2, 2], [1] * 3, [2] * 3], [[99, 0, 7], [1] * 3, [2] * 3])
    found = solve(table, method, criterion="average")
    assert found.gains == pytest.approx([2, 1, 2])
    assert (found.policy(0), found.bias[0]) == (2, pytest.approx(5))


def test_tic_tac_toe_is_a_draw():
    game = games.load("tic_tac_toe")
    found = solve(game)
    assert (found.value, found.model.n_states) == (0, 5478)
    assert set(found.values) == {-1, 0, 1}


def test_a_game_that_can_go_round_forever_is_still_won():
    # Each side may pass. From state 2, player 0 can also take the prize.
    table = moves([[1, 1], [0, 2], [1, 3], [3, 3]], [[0, 0], [0, 0], [0, 1], [0, 0]])
    found = solve(MDP(table.matrix(), table.reward, player=[0, 1, 0, 0]))
    assert found.values == pytest.approx([0, 0, 1, 0], abs=1e-9)
    assert (found.policy(1), found.policy(2)) == (0, 1)


def test_large_values_are_still_within_an_absolute_tolerance():
    found = solve(MDP([[0.5, 0.5], [0.25, 0.75]], [3000, 0], 1 - 2.0**-17))
    rest = 2.0**-17  # the chain's eigenvalues are 1 and 1/4
    assert found.value == pytest.approx(1000 / rest + 2000 / (1 - (1 - rest) / 4), abs=1e-6, rel=0)


@each_method
@pytest.mark.parametrize("criterion", [None, "total"])
def test_a_tolerance_below_rounding_ends_with_a_warning(method, criterion):
    with pytest.warns(ConvergenceWarning, match="floating point"):
        found = solve(slippery_grid(6, 0.99), method, tol=1e-30, criterion=criterion)
    assert (found.converged, found.stop) == (False, "precision")
    assert found.error_bound < 1e-10


def test_a_limit_gives_a_true_bound_and_a_warning():
    grid = slippery_grid(20, 0.99)
    with pytest.warns(ConvergenceWarning, match="iterations ran out"):
        early = solve(grid, "vi", limit=Limit(iterations=30))
    assert (early.iterations, early.stop) == (30, "iterations")
    assert 1 < np.abs(early.values - solve(grid).values).max() <= early.error_bound


def test_a_warm_start_saves_work_and_is_left_unchanged():
    grid = slippery_grid(20, 0.99)
    cold = solve(grid, "vi")
    guess = cold.values + 1e-3 * (cold.values < 0)
    before = guess.copy()
    assert solve(grid, "vi", initial=cold).iterations < 3 < cold.iterations
    assert solve(grid, initial=guess).values == pytest.approx(cold.values, abs=2e-6)
    assert (guess == before).all()


def test_a_horizon_has_a_policy_for_each_stage():
    # Investing pays from the next step on, so it stops being worth it.
    table = moves([[0, 1], [1, 1]], [[1, 0], [3, 3]], actions=["spend", "invest"])
    found = solve(table, horizon=3)
    assert (found.value, found.policy.shape) == (6, (3, 2))
    assert [found.policy(0, stage) for stage in range(3)] == ["invest", "invest", "spend"]
    assert solve(table, horizon=1, final={1: 5}).value == 5


def test_a_long_horizon_with_large_rewards_stays_within_the_tolerance():
    found = solve(MDP(np.full((64, 64), 1 / 64), 1000.0 + np.arange(64)), horizon=1000)
    assert found.value == pytest.approx(1000 + 999 * 1031.5, abs=found.error_bound, rel=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "simplex"}, "method must be one of"),
        ({"tol": 0}, "tol must be"),
        ({"tol": float("nan")}, "tol must be"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 10**12}, "limit"),
        ({"horizon": 3, "criterion": "average"}, "no horizon"),
        ({"criterion": "mean"}, "criterion must be"),
        ({"threads": 0}, "threads must be"),
        ({"initial": [1.0]}, "each of the 2 states"),
        ({"limit": Limit(depth=3)}, "cannot be limited by depth"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        solve(MDP(np.eye(2), [0, 1], 0.5), **options)


def test_values_beyond_floating_point_are_refused():
    with pytest.raises(ModelError, match="too large"):
        solve(MDP(np.eye(2), [1e308, 0], 0.99))


def test_something_that_is_no_model_is_refused():
    with pytest.raises(TypeError, match=r"planning\.Model"):
        planning.solve(np.eye(2))
