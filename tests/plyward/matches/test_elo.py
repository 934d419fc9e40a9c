import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

from plyward.matches.elo import PAIR_SCORES, SPRT, elo_of, estimate, expected_score


def best_log_likelihood(pairs, mean):
    """By a general optimiser, over the distribution itself."""
    found = minimize(
        lambda p: -np.dot(pairs, np.log(p)) / sum(pairs),
        np.full(5, 0.2),
        method="SLSQP",
        bounds=[(1e-12, 1)] * 5,
        constraints={"type": "eq", "fun": lambda p: [p.sum() - 1, p @ PAIR_SCORES - mean]},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return -found.fun * sum(pairs)


def test_three_points_in_four_are_191_elo():
    assert estimate([0, 0, 10, 0, 10])[0] == pytest.approx(190.8485, abs=1e-3)


@pytest.mark.parametrize("pairs", [[5, 20, 50, 30, 9], [0, 3, 9, 4, 0], [0, 0, 7, 0, 2]])
def test_the_likelihood_ratio_is_that_of_a_general_optimiser(pairs):
    expected = [best_log_likelihood(pairs, expected_score(elo)) for elo in (-20, 60)]
    assert SPRT(-20, 60).llr(pairs) == pytest.approx(expected[1] - expected[0], abs=1e-4)


def test_a_long_match_has_the_normal_interval_of_its_pairs():
    pairs = [500, 2000, 5000, 2500, 700]
    scores = np.repeat(PAIR_SCORES, pairs)
    error = 1.959964 * scores.std() / math.sqrt(len(scores))
    expected = elo_of(scores.mean() - error), elo_of(scores.mean() + error)
    assert estimate(pairs)[1:] == pytest.approx(expected, abs=0.01)


def test_openings_that_decide_both_games_narrow_the_interval():
    _, low, high = estimate([5, 0, 190, 0, 5])
    _, independent_low, independent_high = estimate([50, 0, 100, 0, 50])
    assert high - low < (independent_high - independent_low) / 2


def test_a_clean_sweep_has_a_finite_rating_and_the_exact_binomial_bound():
    elo, low, high = estimate([0, 0, 0, 0, 10])
    assert low == pytest.approx(elo_of(brentq(lambda p: p**10 - 0.025, 0, 1)), abs=1e-3)
    assert low < elo < high == math.inf
    assert estimate([10, 0, 0, 0, 0]) == pytest.approx((-elo, -math.inf, -low))


def test_nothing_but_draws_still_leaves_doubt():
    elo, low, high = estimate([0, 0, 10, 0, 0])
    assert elo == 0
    assert low == pytest.approx(-high)
    assert high > 50


@pytest.mark.parametrize("shares", [[0.1, 0.2, 0.4, 0.2, 0.1], [0.01, 0, 0.18, 0, 0.81]])
def test_the_interval_covers_the_truth_about_95_times_in_100(shares):
    truth = elo_of(np.dot(shares, PAIR_SCORES))
    matches = np.random.default_rng(0).multinomial(30, shares, 300).tolist()
    covered = [low <= truth <= high for _, low, high in map(estimate, matches)]
    assert 0.91 < np.mean(covered) < 0.995


@pytest.mark.parametrize(("truth", "wrong"), [(0, "H1"), (100, "H0")])
def test_the_sprt_errs_no_more_often_than_it_says(truth, wrong):
    sprt, rng, verdicts = SPRT(0, 100), np.random.default_rng(1), []
    for _ in range(200):
        pairs, verdict = [0] * 5, None
        while verdict is None:
            pairs[2 * rng.binomial(2, expected_score(truth))] += 1
            verdict = sprt.accepted(sprt.llr(pairs))
        verdicts.append(verdict)
    assert 0 < verdicts.count(wrong) <= 16


@pytest.mark.parametrize("settings", [(5, 5), (10, 0), (0, math.nan), (0, 5, 0), (0, 5, 0.1, 1)])
def test_a_senseless_sprt_is_refused(settings):
    with pytest.raises(ValueError, match="an SPRT needs"):
        SPRT(*settings)
