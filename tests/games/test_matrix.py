import numpy as np
import pytest

import games


@pytest.mark.parametrize(
    ("payoffs", "value", "row", "column"),
    [
        ([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], 0, [1 / 3] * 3, [1 / 3] * 3),
        ([[3, -1], [-2, 1]], 1 / 7, [3 / 7, 4 / 7], [2 / 7, 5 / 7]),
        ([[-2, 3], [3, -4]], 1 / 12, [7 / 12, 5 / 12], [7 / 12, 5 / 12]),
        ([[4, 2, 5], [1, 0, 9]], 2, [1, 0], [0, 1, 0]),
        ([[7]], 7, [1], [1]),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-14, 0), (1e300, 0), (1, -1e6)])
def test_textbook_games_on_any_scale(payoffs, value, row, column, scale, shift):
    solution = games.solve_matrix(np.array(payoffs) * float(scale) + shift)
    assert (solution.value - shift) / scale == pytest.approx(value, abs=1e-9)
    assert solution.row_strategy == pytest.approx(row, abs=1e-9)
    assert solution.column_strategy == pytest.approx(column, abs=1e-9)


@pytest.mark.parametrize("shape", [(2, 50), (50, 2), (30, 30), (120, 150)])
def test_no_reply_gains_against_the_solution_of_a_random_game(shape):
    rng = np.random.default_rng(0)
    for payoffs in (rng.normal(size=shape), rng.integers(-1, 2, shape)):
        solution = games.solve_matrix(payoffs)
        for strategy in (solution.row_strategy, solution.column_strategy):
            assert strategy.min() >= 0
            assert strategy.sum() == pytest.approx(1)
        assert (solution.row_strategy @ payoffs).min() == pytest.approx(solution.value, abs=1e-9)
        assert (payoffs @ solution.column_strategy).max() == pytest.approx(solution.value, abs=1e-9)
        assert solution.exploitability < 1e-9


def test_one_huge_payoff_does_not_drown_the_others():
    solution = games.solve_matrix([[3, -1, 1e12], [-2, 1, 1e12], [-1e12, -1e12, 0]])
    assert solution.value == pytest.approx(1 / 7)
    assert solution.exploitability < 1e-9


def test_always_playing_rock_is_exploitable():
    payoffs = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    assert games.exploitability(payoffs, [1, 0, 0], [1, 0, 0]) == 1
    with pytest.raises(ValueError, match="sum to 1"):
        games.exploitability(payoffs, [1, 1, 0], [1, 0, 0])
    with pytest.raises(ValueError, match="column strategy needs 3"):
        games.exploitability(payoffs, [1, 0, 0], [1, 0])


@pytest.mark.parametrize(
    ("payoffs", "message"),
    [
        ([[1, np.nan]], "row 0, column 1"),
        ([1, 2], "one matrix"),
        ([[]], "one matrix"),
        ([[1, 2], [3]], "one length"),
        ([[1j]], "complex"),
    ],
)
def test_bad_payoffs_are_refused(payoffs, message):
    with pytest.raises(ValueError, match=message):
        games.solve_matrix(payoffs)
