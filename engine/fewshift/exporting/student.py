"""The small model's head: a linear ridge on the labels and on the app's guesses for the rest."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewshift.heads.inputs import View
from fewshift.heads.kernel import class_scales, split_views, unit_views

_NOISE, _NOISE_OF_ONE_VIEW = 0.1, 0.2
_MIX_SHARPNESS = 6.0
_USUAL_SCALE, _DOUBT_IN_SCALE = 10.0, 0.3
_MOST_SURPRISE = -7.0
"""A photo in the wrong class must not make every answer timid."""


class LinearHead(nn.Module):
    """From a backbone's vectors to scores near 1 for a photo's class, and near 0 for the others.

    Its size does not grow with the number of photos, as that of the app's kernels does.
    """

    weights: Tensor
    bias: Tensor

    def __init__(
        self, vectors: Tensor, chances: Tensor, views: Sequence[View], variants: Tensor
    ) -> None:
        """``chances`` is ``[photos, ways]``, and ``variants`` ``[kinds, first photos, width]``."""
        super().__init__()
        self._views = views
        units, targets = unit_views(vectors, views).double(), chances.double()
        targets = targets * class_scales(targets.sum(0))
        centre, usual = units.mean(0), targets.mean(0)
        parts, targets = split_views(units - centre, views), targets - usual
        spreads = torch.stack([part.square().sum(1).mean().sqrt() for part in parts]).clamp(1e-6)
        errors = [
            _ridge(part / spread, targets, _NOISE_OF_ONE_VIEW)[1].square().mean()
            for part, spread in zip(parts, spreads, strict=True)
        ]
        # A view counts for more the better it finds each photo's class from the other photos.
        shares = (-_MIX_SHARPNESS * torch.stack(errors).clamp(1e-12).log()).softmax(0)
        widths = torch.tensor([part.shape[1] for part in parts])
        gains = (shares.sqrt() / spreads).repeat_interleave(widths)
        kinds, varied = variants.shape[:2]
        units = torch.cat([units, unit_views(variants.flatten(0, 1), views)])
        targets = torch.cat([targets, targets[:varied].repeat(kinds, 1)]) + usual
        centre, usual = units.mean(0), targets.mean(0)
        noise = _NOISE * math.sqrt(len(units) / len(vectors))
        weights, misses = _ridge((units - centre) * gains, targets - usual, noise)
        weights = weights * gains[:, None]
        self.register_buffer("weights", weights.float())
        self.register_buffer("bias", (usual - centre @ weights).float())
        self.left_out = (targets - misses)[varied : len(vectors)].float()
        """For each photo after the first ones, its scores from the other photos."""

    def forward(self, vectors: Tensor) -> Tensor:
        return unit_views(vectors, self._views) @ self.weights + self.bias


def _ridge(rows: Tensor, targets: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """For centred data: the weights, and each row's error if it were left out."""
    if len(rows) < rows.shape[1]:
        solved = torch.linalg.solve(rows @ rows.T + noise * torch.eye(len(rows)), rows).T
    else:
        solved = torch.linalg.solve(rows.T @ rows + noise * torch.eye(rows.shape[1]), rows.T)
    weights = solved @ targets
    leverage = (rows * solved.T).sum(1, keepdim=True) + 1 / len(rows)
    return weights, (targets - rows @ weights) / (1 - leverage).clamp(1e-6)


def confidence_scale(scores: Tensor, labels: Tensor) -> float:
    """The likeliest for these held-out photos. With few, it stays near the usual one."""
    logs = torch.linspace(-2, 2, 81)
    chances = (_USUAL_SCALE * logs.exp()[:, None, None] * scores).log_softmax(2)
    right = chances[:, torch.arange(len(labels)), labels].clamp_min(_MOST_SURPRISE)
    losses = (logs / _DOUBT_IN_SCALE).square() / 2 - right.sum(1)
    return _USUAL_SCALE * math.exp(logs[losses.argmin()])
