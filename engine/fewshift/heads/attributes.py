"""What the training classes show of attributes: how each one moves a photo's features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import BaseClasses
from fewshift.heads.metric import pool

_FEWEST_CLASSES = 3
"""An attribute of fewer classes, such as a variety of apple, says nothing of new ones."""
_MOST_AXES = 8
_WORD_RIDGE = 0.05
_OFFSETS = 24
_CHANGE_RIDGE = 0.4


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The least-squares matrix, with ``penalty`` added to the inputs' second moments."""
    moments = inputs.T @ inputs / len(inputs) + penalty * torch.eye(inputs.shape[1])
    matrix: Tensor = torch.linalg.solve(moments, inputs.T @ targets / len(inputs))
    return matrix.contiguous()


class AttributeEffects:
    """On the CPU, because a GPU adds in an order that changes from run to run."""

    def __init__(self, base: BaseClasses, prepare: nn.Module) -> None:
        self.vectors: Tensor = pool(prepare(base.pooled[:, None, None])).cpu()
        classes = base.class_ids.cpu().unique(return_inverse=True)[1]
        sums = torch.zeros(int(classes.max()) + 1, self.vectors.shape[1])
        means = sums.index_add_(0, classes, self.vectors) / classes.bincount()[:, None]
        self.residuals = self.vectors - means[classes]
        """Each photo less its class's mean."""
        ids = torch.full_like(classes, -1) if base.attribute_ids is None else base.attribute_ids
        ids = ids.cpu()
        owners, attributes = torch.stack([classes, ids])[:, ids >= 0].unique(dim=1)
        is_varied = owners.bincount(minlength=len(means))[owners] > 1
        shared, spread = attributes[is_varied].unique(return_counts=True)
        self.ids = shared[spread.argsort(descending=True, stable=True)][
            : int((spread >= _FEWEST_CLASSES).sum())
        ]
        """The attributes that vary within several classes, the most widespread first."""
        members = (self.ids[:, None] == ids).float()
        self.counts = members.sum(1, keepdim=True)
        self.offsets = members @ self.residuals / self.counts
        """``[attributes, channels]``: the mean residual of each."""


class AttributeSpace(nn.Module):
    """The few directions in which attributes move features most, and where each word points."""

    axes: Tensor
    from_words: Tensor

    def __init__(self, words: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(_MOST_AXES, channels))
        self.register_buffer("from_words", torch.zeros(words, channels))

    def fit(self, base: BaseClasses, prepare: nn.Module) -> None:
        effects = AttributeEffects(base, prepare)
        if len(effects.ids) < 2 or base.attribute_words is None:
            return
        axes = torch.linalg.svd(effects.offsets * effects.counts.sqrt(), full_matrices=False)[2]
        # Offsets from a mean have one dimension fewer than their number.
        count = min(_MOST_AXES, len(effects.ids) - 1, axes.shape[1] // 4)
        self.axes[:count] = axes[:count]
        words = functional.normalize(base.attribute_words.cpu()[effects.ids])
        directions = functional.normalize(effects.offsets) * effects.vectors.norm(dim=1).mean()
        self.from_words[:] = ridge(words, directions, _WORD_RIDGE / len(words))

    def forward(self, vectors: Tensor) -> Tensor:
        """The part of ``vectors`` that lies in this space."""
        return vectors @ self.axes.T @ self.axes

    def direction(self, words: Tensor) -> Tensor:
        return functional.normalize(words, dim=-1) @ self.from_words


class AttributeChange(nn.Module):
    """From a photo's features to those of its class in other attributes.

    It is the ridge regression from one photo of a class to another, given the other's attribute:
    a linear map takes away what is the first photo's own, and an offset adds the attribute.
    """

    centre: Tensor
    own: Tensor
    offsets: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("own", torch.zeros(channels, channels))
        self.register_buffer("offsets", torch.zeros(_OFFSETS, channels))

    def fit(self, base: BaseClasses, prepare: nn.Module) -> None:
        effects = AttributeEffects(base, prepare)
        if len(effects.ids) < 2:
            return
        self.centre[:] = centre = effects.vectors.mean(0)
        centred = effects.vectors - centre
        penalty = _CHANGE_RIDGE * float(centred.square().mean().clamp_min(1e-12))
        self.own[:] = ridge(centred, effects.residuals, penalty)
        offsets = effects.offsets[torch.arange(_OFFSETS) % len(effects.ids)]
        self.offsets[:] = offsets - offsets.mean(0)

    def forward(self, vectors: Tensor, samples: int) -> Tensor:
        """``[classes, samples, channels]`` changes. The samples take the attributes in turn."""
        turns = torch.arange(samples, device=vectors.device) % _OFFSETS
        return self.offsets[turns] - ((vectors - self.centre) @ self.own)[:, None]
