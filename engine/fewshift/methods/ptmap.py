"""PT-MAP."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.centring import Transductive
from fewshift.heads.metric import pool
from fewshift.heads.points import Points
from fewshift.heads.settings import MethodParams
from fewshift.jobs import check_cancelled
from fewshift.methods import register
from fewshift.params import param

_MOST_STEPS, _TOLERANCE = 200, 1e-4
_SCORING = {"advanced": True, "after_training": True}


@dataclass(frozen=True)
class PTMAPParams(MethodParams):
    power: float = param(
        0.5, "Power (β)", "Each feature is raised to it.", low=0.01, high=2, **_SCORING
    )
    centre_episode: bool = param(
        True, "Centre each episode", "Centre the supports, and the queries apart.", **_SCORING
    )
    sharpness: float = param(
        10.0, "Sharpness (λ)", "Of the transport plan.", low=0.1, high=100, **_SCORING
    )
    step_size: float = param(
        0.2, "Step size (α)", "How far a prototype moves in an iteration.", high=1, **_SCORING
    )
    iterations: int = param(20, "Iterations", "Updates of the prototypes.", high=10_000, **_SCORING)


@register
class PTMAP(Transductive):
    """Hu, Gripon and Pateux, "Leveraging the Feature Distribution in Transfer-based Few-Shot
    Learning" (2020), arXiv:2006.03806.

    A power makes the features more Gaussian. Optimal transport then shares the queries equally
    among the classes, and each prototype moves towards its share. The true counts are never given.
    """

    name = "ptmap"
    title = "PT-MAP"
    summary = "Shares the queries equally among the classes. Reads all queries together."
    revision = 1
    sureness = 2.5
    Params = PTMAPParams
    params: PTMAPParams

    def encode_queries(self, maps: Tensor) -> Tensor:
        # The paper's features are never negative. Those of a transformer keep their signs.
        vectors = pool(maps).float()
        return functional.normalize((vectors.abs() + 1e-6).pow(self.params.power).copysign(vectors))

    def infer(self, points: Points, members: Tensor) -> Tensor:
        params, known = self.params, members.shape[1]
        vectors = points.vectors
        if params.centre_episode:
            centred = [
                part - part.mean(1, keepdim=True) for part in vectors.tensor_split([known], 1)
            ]
            vectors = functional.normalize(torch.cat(centred, 1), dim=2, eps=1e-6)
        closeness = Points(vectors).tabulated().closeness
        shares = functional.pad(members, (0, points.count - known)).repeat(len(vectors), 1, 1)
        weights = shares / shares.sum(2, keepdim=True)
        offsets = vectors.new_zeros(len(vectors), len(members), 1)
        for _ in range(params.iterations + 1):
            logits = params.sharpness * closeness(weights)[..., known:]
            _balance(logits, offsets)
            shares[..., known:] = (logits + offsets).softmax(1)
            weights.lerp_(shares / shares.sum(2, keepdim=True), params.step_size)
        return (logits + offsets) / params.sharpness


def _balance(logits: Tensor, offsets: Tensor) -> None:
    """Move the classes' ``offsets`` until each has an equal share, which is Sinkhorn's plan.

    Newton's method, damped by the shortfall, takes a few steps where Sinkhorn's scaling takes
    hundreds. An episode stops when it has settled, whatever the rest of its batch does.
    """
    unsettled = torch.arange(len(logits), device=logits.device)
    each = logits.shape[2] / logits.shape[1]
    for _ in range(_MOST_STEPS):
        check_cancelled()
        plan = (logits[unsettled] + offsets[unsettled]).softmax(1).clamp_min(1e-15)
        totals = plan.sum(2)
        worst = (each - totals).abs().amax(1)
        goes_on = worst > _TOLERANCE * each
        if not len(unsettled := unsettled[goes_on]):
            return
        curvature = torch.diag_embed(totals + worst[:, None] / 2) - plan @ plan.mT
        steps = torch.linalg.solve(curvature[goes_on], each - totals[goes_on])
        offsets[unsettled] += (steps - steps.mean(1, keepdim=True))[..., None]
