"""Prototypes that are part photo and part class name."""

import torch
from torch import Tensor, nn

from fewshift.heads.method import Landmarks, Method
from fewshift.heads.metric import Metric, class_means
from fewshift.heads.settings import MixingParams


def mixture(seen: Tensor, named: Tensor, share: Tensor) -> Tensor:
    """A code that keeps its parts apart. The mean of such codes is the code of their mean."""
    return torch.cat([share * seen, (1 - share) * named, share], -1)


def mixed(codes: Tensor, shots: Tensor | float = 1) -> Tensor:
    """The vector of a `mixture`. Its photo counts ``shots`` times, and its name once."""
    seen, named = codes[..., :-1].chunk(2, -1)
    return (shots * seen + named) / (1 + (shots - 1) * codes[..., -1:])


class MixingMethod(Method):
    """A method whose support codes are each a `mixture`."""

    revision = 1
    params: MixingParams
    metric: Metric
    h: nn.Module

    def photo_share(self, named: Tensor) -> Tensor:
        """``[n, 1]``, for the class names' vectors."""
        share: Tensor = (
            named.new_full((len(named), 1), 0.5) if self.params.even_mix else self.h(named)
        )
        return share

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        logits: Tensor = self.metric(queries, self._prototypes(supports, members))
        return logits

    def landmarks(self, supports: Tensor, members: Tensor) -> Landmarks:
        prototypes = self._prototypes(supports[None], members)[0]
        return Landmarks(self.points(mixed(supports)), self.points(prototypes))

    def _prototypes(self, supports: Tensor, members: Tensor) -> Tensor:
        shots = members.sum(1, keepdim=True) if self.params.fade_names else 1
        return mixed(class_means(supports, members), shots)
