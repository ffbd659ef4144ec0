"""Whitening by within-class variation: what differs inside a class counts for less."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.metric import pool


def within_class_covariance(vectors: Tensor, class_ids: Tensor) -> Tensor:
    _, owners, counts = class_ids.unique(return_inverse=True, return_counts=True)
    # On the CPU, because a GPU adds in an order that changes from run to run.
    sums = torch.zeros(len(counts), vectors.shape[1]).index_add_(0, owners.cpu(), vectors.cpu())
    sums = sums.to(vectors.device)
    residuals = vectors - (sums / counts[:, None])[owners]
    covariance: Tensor = residuals.T @ residuals / len(vectors)
    return covariance


def inverse_root(covariance: Tensor, shrinkage: float = 1.0) -> Tensor:
    """``(C + shrinkage × mean eigenvalue × I)^(-1/2)``, scaled so that no direction grows."""
    values, axes = torch.linalg.eigh(covariance.cpu().double())
    floor = (shrinkage * values.mean()).clamp_min(1e-12)
    root: Tensor = (axes * (floor / (values + floor)).sqrt()) @ axes.T
    return root.float().to(covariance.device)


class Whitening(nn.Module):
    """One linear map at every position, between two rescalings of the whole photo.

    The pooled output equals the whitened pooled input, with a mean square of 1 per channel.
    """

    centre: Tensor
    matrix: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("matrix", torch.eye(channels))

    def fit(self, pooled: Tensor, class_ids: Tensor) -> None:
        unit = functional.normalize(pooled)
        self.centre = unit.mean(0)
        self.matrix = inverse_root(within_class_covariance(unit, class_ids)).contiguous()

    def forward(self, maps: Tensor) -> Tensor:
        whitened = ((maps / _pooled_length(maps) - self.centre) @ self.matrix).float()
        return whitened * (math.sqrt(len(self.centre)) / _pooled_length(whitened))


def _pooled_length(maps: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(pool(maps), dim=-1)
    return length.clamp_min(1e-12)[:, None, None, None]
