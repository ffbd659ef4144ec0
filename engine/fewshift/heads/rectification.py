"""BD-CSPN's prototypes, which LaplacianShot starts from too."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.points import Points, mean_weights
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
    points: Points, members: Tensor, params: RectifiedParams
) -> tuple[Tensor, Tensor, Tensor]:
    """The prototypes' ``[episodes, ways, queries]`` products with the queries to score, and the
    squared lengths of both. The shifted queries are never built.
    """
    known, asked = members.shape[1], points.count - members.shape[1]
    shift = members.new_full((1, points.count), -1 / asked)
    shift[:, :known] = 1 / known
    products, squares = points.products(torch.cat([mean_weights(members, points.count), shift]))
    query_squares = (1 + 2 * products[:, -1:, known:] + squares[:, -1:]).clamp_min(1e-12)
    products = products[:, :-1] / squares[:, :-1].sqrt()
    cosines = ((products[..., known:] + products @ shift.T) / query_squares.sqrt()).clamp(-1, 1)
    joining = (params.sharpness * cosines).exp().where(cosines == cosines.amax(1, keepdim=True), 0)
    if 0 < params.pseudo_labels < asked:
        joining = joining.where(joining >= joining.topk(params.pseudo_labels).values[..., -1:], 0)
    own = (params.sharpness * products[..., :known].clamp(-1, 1)).exp() * members
    weights = torch.cat([own, joining], 2) + joining.sum(2, keepdim=True) * shift
    products, squares = points.products(weights / weights.sum(2, keepdim=True))
    if params.score_shifted:
        return products[..., known:] + products @ shift.T, squares, query_squares
    return products[..., known:], squares, torch.ones_like(query_squares)
