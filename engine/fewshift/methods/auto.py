"""Auto: the most that a frozen backbone, the supports and their class names can give."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.features.backbones import record_of
from fewshift.heads.inputs import BaseClasses, Examples, Needs, Shape
from fewshift.heads.method import Method, QueryFunction
from fewshift.heads.metric import class_means, pool
from fewshift.heads.names import NameEvidence
from fewshift.heads.nouns import NounSpace
from fewshift.heads.settings import MethodParams
from fewshift.heads.whitening import inverse_root, within_class_covariance
from fewshift.methods import register
from fewshift.params import param

_CENTRING = 0.5
"""The share of what all classes have in common that is taken away."""
_BASE_SHRINKAGE = 0.5
_SUPPORT_SHRINKAGE = 0.3
_SHARPNESS = 10.5
_NAME_OVERLAP = 0.3
"""Names and photos say partly the same thing, so their sum alone would be overconfident."""


@dataclass(frozen=True)
class AutoParams(MethodParams):
    names: bool = param(
        True,
        "Use class names",
        "Read class names with the backbone's text tower, as far as the supports bear them out.",
        advanced=True,
        after_training=True,
    )


@register
class Auto(Method):
    """Keeps what tells objects apart and discards what varies within one. See docs/auto.md.

    A code is a photo's place in that space. With a text tower, the photo's unit vector follows,
    and for a support its class name's embedding.
    """

    name = "auto"
    title = "Auto"
    summary = "The most accurate choice for your own photos. Needs no training and no settings."
    revision = 1
    takes_slices = True
    is_exportable = True
    Params = AutoParams
    default_backbone = "siglip2"
    confidence_kind = "auto"
    params: AutoParams
    centre: Tensor
    matrix: Tensor

    def __init__(self, params: AutoParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.space = NounSpace(record_of(shape.architecture)) if shape.text_tower else None
        self.width = None if self.space is None else self.space.width
        self.reads_names = shape.text_tower and params.names
        self.register_buffer("centre", torch.zeros(self.width or shape.channels))
        self.register_buffer("matrix", torch.eye(len(self.centre)))

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, AutoParams)
        return Needs(training=params.whiten, adapts=True, text_tower=params.names)

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        vectors = self._object_vectors(self.prepare(base.pooled[:, None, None]))[0]
        self.centre = vectors.mean(0)
        covariance = within_class_covariance(vectors, base.class_ids)
        self.matrix = inverse_root(covariance, _BASE_SHRINKAGE).contiguous()

    def encode_queries(self, maps: Tensor) -> Tensor:
        vectors, unit = self._object_vectors(maps)
        if len(self.centre):
            vectors = functional.normalize((vectors - self.centre) @ self.matrix)
        return torch.cat([vectors, unit], 1) if self.reads_names else vectors

    def encode_supports(self, supports: Examples) -> Tensor:
        codes = self.encode_queries(supports.maps)
        return torch.cat([codes, supports.class_words], 1) if self.reads_names else codes

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        places = supports[..., : self.width]
        means = class_means(places, members)
        shared = _CENTRING * means.mean(1, keepdim=True)
        whiten = _support_whitening(places, means, members)
        prototypes = functional.normalize(whiten(means - shared), dim=-1)
        names = self._names(supports, members)

        def logits(queries: Tensor) -> Tensor:
            vectors = functional.normalize(whiten(queries[..., : self.width] - shared), dim=-1)
            likeness = vectors @ prototypes.mT
            if names is None:
                return likeness
            combined = likeness + names.scores(queries[..., self.width :])
            return combined / (1 + _NAME_OVERLAP * names.trust)

        return logits

    def evidence(self, logits: Tensor) -> Tensor:
        return _SHARPNESS * logits

    def familiarity_bonus(self, supports: Tensor, members: Tensor) -> QueryFunction:
        names = self._names(supports[None], members)
        if names is None:
            return super().familiarity_bonus(supports, members)
        return lambda queries: names.familiarity(queries[None, :, self.width :])[0]

    def name_trust(self, supports: Tensor, members: Tensor) -> float | None:
        names = self._names(supports[None], members)
        return None if names is None else float(names.trust)

    def points(self, codes: Tensor) -> Tensor:
        return functional.normalize(codes[:, : self.width])

    def _object_vectors(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        unit = functional.normalize(pool(maps))
        return unit if self.space is None else self.space(unit), unit

    def _names(self, supports: Tensor, members: Tensor) -> NameEvidence | None:
        if self.space is None or not self.reads_names:
            return None
        images, names = supports[..., self.width :].chunk(2, -1)
        return NameEvidence(images, names, members, self.space)


def _support_whitening(places: Tensor, means: Tensor, members: Tensor) -> QueryFunction:
    """Shrink the directions in which supports of one class differ, more as evidence grows."""
    if members.shape[0] == members.shape[1]:
        return lambda vectors: vectors
    residuals = places - members.T @ means
    few = residuals.shape[1] < residuals.shape[2]
    scatter = residuals @ residuals.mT if few else residuals.mT @ residuals
    spread, axes = (part.to(places.device) for part in torch.linalg.eigh(scatter.cpu()))
    spread = spread.clamp_min(1e-6)[:, None]
    if few:
        axes = residuals.mT @ axes / spread.sqrt()
    lost = 1 - (_SUPPORT_SHRINKAGE / (spread + _SUPPORT_SHRINKAGE)).sqrt()
    return lambda vectors: vectors - (vectors @ axes * lost) @ axes.mT
