"""How much a score would change with other photos of the same classes.

This is the infinitesimal jackknife of a resampled statistic, less its Monte Carlo bias: Wager,
Hastie and Efron, "Confidence Intervals for Random Forests" (2014).
"""

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Ids
from fewshift.episodes.sampler import Episodes

Floats = NDArray[np.float64]


def photo_variance(shares: Floats, kinds: Ids, episodes: Episodes) -> float:
    """The variance of ``shares.sum()``, where each query has a share of the score, and a kind.

    A query answers for its own share. A support answers for its whole episode, since it draws
    the queries of other classes too.
    """
    class_ids = episodes.plan.dataset.class_ids
    queries, supports = episodes.queries.ravel(), episodes.supports.ravel()
    surprises = _centred(shares.ravel(), class_ids[queries] * (kinds.max() + 1) + kinds.ravel())
    of_episodes = surprises.reshape(len(episodes), -1).sum(1).repeat(episodes.supports[0].size)
    used = np.union1d(queries, supports)
    sizes = np.bincount(class_ids[used])[class_ids[used]]
    spare = (sizes - episodes.supports.shape[2]) / (sizes - 1)

    def by_photo(rows: Ids, values: Floats) -> Floats:
        return np.bincount(rows, values, len(class_ids))[used].astype(np.float64)

    of_supports = _centred(of_episodes, class_ids[supports])
    totals = by_photo(queries, surprises) + by_photo(supports, of_supports)
    # The square of a single use is the episodes' own variance, which `ci95` has already.
    noise = by_photo(queries, surprises**2) + by_photo(supports, of_supports**2) * spare
    # A support displaces other photos of its class, which hides some of its effect.
    return max(0.0, float(((totals**2 * sizes / (sizes - 1) - noise) / spare**2).sum()))


def _centred(values: Floats, groups: Ids) -> Floats:
    means = np.bincount(groups, values) / np.bincount(groups).clip(min=1)
    centred: Floats = values - means[groups]
    return centred
