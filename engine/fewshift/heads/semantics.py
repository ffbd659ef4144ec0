"""The layers that read word vectors: g and h of AM3, which MCD and MAP-Net use too."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import BaseClasses, Examples, Shape
from fewshift.heads.metric import pool
from fewshift.heads.settings import SemanticParams
from fewshift.heads.whitening import Whitening

HIDDEN = 300
NOUNS = 1000
_NOUN_TEMPERATURE = 0.07
_PRIOR_SHARE = 0.7
"""The prior's length, as a share of a photo's."""


def two_layers(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Dropout(dropout), nn.Linear(HIDDEN, outputs)
    )


def gate(inputs: int, dropout: float) -> nn.Sequential:
    """h: one mixing weight between 0 and 1."""
    return nn.Sequential(*two_layers(inputs, 1, dropout), nn.Sigmoid())


def support_words(supports: Examples, with_attribute: bool) -> Tensor:
    """The class word, followed if asked by the attribute word, or zeros where there is none."""
    if not with_attribute:
        return supports.class_words
    attribute_words = supports.attribute_words * supports.has_attribute[:, None]
    return torch.cat([supports.class_words, attribute_words], 1)


class WordProjection(nn.Module):
    """g: from a word vector to the space of the features.

    A few dozen training classes cannot teach what an unseen word looks like. With ``prior``, g
    adds a mixture of the backbone's own classifier directions, weighted by how near each one's
    noun is to the word. Every mixture has one length, or classes with clearer names would lie
    farther from all photos. Words from the backbone's own text tower are such directions already.
    """

    noun_words: Tensor
    noun_directions: Tensor
    prior_length: Tensor
    tower_centre: Tensor
    tower_matrix: Tensor

    def __init__(self, words: int, shape: Shape, params: SemanticParams) -> None:
        super().__init__()
        channels = shape.channels
        self.layers = two_layers(words, channels, params.dropout)
        self.prior, self.by_tower = params.name_prior, params.text_tower and shape.text_tower
        if not self.prior:
            return
        for tensor in self.layers[-1].parameters():
            nn.init.zeros_(tensor)
        self.register_buffer("prior_length", torch.zeros(()))
        if self.by_tower:
            self.register_buffer("tower_centre", torch.zeros(channels))
            self.register_buffer("tower_matrix", torch.eye(channels))
        else:
            self.register_buffer("noun_words", torch.zeros(NOUNS, words))
            self.register_buffer("noun_directions", torch.zeros(NOUNS, channels))

    def fit(self, base: BaseClasses, prepare: nn.Module) -> None:
        if not self.prior or base.noun_words is None or base.noun_directions is None:
            return
        centre = base.noun_directions.mean(0)
        matrix = prepare.matrix if isinstance(prepare, Whitening) else torch.eye(len(centre))
        self.prior_length = _PRIOR_SHARE * pool(prepare(base.sample_maps)).norm(dim=1).mean()
        if self.by_tower:
            self.tower_centre[:], self.tower_matrix[:] = centre, matrix
            return
        directions = (base.noun_directions - centre) @ matrix.to(centre)
        count, width = base.noun_words.shape
        self.noun_words[:count, :width] = functional.normalize(base.noun_words)
        self.noun_directions[:count] = functional.normalize(directions)

    def forward(self, words: Tensor) -> Tensor:
        projected: Tensor = self.layers(words)
        if not self.prior:
            return projected
        return projected + self.prior_length * functional.normalize(self._prior(words), dim=-1)

    def _prior(self, words: Tensor) -> Tensor:
        if self.by_tower:
            return (words[..., : len(self.tower_centre)] - self.tower_centre) @ self.tower_matrix
        nearness = functional.normalize(words, dim=-1) @ self.noun_words.T / _NOUN_TEMPERATURE
        return nearness.softmax(-1) @ self.noun_directions
