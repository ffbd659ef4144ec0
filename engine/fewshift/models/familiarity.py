"""How like the supports a photo is, and how unlike them it must be to count as unknown.

Both rules take their threshold from the supports. See docs/auto.md.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import View
from fewshift.heads.kernel import MOST_ANCHORS, Anchors, class_scales, thinned
from fewshift.heads.metric import class_means
from fewshift.heads.nouns import NounSpace
from fewshift.heads.objects import between_classes

_DECAY, _NOISE = 1.5, 0.1
_DEVIATIONS = 1.8
"""About one known photo in 25 lies this far below the held-out supports."""
_CUT_AT_ONE_SHOT = 0.1
_WEIGHT_OF_THAT_CUT = 1.0
_REACH, _REACH_AT_ONE_SHOT = 0.27, 0.11
_SHARED_BY_ANY, _LENIENCE = 0.3, 0.7


class Resemblance:
    """A Gaussian process that is near 1 beside a class's photos, and fades to 0 away from them."""

    def __init__(
        self, vectors: Tensor, members: Tensor, views: Sequence[View], weights: Tensor
    ) -> None:
        self.chosen = thinned(members, MOST_ANCHORS)
        vectors, self._members = vectors[None, self.chosen], members[:, self.chosen]
        self._anchors = Anchors(vectors, views, weights)
        self._kernel = self._likeness(vectors[0])
        self._weights = self._solved(torch.ones_like(self.chosen, dtype=torch.bool))

    def __call__(self, vectors: Tensor) -> Tensor:
        """``[queries, classes]``"""
        return self._likeness(vectors) @ self._weights

    def threshold(self, folds: Sequence[Tensor]) -> float:
        """From the supports that each of ``folds`` leaves out."""
        logs = [self._kernel.new_zeros(0)]
        for is_kept in (fold[self.chosen] for fold in folds):
            scores = self._kernel[~is_kept][:, is_kept] @ self._solved(is_kept)
            logs.append(scores.amax(1).clamp_min(0.01).log())
        held, cut = torch.cat(logs), math.log(_CUT_AT_ONE_SHOT)
        if (spare := len(held) - 1) > 0:
            low = float(held.mean() - _DEVIATIONS * (1 + 1 / spare) * held.std())
            cut = (spare * low + _WEIGHT_OF_THAT_CUT * cut) / (spare + _WEIGHT_OF_THAT_CUT)
        return max(math.exp(cut), _CUT_AT_ONE_SHOT / 2)

    def _likeness(self, vectors: Tensor) -> Tensor:
        return torch.exp(-_DECAY * self._anchors(vectors[None])[0])

    def _solved(self, is_kept: Tensor) -> Tensor:
        members, kernel = self._members[:, is_kept], self._kernel[is_kept][:, is_kept]
        scales = class_scales(members.sum(1).clamp_min(1)).sqrt().clamp_min(1)
        eye = torch.eye(len(kernel), device=kernel.device)
        weights: Tensor = torch.linalg.inv(kernel + _NOISE * eye) @ (members.T * scales)
        return weights


class ObjectLikeness:
    """The cosine to the nearest class or support, which a change of attribute lowers only a bit."""

    def __init__(self, tops: Tensor, members: Tensor, space: NounSpace | None) -> None:
        self._space, self._members = space or nn.Identity(), members
        self._places: Tensor = self._space(tops)
        self._prototypes = functional.normalize(class_means(self._places[None], members)[0])
        self._labels = members.argmax(0)

    def __call__(self, tops: Tensor, bonus: Tensor) -> Tensor:
        """``bonus`` is by query and class, or the same for every query."""
        places = self._space(tops)
        to_class: Tensor = (places @ self._prototypes.T + bonus).amax(1)
        # The nearest support counts too, so that a class of unlike photos knows all of them.
        return torch.maximum(to_class, (places @ self._places.T + bonus[:, self._labels]).amax(1))

    def threshold(self, folds: Sequence[Tensor]) -> float:
        """Near the likeness between classes: supports need not show how far a class reaches."""
        between = float(between_classes(self._places[None], self._members))
        reach, span, ceiling = _REACH_AT_ONE_SHOT, 1 - between, 1.0
        if folds:
            nearest = torch.cat([(self._places[~k] @ self._places[k].T).amax(1) for k in folds])
            reach, span = _REACH, max(float(nearest.mean()) - between, span / 2)
            ceiling = float(nearest.cpu().quantile(0.02))
        # Where even different classes look alike, so may a photo of the same class in a new look.
        reach -= _LENIENCE * max(0, between - _SHARED_BY_ANY)
        return min(between + reach * span, ceiling, 0.99)
