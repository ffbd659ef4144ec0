"""LaplacianShot."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.centring import CentredParams, Transductive
from fewshift.heads.points import Points
from fewshift.heads.rectification import RectifiedParams, rectify
from fewshift.jobs import check_cancelled
from fewshift.methods import register
from fewshift.params import param

_QUERIES_AT_ONCE = 1024


@dataclass(frozen=True)
class LaplacianShotParams(RectifiedParams, CentredParams):
    sharpness: float = 1.0
    pseudo_labels: int = 0
    neighbours: int = param(
        2,
        "Neighbours",
        "How many other queries each query is joined to.",
        low=1,
        high=100,
        after_training=True,
    )
    smoothing: float = param(
        0.7,
        "Smoothing (λ)",
        "How much a query's neighbours count, beside its distance from a prototype.",
        high=100,
        after_training=True,
    )
    iterations: int = param(
        20,
        "Iterations",
        "Updates of the soft labels.",
        high=10_000,
        advanced=True,
        after_training=True,
    )


@register
class LaplacianShot(Transductive):
    """Ziko, Dolz, Granger and Ben Ayed, "Laplacian Regularized Few-Shot Learning" (2020),
    arXiv:2006.15486.

    A query's logit is minus its squared distance from a rectified prototype, plus the soft labels
    of its nearest queries. Repeating that update minimises a bound on the paper's objective.
    """

    name = "laplacianshot"
    title = "LaplacianShot"
    summary = "Gives similar queries the same class. Reads all queries together."
    revision = 1
    takes_products = True
    sureness = 6.0
    shots_exponent = 0.35
    Params = LaplacianShotParams
    params: LaplacianShotParams

    def infer(self, points: Points, members: Tensor) -> Tensor:
        params = self.params
        products, squares, query_squares = rectify(points, members, params)
        logits = closeness = 2 * products - squares - query_squares
        nearest = _nearest(points, members.shape[1], params.neighbours)
        index = nearest.flatten(1)[:, None].expand(-1, len(members), -1)
        for _ in range(params.iterations):
            check_cancelled()
            votes = logits.softmax(1).gather(2, index).unflatten(2, nearest.shape[1:])
            logits = closeness.add(votes.sum(2), alpha=params.smoothing)
        return logits


def _nearest(points: Points, known: int, count: int) -> Tensor:
    """``[episodes, count, queries]`` positions among the queries, which follow ``known`` points."""
    parts = []
    for start in range(known, points.count, _QUERIES_AT_ONCE):
        check_cancelled()
        cosines = points.between(slice(start, start + _QUERIES_AT_ONCE), slice(known, None))
        cosines.diagonal(start - known, 1, 2).fill_(-2)
        ranks = []
        for _ in range(min(count, cosines.shape[2] - 1)):  # For a few, faster than `topk`.
            ranks.append(cosines.max(2).indices)
            cosines.scatter_(2, ranks[-1][..., None], -2)
        parts.append(torch.stack(ranks, 1))
    return torch.cat(parts, 2)
