"""Auto: the most that a frozen backbone, the supports, their names and a folder can give."""

import copy
import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.features.backbones import record_of
from fewshift.heads.details import DetailClassifier, Tuning, view_weights
from fewshift.heads.inputs import BaseClasses, Examples, Needs, Shape, View
from fewshift.heads.kernel import MOST_ANCHORS, Anchors, split_views, thinned, unit_views
from fewshift.heads.learner import Fitted, Learner
from fewshift.heads.method import QueryFunction
from fewshift.heads.metric import pool
from fewshift.heads.names import NameEvidence
from fewshift.heads.nouns import NounSpace
from fewshift.heads.objects import ObjectClassifier, objectness
from fewshift.heads.self_training import SelfTraining
from fewshift.heads.settings import MethodParams
from fewshift.heads.whitening import inverse_root, within_class_covariance
from fewshift.methods import register
from fewshift.params import param

_BASE_SHRINKAGE = 0.5
_RUN_SHARPNESS = 10.5
_SELF_TRAINED_SCALE = 0.45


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
class Auto(Learner):
    """Blends a classifier of objects with one of details, by the task. See docs/auto.md.

    A code is a photo's place among objects, then its unit views, and for a support its class
    name's embedding. A trained run has no views in its shape, and classifies objects only.
    """

    name = "auto"
    title = "Auto"
    summary = "The most accurate choice for your own photos. Needs no training and no settings."
    revision = 1
    takes_slices = True
    is_exportable = True
    Params = AutoParams
    default_backbone = "siglip2"
    tuning: ClassVar[Tuning] = Tuning()
    params: AutoParams
    centre: Tensor
    matrix: Tensor

    def __init__(self, params: AutoParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.space = NounSpace(record_of(shape.architecture)) if shape.text_tower else None
        self.reads_names = shape.text_tower and params.names
        self.views = shape.views or (View(),)
        self._top_width = self.views[0].width if len(self.views) > 1 else None
        fitted_width = shape.channels and (self._top_width or shape.channels)
        self.register_buffer(
            "centre", torch.zeros(self.space.width if self.space else fitted_width)
        )
        self.register_buffer("matrix", torch.eye(len(self.centre)))

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, AutoParams)
        return Needs(training=params.whiten, adapts=True, text_tower=params.names)

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        tops = pool(self.prepare(base.pooled[:, None, None]))[:, : self._top_width]
        vectors = self._in_noun_space(functional.normalize(tops))
        self.centre = vectors.mean(0)
        covariance = within_class_covariance(vectors, base.class_ids)
        self.matrix = inverse_root(covariance, _BASE_SHRINKAGE).contiguous()

    def encode_queries(self, maps: Tensor) -> Tensor:
        units = unit_views(pool(maps), self.views)
        places = self._in_noun_space(self.tops(units))
        if len(self.centre):
            places = functional.normalize((places - self.centre) @ self.matrix)
        return torch.cat([places, units], 1)

    def encode_supports(self, supports: Examples) -> Tensor:
        codes = self.encode_queries(supports.maps)
        return torch.cat([codes, supports.class_words], 1) if self.reads_names else codes

    def learn(self, supports: Tensor, members: Tensor) -> Fitted:
        return _Blend(self, supports, members)

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        return self.learn(supports, members)

    def evidence(self, logits: Tensor) -> Tensor:
        return _RUN_SHARPNESS * logits

    def calibrated(self, logits: Tensor, shots: float) -> Tensor:
        return logits if self.shape.views else super().calibrated(logits, shots)

    def points(self, codes: Tensor) -> Tensor:
        places = functional.normalize(self.places(codes))
        if len(self.views) == 1:
            return places
        total = sum(view.weight for view in self.views)
        parts = zip(split_views(self.vectors(codes), self.views), self.views, strict=True)
        return torch.cat([places, *(part * math.sqrt(v.weight / total) for part, v in parts)], 1)

    def places(self, codes: Tensor) -> Tensor:
        return codes[..., : self._widths(codes)[0]]

    def vectors(self, codes: Tensor) -> Tensor:
        places, vectors = self._widths(codes)
        return codes[..., places : places + vectors]

    def tops(self, vectors: Tensor) -> Tensor:
        return vectors[..., : self._top_width]

    def _widths(self, codes: Tensor) -> tuple[int, int]:
        """Of the place and of the views. Only a lone view's is not known before it is seen."""
        top = self.space.nouns.shape[1] if self.space else self._top_width or codes.shape[-1] // 2
        places = self.space.width if self.space else top
        return places, top + sum(view.width for view in self.views[1:])

    def _in_noun_space(self, tops: Tensor) -> Tensor:
        places: Tensor = tops if self.space is None else self.space(tops)
        return places


