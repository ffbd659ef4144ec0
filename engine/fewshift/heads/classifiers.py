"""The three heads of the TFFCN paper, fitted to each episode's support vectors."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fewshift.heads.metric import class_means, squared_distances

_DISTANCE_SHARPNESS, _WHITENED_SHARPNESS = 4.5, 7.5
DISTANCE_CONFIDENCE = {"siglip": 2.1, "vit_small_patch14_dinov2": 1.5}


def fit_classifier(
    classifier: str, supports: Tensor, members: Tensor
) -> Callable[[Tensor], Tensor]:
    """From ``[episodes, supports, width]`` to a function that scores those episodes' queries."""
    if classifier == "prototype":
        prototypes = class_means(supports, members)
        return lambda queries: -squared_distances(queries, prototypes)
    labels = members.argmax(0).cpu().numpy()
    fit = _fit_logistic if classifier == "logistic" else _fit_svm
    planes = np.stack([fit(vectors, labels) for vectors in supports.detach().cpu().numpy()])
    weights = torch.from_numpy(planes).to(supports)

    def logits(queries: Tensor) -> Tensor:
        values = queries @ weights[..., :-1].mT + weights[:, None, :, -1]
        return values if classifier == "logistic" else _votes(values, len(members))

    return logits


def classifier_evidence(classifier: str, logits: Tensor, *, whitened: bool) -> Tensor:
    """Ratios of distances mean much the same on every data set, and their differences do not."""
    if classifier != "prototype":
        return logits
    return -(_WHITENED_SHARPNESS if whitened else _DISTANCE_SHARPNESS) * torch.log(-logits)


def _fit_logistic(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``[ways, width + 1]``, with the intercept last."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=1.0, max_iter=1000).fit(vectors, labels)
    planes = np.column_stack([fitted.coef_, fitted.intercept_])
    return np.concatenate([-planes, planes]) / 2 if len(planes) == 1 else planes


def _fit_svm(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``[pairs of classes, width + 1]``, positive for the first class of a pair."""
    from sklearn.svm import SVC

    fitted = SVC(C=10.0, kernel="linear").fit(vectors, labels)
    planes = np.column_stack([fitted.coef_, fitted.intercept_])
    return -planes if len(planes) == 1 else planes  # scikit-learn flips the binary case.


def _votes(margins: Tensor, ways: int) -> Tensor:
    """One-against-one votes, with ties broken by the summed margins."""
    identity = torch.eye(ways).to(margins)
    first, second = (
        identity[list(s)] for s in zip(*itertools.combinations(range(ways), 2), strict=True)
    )
    wins = (margins > 0).to(margins)
    summed = margins @ (first - second)
    return wins @ first + (1 - wins) @ second + summed / (3 * (summed.abs() + 1))
