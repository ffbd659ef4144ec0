"""LaplacianShot."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.centring import CentredParams, Transductive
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
        20, "Iterations", "Updates of the soft labels.", high=10_000, advanced=True, after_training=True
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
    Params = LaplacianShotParams
    params: LaplacianShotParams

    def infer(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        params = self.params
        prototypes, products, lengths = rectify(supports, members, queries, params)
        closeness = 2 * products - prototypes.square().sum(2, keepdim=True) - lengths.square()
        nearest = _nearest(queries, min(params.neighbours, queries.shape[1] - 1))
        index = nearest.mT.flatten(1)[:, None].expand(-1, len(members), -1)
        logits = closeness
        for _ in range(params.iterations):
            check_cancelled()
            votes = logits.softmax(1).gather(2, index).unflatten(2, (-1, queries.shape[1]))
            logits = closeness.add(votes.sum(2), alpha=params.smoothing)
        return logits


def _nearest(queries: Tensor, count: int) -> Tensor:
    """``[episodes, queries, count]`` positions of other queries."""
    parts = []
    for start in range(0, queries.shape[1], _QUERIES_AT_ONCE):
        check_cancelled()
        cosines = queries[:, start : start + _QUERIES_AT_ONCE] @ queries.mT
        cosines.diagonal(start, 1, 2).fill_(-2)
        parts.append(cosines.topk(count).indices)
    return torch.cat(parts, 1)
