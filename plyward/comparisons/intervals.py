"""Means and interquartile means, with bootstrap intervals.

The plain percentile bootstrap is far too narrow for the ten seeds that people use. So the interval
is the symmetric bootstrap-t: each resample's error is measured in its own standard errors. It is
never narrower than Student's t interval, nor than the percentile one, which suits tied values.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.mdp.rows import Floats

_RESAMPLES, _FEWEST_RESAMPLES, _MOST_DRAWS = 1000, 100, 2_000_000
_LEAST_SPREAD = 0.25
"""Of the sample's standard error. A resample of equal values would otherwise have none."""


class Estimate(NamedTuple):
    """A statistic and its interval, whose ends are None for a single value."""

    value: float
    lower: float | None
    upper: float | None


def mean(values: ArrayLike, confidence: float = 0.95) -> Estimate:
    """The mean.

    >>> mean([1, 2, 6]).value
    3.0
    """
    return _bootstrap(values, confidence, _mean)


def interquartile_mean(values: ArrayLike, confidence: float = 0.95) -> Estimate:
    """The mean of the middle half. A value that straddles a quartile counts in part.

    >>> interquartile_mean([0, 1, 3, 1000]).value
    2.0
    """
    return _bootstrap(values, confidence, _interquartile_mean)


def _mean(ordered: Floats) -> tuple[Floats, Floats, int]:
    """For each row: the statistic and its standard error. Then the degrees of freedom."""
    count = ordered.shape[-1]
    return ordered.mean(-1), ordered.std(-1, ddof=1) / math.sqrt(count), count - 1


def _interquartile_mean(ordered: Floats) -> tuple[Floats, Floats, int]:
    """Its standard error is Yuen's, from the values clipped to the quartiles."""
    count = ordered.shape[-1]
    shares = np.diff(np.clip(np.arange(count + 1), count / 4, 3 * count / 4)) * 2 / count
    cut = count // 4
    kept = count - 2 * cut
    clipped = np.clip(ordered, ordered[..., cut, None], ordered[..., -1 - cut, None])
    return ordered @ shares, np.sqrt(clipped.var(-1) * count / (kept * (kept - 1))), kept - 1


@functools.lru_cache(maxsize=4)
def _draws(count: int) -> NDArray[np.int64]:
    """Sorted, so that a resample of sorted values is too. Fixed, so that a table is repeatable."""
    resamples = max(min(_RESAMPLES, _MOST_DRAWS // count), _FEWEST_RESAMPLES)
    return np.sort(np.random.default_rng(0).integers(count, size=(resamples, count), dtype="i4"))


def _bootstrap(
    values: ArrayLike,
    confidence: float,
    statistic: Callable[[Floats], tuple[Floats, Floats, int]],
) -> Estimate:
    from scipy.special import stdtrit

    ordered = np.sort(np.asarray(values, float))
    if (first := float(ordered[0])) == ordered[-1]:
        return Estimate(first, *(first, first) if len(ordered) > 1 else (None, None))
    scale = max(-first, float(ordered[-1]))  # so that no square overflows
    ordered = ordered / scale
    middle, error, freedom = statistic(ordered)
    draws = _draws(len(ordered))
    blocks = np.array_split(draws, -(-draws.size // _MOST_DRAWS))
    middles, errors = np.concatenate([statistic(ordered[each])[:2] for each in blocks], axis=1)
    least = _LEAST_SPREAD * (float(error) or float(errors.mean()) or 1.0)
    rank = math.ceil(confidence * len(middles)) - 1
    misses = np.abs(middles - middle)
    studentised = np.partition(misses / np.maximum(errors, least), rank)[rank]
    margin = max(
        max(studentised, stdtrit(freedom, (1 + confidence) / 2)) * error,
        np.partition(misses, rank)[rank],
    )
    return Estimate(*(float(scale * each) for each in (middle, middle - margin, middle + margin)))
