"""The part of a text tower's space in which nouns differ: what a thing is, not how it looks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.features.backbones import Backbone, BackboneRecord
from fewshift.jobs import QUIET, JobContext
from fewshift.words.tower import noun_vectors, tower_of

_MOST_AXES = 200
_SHARE_OF_LOGIT_SCALE = 0.7
_PULL = 0.3

_spaces: dict[BackboneRecord, tuple[Tensor, Tensor]] = {}


class NounSpace(nn.Module):
    """Built from the text embeddings of ImageNet's 1,000 nouns."""

    nouns: Tensor
    axes: Tensor

    def __init__(self, record: BackboneRecord) -> None:
        super().__init__()
        for name, tensor in zip(("nouns", "axes"), _nouns_and_axes(record, QUIET), strict=True):
            self.register_buffer(name, tensor, persistent=False)
        self.width = self.axes.shape[1]
        self.everyday_likeness = tower_of(record).everyday_likeness
        self.logit_scale = tower_of(record).logit_scale

    def forward(self, unit: Tensor) -> Tensor:
        """Pull unit image vectors toward the nouns that they resemble, and project them."""
        resemblance = (_SHARE_OF_LOGIT_SCALE * self.logit_scale * unit @ self.nouns.T).softmax(-1)
        pulled = unit + _PULL * (resemblance @ self.nouns - self.nouns.mean(0))
        return functional.normalize(pulled @ self.axes, dim=-1)


def prepare_nouns(backbone: Backbone, context: JobContext) -> None:
    """Do a `NounSpace`'s slow work now, where it can show progress and be cancelled."""
    if backbone.has_text_tower:
        _nouns_and_axes(backbone.record, context)


def _nouns_and_axes(record: BackboneRecord, context: JobContext) -> tuple[Tensor, Tensor]:
    if record not in _spaces:
        nouns = torch.tensor(noun_vectors(record, context))
        axes = torch.linalg.eigh(torch.cov(nouns.T)).eigenvectors[:, -_MOST_AXES:]
        _spaces[record] = nouns, axes.contiguous()
    return _spaces[record]
