"""Pooling, prototypes and distances."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_FIRST_TEMPERATURE = 12.0


def pool(maps: Tensor) -> Tensor:
    """Global average pooling of ``[..., side, side, channels]``."""
    return maps.mean((-3, -2))


def class_means(supports: Tensor, members: Tensor) -> Tensor:
    """``[episodes, supports, ...]`` to ``[episodes, ways, ...]``."""
    if members.shape[0] == members.shape[1]:
        return supports  # One each, and supports are listed class by class.
    means = (members / members.sum(1, keepdim=True)) @ supports.flatten(2)
    return means.view(*means.shape[:2], *supports.shape[2:])


def squared_distances(queries: Tensor, prototypes: Tensor) -> Tensor:
    """``[..., queries, width]`` and ``[..., ways, width]`` to ``[..., queries, ways]``."""
    with torch.autocast(queries.device.type, enabled=False):  # The subtraction needs fp32.
        queries, prototypes = queries.float(), prototypes.float()
        lengths = (
            torch.linalg.vector_norm(queries, dim=-1).square()[..., :, None]
            + torch.linalg.vector_norm(prototypes, dim=-1).square()[..., None, :]
        )
        return torch.clamp_min(lengths - 2 * (queries @ prototypes.mT), 1e-12)


class Metric(nn.Module):
    """Logits from distances: the paper's Euclidean ones, or cosines times a learned scale."""

    def __init__(self, *, cosine: bool, squared: bool, scale: float = 1.0) -> None:
        super().__init__()
        self.squared, self.scale = squared, scale
        first = torch.tensor(math.log(_FIRST_TEMPERATURE))
        self.log_temperature = nn.Parameter(first) if cosine else None

    def forward(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        if self.log_temperature is not None:
            unit = functional.normalize
            return self.log_temperature.exp() * (
                unit(queries, dim=-1) @ unit(prototypes, dim=-1).mT
            )
        distances = squared_distances(queries, prototypes)
        return -self.scale * (distances if self.squared else distances.sqrt())
