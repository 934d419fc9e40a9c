"""Elo ratings from a round robin, by the Bradley-Terry model, with Bayesian bootstrap intervals.

The two games of a pair share their opening and dice, so the pair is the unit. Each resample gives
every pairing's pairs random weights. A fraction of a pair won and one lost are added to each
pairing, so that a clean sweep has a finite rating and an interval of some width.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from planning.mdp.rows import Floats
from plyward.comparisons.intervals import Estimate
from plyward.matches.elo import PAIR_SCORES

_ELO = 400 / math.log(10)
_PRIOR = np.array([0.25, 0, 0, 0, 0.25])
_RESAMPLES, _FEWEST_RESAMPLES, _MOST_WORK = 1000, 200, 2_000_000


def rate(
    players: int, pairs: Mapping[tuple[int, int], Sequence[float]], confidence: float
) -> list[Estimate]:
    """Each player's Elo above the mean of all.

    `pairs[i, j]` counts the pairs in which i made each of `PAIR_SCORES` against j.
    """
    one, other = np.array(list(pairs)).T
    counts = np.array(list(pairs.values()), float) + _PRIOR / math.sqrt(players - 1)
    resamples = max(min(_RESAMPLES, _MOST_WORK // players**2), _FEWEST_RESAMPLES)
    drawn = np.random.default_rng(0).standard_gamma(counts, (resamples, *counts.shape))
    weights = np.concatenate([counts[None], drawn + 1e-300])
    scores = np.clip(weights @ PAIR_SCORES / weights.sum(-1), 1e-4, 1 - 1e-4)
    played, won = np.zeros((players, players)), np.zeros((len(scores), players, players))
    played[one, other] = played[other, one] = counts.sum(-1)
    won[:, one, other], won[:, other, one] = scores, 1 - scores
    elo = _ELO * _fit(played, (won * played).sum(-1))
    lower, upper = np.quantile(elo[1:], [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return [Estimate(*each) for each in np.transpose([elo[0], lower, upper]).tolist()]


def _fit(played: Floats, points: Floats) -> Floats:
    """For each row of points: the strengths, in logits, that expect them. By Newton's method."""
    strength, identity = np.zeros(points.shape), np.eye(len(played))
    for _ in range(100):
        expected = 1 / (1 + np.exp(strength[:, None, :] - strength[:, :, None]))
        slope = played * expected * (1 - expected)
        # The constant pins the mean at 0, and the last term that of any group that met no other.
        curvature = slope.sum(-1)[..., None] * identity - slope + 1 + 1e-6 * identity
        surplus = points - (played * expected).sum(-1)
        step = np.linalg.solve(curvature, surplus[..., None])[..., 0]
        longest = np.abs(step).max(-1, keepdims=True)
        strength += step / np.maximum(longest, 1)
        if longest.max() < 1e-6:
            break
    return strength
