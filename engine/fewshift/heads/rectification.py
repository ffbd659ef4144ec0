"""BD-CSPN's prototypes, which LaplacianShot starts from too."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.metric import class_means
from fewshift.heads.settings import MethodParams
from fewshift.params import param


@dataclass(frozen=True)
class RectifiedParams(MethodParams):
    sharpness: float = param(
        10.0,
        "Sharpness (ε)",
        "How much more a photo counts in a prototype for being near it.",
        high=40,
        advanced=True,
        after_training=True,
    )
    pseudo_labels: int = param(
        8,
        "Pseudo-labels (Z)",
        "How many of the queries that are nearest to a class join its supports. 0 takes all.",
        zero="All",
        advanced=True,
        after_training=True,
    )
    score_shifted: bool = param(
        True,
        "Score shifted queries",
        "Classify the queries as moved to the supports' mean. Off, they move only to rectify.",
        advanced=True,
        after_training=True,
    )


def rectify(
    supports: Tensor, members: Tensor, queries: Tensor, params: RectifiedParams
) -> tuple[Tensor, Tensor, Tensor]:
    """From unit vectors: the prototypes, their ``[episodes, ways, queries]`` products with the
    queries to score, and those queries' lengths. The shifted queries are never built.
    """
    means = class_means(supports, members)
    shift = supports.mean(1, keepdim=True) - queries.mean(1, keepdim=True)
    axes = torch.cat([functional.normalize(means, dim=-1), shift], 1)
    shifted = axes @ queries.mT + axes @ shift.mT
    lengths = (1 + 2 * shifted[:, -1:] - shift @ shift.mT).clamp_min(1e-12).sqrt()
    cosines = (shifted[:, :-1] / lengths).clamp(-1, 1)
    weights = (params.sharpness * cosines).exp() * (cosines == cosines.amax(1, keepdim=True))
    if 0 < params.pseudo_labels < queries.shape[1]:
        weights *= weights >= weights.topk(params.pseudo_labels).values[..., -1:]
    own = (params.sharpness * (axes[:, :-1] @ supports.mT)).exp() * members
    joined = weights.sum(2, keepdim=True)
    sums = own @ supports + weights @ queries + joined * shift
    prototypes = sums / (own.sum(2, keepdim=True) + joined)
    products = prototypes @ queries.mT
    if params.score_shifted:
        return prototypes, products + prototypes @ shift.mT, lengths
    return prototypes, products, torch.ones_like(lengths)
