"""Elo, its interval and the sequential probability ratio test, from pairs of games.

The two games of a pair share an opening, so the pair is the unit: it scores 0, 1/4, 1/2, 3/4 or 1.
Both the interval and the test come from the profile likelihood of the mean of that five-point
distribution. Unlike a normal approximation, it still works when the pairs so far all scored the
same. With it, Wald's test is the generalised SPRT that chess engines are tested by.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

PAIR_SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)

_DROP = 3.841458820694124 / 2  # the 95% point of chi-squared with one degree of freedom, halved
_DROP_IF_ALL_ALIKE = -math.log(0.025)  # chi-squared is too bold there; this is the exact bound
_MAX_ELO = 2000


@dataclass(frozen=True)
class SPRT:
    """Tests whether the first bot is `elo1` stronger (H1), against `elo0` stronger (H0).

    `alpha` is the chance of accepting H1 when H0 holds, and `beta` that of the opposite error.
    """

    elo0: float = 0.0
    elo1: float = 10.0
    alpha: float = 0.05
    beta: float = 0.05

    def __post_init__(self) -> None:
        if not -_MAX_ELO <= self.elo0 < self.elo1 <= _MAX_ELO:
            raise ValueError(
                f"an SPRT needs elo0 below elo1, both within {_MAX_ELO} of 0, "
                f"not {self.elo0} and {self.elo1}"
            )
        if not (0 < self.alpha < 0.5 and 0 < self.beta < 0.5):
            raise ValueError(
                f"an SPRT needs alpha and beta between 0 and 0.5, not {self.alpha} and {self.beta}"
            )

    @property
    def bounds(self) -> tuple[float, float]:
        """The log-likelihood ratios at which H0 and H1 are accepted."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def llr(self, pairs: Sequence[float]) -> float:
        """The log-likelihood ratio of H1 to H0, given how many pairs made each score."""
        return _drop(pairs, expected_score(self.elo0)) - _drop(pairs, expected_score(self.elo1))

    def accepted(self, llr: float) -> str | None:
        """ "H0", "H1", or None while the test goes on."""
        lower, upper = self.bounds
        return "H0" if llr <= lower else "H1" if llr >= upper else None


def expected_score(elo: float) -> float:
    """The mean score of a bot that is `elo` stronger."""
    return float(1 / (1 + 10 ** (-elo / 400)))


def elo_of(score: float) -> float:
    """The Elo difference at which `score` is expected."""
    if not 0 < score < 1:
        return math.copysign(math.inf, score - 0.5)
    return 400 * math.log10(score / (1 - score))


def estimate(pairs: Sequence[float]) -> tuple[float, float, float]:
    """Elo, and the ends of its 95% interval, given how many pairs made each score.

    A clean sweep is rated as if a quarter of a point had gone astray, and its interval is open.
    """
    count = sum(pairs)
    if not count:
        return 0.0, -math.inf, math.inf
    mean = sum(n * score for n, score in zip(pairs, PAIR_SCORES, strict=True)) / count
    drop = _DROP_IF_ALL_ALIKE if max(pairs) == count else _DROP
    low, high = (
        end if mean == end else _boundary(lambda m: _drop(pairs, m) < drop, mean, end)
        for end in (0.0, 1.0)
    )
    least = 1 / (8 * count)
    return elo_of(min(max(mean, least), 1 - least)), elo_of(low), elo_of(high)


def _drop(pairs: Sequence[float], mean: float) -> float:
    """How far the log-likelihood falls when the distribution is made to have this mean.

    By duality it is the maximum of the concave sum of n log(1 + t (score - mean)), over the t that
    keep the argument positive for every possible score, seen or not.
    """
    gaps = [(n, score - mean) for n, score in zip(pairs, PAIR_SCORES, strict=True) if n]

    def rising(tilt: float) -> bool:
        return sum([n * gap / (1 + tilt * gap) for n, gap in gaps]) > 0

    tilt = _boundary(rising, -1 / (1 - mean), 1 / mean)
    return sum(n * math.log1p(tilt * gap) for n, gap in gaps)


def _boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where `holds` turns false, by bisection. Neither end is evaluated or returned."""
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return (inside + outside) / 2
