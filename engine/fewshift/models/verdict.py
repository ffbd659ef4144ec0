"""From logits to an honest answer: calibrated probabilities, and "unknown".

The window, `predict` and the exported model all go through `Judge`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone
from fewshift.heads.method import Method
from fewshift.heads.metric import class_means
from fewshift.heads.nouns import NounSpace

DEFAULT_STRICTNESS = 0.5

_SHARE_OF_BETWEEN = 0.85
"""With no threshold on record, unknown is less like a class than classes are like each other."""
_SOFTNESS = 0.04
"""Confidence fades over this share of the distance from the threshold to a perfect match."""


@dataclass(frozen=True)
class Verdicts:
    probabilities: Tensor
    """``[queries, ways]``: which class, if it is one of them."""
    familiarity: Tensor
    """``[queries]``: likeness to the nearest class, less the default threshold."""
    confidence: Tensor
    """``[queries]``: the chance that the best class is right, and that it is any of them."""
    unknown: Tensor


class Judge:
    """Holds what the supports decide, so that each query is judged on its own."""

    def __init__(
        self,
        method: Method,
        backbone: Backbone,
        supports: Tensor,
        pooled: Tensor,
        members: Tensor,
        strictness: float = DEFAULT_STRICTNESS,
    ) -> None:
        """``supports`` are the method's codes, and ``pooled`` the backbone's own vectors."""
        if not 0 <= strictness <= 1:
            raise FewshiftError(f"strictness must be from 0 to 1, not {strictness}.")
        self._method, self._shots = method, members.shape[1] / members.shape[0]
        self._space = (
            NounSpace(backbone.record).to(pooled.device)
            if backbone.has_text_tower
            else nn.Identity()
        )
        self._bonus = method.familiarity_bonus(supports, members)
        self._members, self._places = members, self._place(pooled)
        means = class_means(self._places[None], members)[0]
        self._prototypes = functional.normalize(means)
        threshold = backbone.unknown_threshold
        if threshold is None:
            between = (means @ means.T)[~torch.eye(len(means), dtype=torch.bool)].mean()
            threshold = min(0.5, _SHARE_OF_BETWEEN * float(between))
        self._threshold = threshold
        reach = 1 - threshold if strictness > DEFAULT_STRICTNESS else threshold
        self._cut = (strictness / DEFAULT_STRICTNESS - 1) * reach if strictness else -torch.inf

    def __call__(self, logits: Tensor, codes: Tensor, pooled: Tensor) -> Verdicts:
        places = self._place(pooled)
        # The nearest support counts too, so that a class of unlike photos knows all of them.
        nearest = ((places @ self._places.T)[:, None] + 2 * (self._members - 1)).amax(-1)
        likeness = torch.maximum(places @ self._prototypes.T, nearest)
        familiarity = (likeness + self._bonus(codes)).amax(1) - self._threshold
        probabilities = self._method.calibrated(logits, self._shots).softmax(1)
        known = torch.sigmoid(familiarity / (_SOFTNESS * (1 - self._threshold)))
        confidence = probabilities.amax(1) * known
        return Verdicts(probabilities, familiarity, confidence, familiarity < self._cut)

    def _place(self, pooled: Tensor) -> Tensor:
        places: Tensor = self._space(functional.normalize(pooled))
        return places
