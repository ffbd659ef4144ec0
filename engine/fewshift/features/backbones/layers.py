"""Summaries of a transformer's middle blocks, which hold what its top layer has no word for."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.features.backbones.record import Pooling

_CENTRE_RADIUS = 0.35
"""The deviation of the centre's Gaussian weights, where a photo runs from -1 to 1."""


def summarised(tokens: Tensor, pooling: Pooling) -> tuple[Tensor, Tensor]:
    """From ``[n, positions, width]`` to what each position adds, and the ``[n, width]`` summary."""
    tokens = functional.layer_norm(tokens.float(), tokens.shape[-1:])
    if pooling is Pooling.CENTRE:
        line = torch.linspace(-1, 1, math.isqrt(tokens.shape[1]), device=tokens.device).square()
        weights = (-(line[:, None] + line) / (2 * _CENTRE_RADIUS**2)).view(-1).softmax(0)
        centre = weights @ tokens
        return (tokens - centre[:, None]) * (len(weights) * weights[:, None]), centre
    mean = tokens.mean(1)
    if pooling is Pooling.MEAN:
        return tokens, mean
    squares = (tokens - mean[:, None]).square()
    spread = squares.mean(1).clamp_min(1e-12).sqrt()
    return squares / (2 * spread[:, None]), spread


class SideBySide(nn.Module):
    """Networks that see the same pixels, with their maps joined along the channels."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([network(pixels) for network in self.networks], -1)
