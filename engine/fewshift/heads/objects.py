"""The object classifier: prototypes in a space that keeps what a thing is, not how it looks."""

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.method import QueryFunction
from fewshift.heads.metric import class_means
from fewshift.heads.names import NameEvidence
from fewshift.heads.nouns import NounSpace

_CENTRING = 0.5
"""The share of what all classes have in common that is taken away."""
_SUPPORT_SHRINKAGE = 0.3
_NAME_OVERLAP = 0.3
"""Names and photos say partly the same thing, so their sum alone would be overconfident."""
_SHARED_NOUNS, _SHARED_DIRECTION = 0.58, 0.33
_STEEPNESS, _EVERYDAY_STEEPNESS = 14.0, 500.0


def between_classes(vectors: Tensor, members: Tensor) -> Tensor:
    """``[episodes]``: the mean product of two supports of different classes."""
    means, ways = class_means(vectors, members), len(members)
    return (means.sum(1).square().sum(1) - means.square().sum((1, 2))) / (ways * (ways - 1))


def objectness(tops: Tensor, members: Tensor, space: NounSpace | None) -> Tensor:
    """``[episodes]``: near 1 for things that the top layer knows, and near 0 for specialist images.

    Fruits suggest different nouns, where defects of steel suggest the same. Cartons of milk and
    juice do too, but are everyday things. ``tops`` are unit pooled vectors.
    """
    if space is None:
        return torch.sigmoid(_STEEPNESS * (_SHARED_DIRECTION - between_classes(tops, members)))
    cosines = tops @ space.nouns.T
    shared = between_classes((space.logit_scale * cosines).softmax(-1).sqrt(), members)
    everyday = _EVERYDAY_STEEPNESS * (space.everyday_likeness - cosines.mean((1, 2)))
    return torch.maximum(_STEEPNESS * (_SHARED_NOUNS - shared), everyday).sigmoid()


class ObjectClassifier:
    """Scores are cosines."""

    def __init__(self, places: Tensor, members: Tensor, names: NameEvidence | None) -> None:
        means = class_means(places, members)
        self.names, self._shared = names, _CENTRING * means.mean(1, keepdim=True)
        self._whiten = _support_whitening(places, means, members)
        self._prototypes = functional.normalize(self._whiten(means - self._shared), dim=-1)

    def __call__(self, places: Tensor, tops: Tensor) -> Tensor:
        vectors = functional.normalize(self._whiten(places - self._shared), dim=-1)
        likeness = vectors @ self._prototypes.mT
        if self.names is None:
            return likeness
        return (likeness + self.names.scores(tops)) / (1 + _NAME_OVERLAP * self.names.trust)


def _support_whitening(places: Tensor, means: Tensor, members: Tensor) -> QueryFunction:
    """Shrink the directions in which supports of one class differ, more as evidence grows."""
    if members.shape[0] == members.shape[1]:
        return lambda vectors: vectors
    residuals = places - members.T @ means
    few = residuals.shape[1] < residuals.shape[2]
    scatter = residuals @ residuals.mT if few else residuals.mT @ residuals
    spread, axes = (part.to(places.device) for part in torch.linalg.eigh(scatter.cpu()))
    spread = spread.clamp_min(1e-6)[:, None]
    if few:
        axes = residuals.mT @ axes / spread.sqrt()
    lost = 1 - (_SUPPORT_SHRINKAGE / (spread + _SUPPORT_SHRINKAGE)).sqrt()
    return lambda vectors: vectors - (vectors @ axes * lost) @ axes.mT
