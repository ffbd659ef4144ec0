"""The three heads of the TFFCN paper, fitted to each episode's support vectors."""

from collections.abc import Callable

import torch
from torch import Tensor

from fewshift.heads.logistic import fit_logistic
from fewshift.heads.metric import class_means, squared_distances
from fewshift.heads.svm import class_pairs, fit_svm

_DISTANCE_SHARPNESS, _WHITENED_SHARPNESS = 4.5, 7.5


def fit_classifier(
    classifier: str, supports: Tensor, members: Tensor
) -> Callable[[Tensor], Tensor]:
    """From ``[episodes, supports, width]`` to a function that scores those episodes' queries."""
    if classifier == "prototype":
        prototypes = class_means(supports, members)
        return lambda queries: -squared_distances(queries, prototypes)
    fit, strength = (fit_logistic, 1.0) if classifier == "logistic" else (fit_svm, 10.0)
    weights, intercepts = fit(supports.detach(), members, strength)

    def logits(queries: Tensor) -> Tensor:
        values = torch.baddbmm(intercepts[:, None], queries, weights.mT)
        return values if classifier == "logistic" else _votes(values, len(members))

    return logits


def classifier_evidence(classifier: str, logits: Tensor, *, whitened: bool) -> Tensor:
    """Ratios of distances mean much the same on every data set, and their differences do not."""
    if classifier != "prototype":
        return logits
    return -(_WHITENED_SHARPNESS if whitened else _DISTANCE_SHARPNESS) * torch.log(-logits)


def _votes(margins: Tensor, ways: int) -> Tensor:
    """One-against-one votes, with ties broken by the summed margins."""
    pairs = torch.eye(ways).to(margins)[torch.from_numpy(class_pairs(ways))]
    first, second = pairs[:, 0], pairs[:, 1]
    wins = (margins > 0).to(margins)
    summed = margins @ (first - second)
    return wins @ first + (1 - wins) @ second + summed / (3 * (summed.abs() + 1))
