"""Gaussian discriminant analysis beside a zero-shot classifier."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.method import QueryFunction
from fewshift.heads.metric import class_means
from fewshift.heads.settings import MethodParams
from fewshift.heads.zero_shot import ZeroShotAdapter
from fewshift.methods import register
from fewshift.params import param

_SHOTS_AT_FULL_WEIGHT = 16
_ASSUMED_VARIANCE = 0.03
"""Where no class has two different supports. It weighs SigLIP 2's supports and names alike."""


@dataclass(frozen=True)
class GDAParams(MethodParams):
    support_weight: float = param(
        0.0,
        "Support weight (α)",
        "How much the supports count beside the class names. 0 means (shots / 16)².",
        high=10_000,
        after_training=True,
    )


@register
class GDA(ZeroShotAdapter):
    """Wang, Liang, Sheng, He, Wang and Tan, "A Hard-to-Beat Baseline for Training-free CLIP-based
    Adaptation" (2024), arXiv:2402.04087.

    The classes are Gaussians with one covariance, shrunk towards its trace. Their log-likelihoods
    are linear in the query, and are added to the names' logits.
    """

    name = "gda"
    title = "GDA"
    summary = "Fits a Gaussian to each class, and adds the class names' scores, given a text tower."
    revision = 1
    shots_exponent = 0.7
    Params = GDAParams
    params: GDAParams

    def adapt(self, supports: Tensor, members: Tensor, names: Tensor) -> QueryFunction:
        (ways, count), width = members.shape, supports.shape[2]
        means = class_means(supports, members)
        residuals = supports - members.T @ means
        variance = residuals.square().sum((1, 2), keepdim=True) / (count - 1)
        variance = variance.where(variance > 1e-8, _ASSUMED_VARIANCE)
        directions = _shrunk(means, residuals / variance.sqrt())
        alpha = self.params.support_weight or (count / ways / _SHOTS_AT_FULL_WEIGHT) ** 2
        gain = alpha * width / variance
        # Dividing by the total keeps the order, and one scale of confidence for every α.
        total = gain + self.logit_scale
        weights = (gain * directions + self.logit_scale * names) / total
        biases = -gain / total * (directions * means).sum(2)[:, None] / 2
        return lambda queries: queries @ weights.mT + biases

    def evidence(self, logits: Tensor) -> Tensor:
        return (55 if self.reads_names else 22) * logits


def _shrunk(means: Tensor, residuals: Tensor) -> Tensor:
    """``means (RᵀR + I)⁻¹``, through whichever of RᵀR and RRᵀ is smaller."""
    is_wide = residuals.shape[1] < residuals.shape[2]
    matrix = residuals @ residuals.mT if is_wide else residuals.mT @ residuals
    matrix.diagonal(dim1=1, dim2=2).add_(1)
    solved: Tensor = torch.linalg.solve(matrix, residuals @ means.mT if is_wide else means.mT).mT
    return means - solved @ residuals if is_wide else solved
