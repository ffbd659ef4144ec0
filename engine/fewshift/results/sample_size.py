"""How much evidence a group of queries holds, when the same photos keep coming back.

Two thousand episodes over 24 photos do not make thousands of observations. Queries that share a
photo, or a support, tend to fail together, and the effective sample size allows for that.
"""

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.results.evaluation import Z_95, Floats

_LEAST_CORRELATION = 0.05
"""So that a photo's repeats never count as independent, even if the data cannot tell."""


def effective_sizes(groups: Ids, surprise: Floats, photos: Ids, supports: Ids) -> Floats:
    """For each group, the number of independent queries with the same variance of the mean."""
    shares = [_correlation(surprise, ids) for ids in (photos, supports)]
    shares = [share / max(1.0, sum(shares)) for share in shares]
    pairs = np.unique(photos * (supports.max() + 1) + supports, return_inverse=True)[1]
    variance = (1 - sum(shares)) * _concentration(groups, pairs)
    for share, ids in zip(shares, (photos, supports), strict=True):
        variance += share * _concentration(groups, ids)
    return 1 / variance


def wilson_interval(rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    pull = Z_95**2 / sizes
    centre = (rates + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
    return (centre - reach).clip(0, 1), (centre + reach).clip(0, 1)


def percent_interval(right: int, count: int) -> tuple[float, float]:
    low, high = wilson_interval(np.array(right / max(1, count)), np.array(max(1e-9, count)))
    return 100 * float(low), 100 * float(high)


def _correlation(surprise: Floats, ids: Ids) -> float:
    """Between the outcomes of two different queries that share an id."""
    counts = np.bincount(ids)
    pairs, squares = (counts * (counts - 1)).sum(), (surprise**2).sum()
    if pairs == 0 or squares == 0:
        return 0.5
    covariance = ((np.bincount(ids, surprise) ** 2).sum() - squares) / pairs
    return float(np.clip(covariance * len(ids) / squares, _LEAST_CORRELATION, 1))


def _concentration(groups: Ids, ids: Ids) -> Floats:
    """The chance that two queries drawn from a group share an id: 1 / photos, if evenly used."""
    width = ids.max() + 1
    keys, counts = np.unique(groups * width + ids, return_counts=True)
    chance: Floats = np.bincount(keys // width, counts**2.0) / np.bincount(groups) ** 2.0
    return chance
