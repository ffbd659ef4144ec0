"""Kernel ridge regression over several views of a photo, each a unit vector.

Distances are in units of the mean distance between supports, so no backbone needs a scale.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.inputs import View

MOST_ANCHORS = 3000
"""Solving is cubic in the number of supports, so beyond this the largest classes are thinned."""
_BALANCE = 0.55


def split_views(vectors: Tensor, views: Sequence[View]) -> tuple[Tensor, ...]:
    return vectors.split([view.width for view in views], -1) if len(views) > 1 else (vectors,)


def unit_views(vectors: Tensor, views: Sequence[View]) -> Tensor:
    parts = split_views(vectors, views)
    return torch.cat([functional.normalize(part, dim=-1) for part in parts], -1)


def view_distances(supports: Tensor, views: Sequence[View]) -> tuple[Tensor, Tensor]:
    """``[episodes, views, n, n]`` distances, and the ``[episodes, views]`` unit of each."""
    apart = torch.stack([1 - part @ part.mT for part in split_views(supports, views)], 1)
    count = supports.shape[1]
    units = (apart.sum((2, 3)) / (count * (count - 1))).clamp_min(1e-4)
    return apart / units[..., None, None], units


class Anchors:
    """Gives the distances from any photos to these, with each view at its weight."""

    def __init__(self, vectors: Tensor, views: Sequence[View], weights: Tensor) -> None:
        """``vectors`` is ``[episodes, n, width]``, and ``weights`` is ``[episodes, views]``."""
        parts = zip(split_views(vectors, views), weights.unbind(1), strict=True)
        self._weighted = torch.cat([part * weight[:, None, None] for part, weight in parts], -1)
        self._farthest = weights.sum(1)[:, None, None]

    def __call__(self, vectors: Tensor) -> Tensor:
        return self._farthest - vectors @ self._weighted.mT


class Ridge:
    """Regression with an intercept, on a Gaussian kernel that is centred on the supports."""

    def __init__(self, distances: Tensor, supports: int, decay: float, noise: Tensor | float):
        """``distances`` is ``[..., n, n]``, between the supports and then any other anchors."""
        self._decay, self._supports = decay, supports
        self._centre = torch.exp(-decay * distances[..., :supports, :]).mean(-2, keepdim=True)
        self._mean = self._centre[..., :supports].mean(-1, keepdim=True)
        eye = torch.eye(distances.shape[-1], device=distances.device)
        self.inverse: Tensor = torch.linalg.inv(self.kernel(distances) + noise * eye)

    def kernel(self, distances: Tensor) -> Tensor:
        kernel = torch.exp(-self._decay * distances)
        own = kernel[..., : self._supports].mean(-1, keepdim=True)
        return (kernel - self._centre - own + self._mean) / (1 - self._mean).clamp_min(0.01) + 1

    def left_out_errors(self, targets: Tensor) -> Tensor:
        """How far each anchor's target is from what the other anchors predict for it."""
        return self.inverse @ targets / self.inverse.diagonal(dim1=-2, dim2=-1)[..., None]


def class_scales(counts: Tensor) -> Tensor:
    """What to multiply each class's targets by, so that large classes do not drown small ones."""
    logs = counts.log()
    return torch.exp(-_BALANCE * (logs - logs.mean()))


def thinned(members: Tensor, most: int) -> Tensor:
    """The positions of about ``most`` supports, taken from each class in turn."""
    ranks = (members.cumsum(1) * members).sum(0)
    if len(ranks) <= most:
        return torch.arange(len(ranks), device=ranks.device)
    return torch.nonzero(ranks <= ranks.sort().values[most - 1])[:, 0]
