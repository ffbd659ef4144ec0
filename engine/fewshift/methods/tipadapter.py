"""Tip-Adapter."""

from dataclasses import dataclass

from torch import Tensor

from fewshift.heads.method import QueryFunction
from fewshift.heads.settings import MethodParams
from fewshift.heads.zero_shot import ZeroShotAdapter, affinities
from fewshift.methods import register
from fewshift.params import param


@dataclass(frozen=True)
class TipAdapterParams(MethodParams):
    support_weight: float = param(
        1.0,
        "Support weight (α)",
        "How much the supports count beside the class names.",
        low=1e-3,
        high=10_000,
        after_training=True,
    )
    sharpness: float = param(
        5.5,
        "Sharpness (β)",
        "How quickly a support's vote fades with distance.",
        low=0.01,
        high=100,
        after_training=True,
    )


@register
class TipAdapter(ZeroShotAdapter):
    """Zhang, Zhang, Fang, Gao, Li, Dai, Qiao and Li, "Tip-Adapter: Training-free Adaption of CLIP
    for Few-shot Classification" (2022), arXiv:2207.09519.

    Each support adds a vote for its class to the names' logits, the larger the nearer it is.
    """

    name = "tipadapter"
    title = "Tip-Adapter"
    summary = "Adds the supports' votes to the class names' scores, given a text tower."
    revision = 1
    shots_exponent = 0.0
    Params = TipAdapterParams
    params: TipAdapterParams

    def adapt(self, supports: Tensor, members: Tensor, names: Tensor) -> QueryFunction:
        params, zero_shot = self.params, self.logit_scale * names.mT
        # The paper's classes are of one size. Here a large one must not outvote a small one.
        counts = members.sum(1)
        votes = members.T * (params.support_weight * counts.mean() / counts)
        return lambda queries: (
            queries @ zero_shot + affinities(queries, supports, params.sharpness) @ votes
        )

    def calibrated(self, logits: Tensor, shots: float) -> Tensor:
        """Alone, the votes are summed over the shots, and are far smaller than a name's logit."""
        scale = 0.6 if self.reads_names else 12 / shots**0.6 / self.params.support_weight
        return super().calibrated(scale * logits, shots)
