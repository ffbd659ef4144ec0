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
    dataset, shots = episodes.plan.dataset, episodes.supports.shape[2]
    queries, supports = episodes.queries.ravel(), episodes.supports.ravel()
    classes = pools = dataset.class_ids
    if episodes.plan.protocol == "shift":  # Supports are drawn from one attribute of a class.
        pools = classes * (len(dataset.attributes) + 1) + dataset.attribute_ids + 1
    of_queries = _centred(shares, classes[queries] * (kinds.max() + 1) + kinds)
    of_episodes = of_queries.reshape(len(episodes), -1).sum(1).repeat(episodes.supports[0].size)
    of_supports = _centred(of_episodes, pools[supports])
    used = np.union1d(queries, supports)

    def by_photo(rows: Ids, values: Floats, groups: Ids, *, shared: bool) -> tuple[Floats, Floats]:
        """Each photo's effect, and how much of its square is only the episodes' own variance."""
        sizes = np.bincount(groups[used])[groups[used]].clip(min=shots + 1)
        sums, squares = (np.bincount(rows, v, len(dataset))[used] for v in (values, values**2))
        # A support displaces others of its group, which hides some of every photo's effect.
        spare = (sizes - shots) / (sizes - 1)
        return sums * np.sqrt(sizes / (sizes - 1)) / spare, squares / spare ** (1 if shared else 2)

    as_query, query_noise = by_photo(queries, of_queries, classes, shared=False)
    as_support, support_noise = by_photo(supports, of_supports, pools, shared=True)
    return max(0.0, float(((as_query + as_support) ** 2 - query_noise - support_noise).sum()))


def _centred(values: Floats, groups: Ids) -> Floats:
    means = np.bincount(groups, values) / np.bincount(groups).clip(min=1)
    centred: Floats = values - means[groups]
    return centred
