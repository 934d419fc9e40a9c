import numpy as np
import pytest
from scipy import optimize, stats

from plyward.comparisons import intervals
from plyward.comparisons.ratings import rate


@pytest.mark.parametrize("source", [stats.norm(3), stats.uniform(), stats.expon(), stats.t(3)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_intervals_cover_the_truth_at_about_their_stated_rate(source, confidence):
    samples = source.rvs((500, 10), random_state=np.random.default_rng(1))
    middle_half = source.ppf(np.linspace(0.25, 0.75, 2001)).mean()
    for estimate, truth in (
        (intervals.mean, source.mean()),
        (intervals.interquartile_mean, middle_half),
    ):
        found = [estimate(sample, confidence) for sample in samples]
        covered = np.mean([each.lower <= truth <= each.upper for each in found])
        assert covered == pytest.approx(confidence, abs=0.045 if confidence > 0.9 else 0.08)


def test_the_interquartile_mean_is_scipys_trimmed_mean():
    values = np.random.default_rng(0).lognormal(size=40)
    assert intervals.interquartile_mean(values).value == pytest.approx(
        stats.trim_mean(values, 0.25)
    )


def test_one_value_has_no_interval_and_huge_ones_do_not_overflow():
    assert intervals.mean([2.0]) == (2, None, None)
    assert intervals.mean([2.0, 2.0]) == (2, 2, 2)
    assert np.isfinite(intervals.mean([1e300, 2e300, 3e300])).all()


def expected(difference):
    return 1 / (1 + 10 ** (-difference / 400))


def test_ratings_are_the_likeliest_under_the_bradley_terry_model():
    pairs = {(0, 1): [100, 0, 300, 0, 600], (0, 2): [0, 100, 0, 100, 800], (1, 2): [300] * 5}

    def surprise(elo):
        elo, total = [*elo, -sum(elo)], 0.0
        for (one, other), counts in pairs.items():
            won, chance = np.dot(counts, np.linspace(0, 1, 5)), expected(elo[one] - elo[other])
            total -= won * np.log(chance) + (sum(counts) - won) * np.log(1 - chance)
        return total

    best = optimize.minimize(surprise, [0, 0], method="Nelder-Mead").x
    assert [each.value for each in rate(3, pairs, 0.95)[:2]] == pytest.approx(best, abs=0.5)


def test_rating_intervals_cover_the_truth_at_about_their_stated_rate():
    rng, truth, covered = np.random.default_rng(2), np.array([150, 0, -150]), []
    for _ in range(150):
        pairs = {
            (a, b): np.bincount(2 * rng.binomial(2, expected(truth[a] - truth[b]), 10), minlength=5)
            for a, b in ((0, 1), (0, 2), (1, 2))
        }
        covered += [
            r.lower <= t <= r.upper for r, t in zip(rate(3, pairs, 0.95), truth, strict=True)
        ]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_a_clean_sweep_has_a_finite_rating_and_an_interval_of_some_width():
    winner, loser = rate(2, {(0, 1): [0, 0, 0, 0, 10]}, 0.95)
    assert 0 < winner.lower < winner.value == pytest.approx(-loser.value)
    assert winner.value < winner.upper < 2000
