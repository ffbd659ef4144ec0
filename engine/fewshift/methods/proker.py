"""ProKeR."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.method import QueryFunction
from fewshift.heads.settings import MethodParams
from fewshift.heads.zero_shot import ZeroShotAdapter, affinities
from fewshift.methods import register
from fewshift.params import param


@dataclass(frozen=True)
class ProKeRParams(MethodParams):
    sharpness: float = param(
        3.0,
        "Sharpness (β)",
        "How quickly the kernel fades with distance.",
        low=0.01,
        high=100,
        after_training=True,
    )
    ridge: float = param(
        0.3,
        "Ridge (λ)",
        "The larger, the less the supports' corrections allow for each other.",
        low=1e-3,
        high=10_000,
        after_training=True,
    )


@register
class ProKeR(ZeroShotAdapter):
    """Bendou, Ouasfi, Gripon and Boukhayma, "ProKeR: A Kernel Perspective on Few-Shot Adaptation
    of Large Vision-Language Models" (2025), arXiv:2501.11175.

    Kernel ridge regression learns what the names' cosines get wrong on the supports. Its
    weights solve ``(I + K / λ) γ = labels − cosines``, as the authors' code has it.
    """

    name = "proker"
    title = "ProKeR"
    summary = "Corrects the class names' scores by kernel regression, given a text tower."
    revision = 1
    shots_exponent = 0.0
    Params = ProKeRParams
    params: ProKeRParams

    def adapt(self, supports: Tensor, members: Tensor, names: Tensor) -> QueryFunction:
        sharpness = self.params.sharpness
        kernel = affinities(supports, supports, sharpness) / self.params.ridge
        kernel.diagonal(dim1=1, dim2=2).add_(1)
        weights = torch.linalg.solve(kernel, members.T - supports @ names.mT)
        return lambda queries: (
            queries @ names.mT + affinities(queries, supports, sharpness) @ weights
        )

    def evidence(self, logits: Tensor) -> Tensor:
        return 10.5 / self.params.ridge * logits