class _Blend(Fitted):
    def __init__(self, auto: Auto, supports: Tensor, members: Tensor) -> None:
        self._auto, self._supports, self._members = auto, supports, members
        self._self_training: SelfTraining | None = None
        self._taught: tuple[QueryFunction, Tensor] | None = None
        vectors, tuning = auto.vectors(supports), auto.tuning
        self._words = supports[..., -auto.tops(vectors).shape[-1] :]
        self._objects = self._object_classifier(torch.ones_like(members[0], dtype=torch.bool))
        names = self._objects.names
        self.name_trust = None if names is None else names.trust.flatten()
        if not auto.shape.views:
            return
        if auto.space is None and len(auto.views) == 1:  # Nothing tells what kind of task it is.
            kind = vectors.new_full(vectors.shape[:1], 0.5)
        else:
            kind = objectness(auto.tops(vectors), members, auto.space)
        self.view_weights, on_top = view_weights(vectors, members, auto.views, kind, tuning)
        odds = (
            tuning.object_odds
            + tuning.object_odds_by_shots * members.sum(1).log().mean()
            + tuning.object_odds_by_ways * math.log(len(members) / 5)
            + tuning.object_odds_by_top * on_top.clamp_min(1e-6).log()
        )
        self._object_share = (kind * odds.sigmoid())[:, None, None]
        self._chosen = thinned(members, MOST_ANCHORS)
        self._anchor_codes = auto.places(supports)[:, self._chosen], vectors[:, self._chosen]
        self._anchors = Anchors(self._anchor_codes[1], auto.views, self.view_weights)
        self._distances = self._anchors(self._anchor_codes[1])
        self._details = self._detail_classifier(torch.arange(len(self._chosen)).to(self._chosen))
        if self.name_trust is not None:
            weight = self._details.name_weight.flatten().clamp(max=1)
            self.name_trust = torch.maximum(self.name_trust, weight)

    def __call__(self, queries: Tensor) -> Tensor:
        auto = self._auto
        vectors = auto.vectors(queries)
        objects = self._objects(auto.places(queries), auto.tops(vectors))
        if not auto.shape.views:
            return objects
        distances, names = self._anchors(vectors), self._name_likeness(vectors)
        scores = self._details(distances[..., : len(self._chosen)], names)
        if self._taught:
            score, trust = self._taught
            scores = self._mixed(scores, score(distances) + self._details.by_name(names), trust)
        return self._logits(scores, objects)

    def with_unlabelled(self, queries: Tensor) -> Fitted:
        auto, taught = self._auto, copy.copy(self)
        assert self.view_weights is not None
        places, vectors = (
            torch.cat(pair, 1)
            for pair in zip(
                self._anchor_codes, (auto.places(queries), auto.vectors(queries)), strict=True
            )
        )
        taught._anchor_codes = places, vectors
        taught._anchors = Anchors(vectors, auto.views, self.view_weights)
        taught._distances = taught._anchors(vectors)
        taught._self_training = SelfTraining(taught._distances[0], self._members[:, self._chosen])
        everyone = torch.ones_like(self._members[0], dtype=torch.bool)
        _, _, (weights, learned, trust) = taught._trial(everyone)
        learned = learned - self._details.by_name(self._name_likeness(vectors))[0]
        taught._taught = taught._self_training.scorer(weights, learned), trust
        return taught

    def held_out(self, is_kept: Tensor) -> Tensor:
        """Supports that were thinned away are not among the anchors, and are scored as queries."""
        logits = self(self._supports[:, ~is_kept])
        scores, objects, _ = self._trial(is_kept)
        is_held = ~is_kept[self._chosen]
        places = (~is_kept).cumsum(0)[self._chosen[is_held]] - 1
        logits[:, places] = self._logits(scores, objects)[:, : len(is_held)][:, is_held]
        return logits

    def familiarity_bonus(self, queries: Tensor) -> Tensor:
        if (names := self._objects.names) is None:
            return queries.new_zeros(1, 1, len(self._members))
        return names.familiarity(self._auto.tops(self._auto.vectors(queries)))

    def _trial(self, is_kept: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
        """From some supports: the anchors' two scores, and what self-training solved."""
        places, vectors = self._anchor_codes
        is_known = is_kept[self._chosen]
        known = torch.nonzero(is_known)[:, 0]
        details, names = self._detail_classifier(known), self._name_likeness(vectors)
        objects = self._object_classifier(is_kept)(places, self._auto.tops(vectors))
        scores = details(self._distances[..., known], names)
        if self._self_training is None:
            return scores, objects, ()
        other = self._object_share * self._auto.tuning.object_scale * objects / 2
        weights, learned, trust = self._self_training.solve(
            is_known,
            scores[0],
            self._logits(scores, objects)[0],
            details.by_name(names)[0],
            other[0],
        )
        return self._mixed(scores, learned, trust), objects, (weights, learned, trust)

    def _mixed(self, from_supports: Tensor, self_trained: Tensor, trust: Tensor) -> Tensor:
        """Soft labels harden each other, the more so the fewer the supports behind them."""
        shots = self._members.shape[1] / len(self._members)
        scale = _SELF_TRAINED_SCALE * min(shots, 20) ** 0.2
        return torch.lerp(from_supports, scale * self_trained.expand_as(from_supports), trust)

    def _logits(self, scores: Tensor, objects: Tensor) -> Tensor:
        tuning = self._auto.tuning
        return torch.lerp(
            tuning.detail_scale * scores, tuning.object_scale * objects, self._object_share
        )

    def _object_classifier(self, is_kept: Tensor) -> ObjectClassifier:
        auto, members = self._auto, self._members[:, is_kept]
        names = None
        if auto.space is not None and auto.reads_names:
            tops = auto.tops(auto.vectors(self._supports))[:, is_kept]
            names = NameEvidence(tops, self._words[:, is_kept], members, auto.space)
        return ObjectClassifier(auto.places(self._supports)[:, is_kept], members, names)

    def _detail_classifier(self, known: Tensor) -> DetailClassifier:
        """``known`` are positions among the anchors."""
        names = self._objects.names
        return DetailClassifier(
            self._distances[:, known[:, None], known],
            self._members[:, self._chosen[known]],
            self._name_likeness(self._anchor_codes[1])[:, known],
            self._members.new_zeros(1) if names is None else names.mean_fit,
            self._auto.tuning,
        )

    def _name_likeness(self, vectors: Tensor) -> Tensor:
        if (names := self._objects.names) is None:
            return vectors.new_zeros(*vectors.shape[:2], len(self._members))
        return names.likeness(self._auto.tops(vectors))
