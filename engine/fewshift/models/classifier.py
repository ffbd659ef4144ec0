"""A model fitted to one task: calibrated probabilities for a photo, or "unknown".

The window, `predict` and the exported model all go through `Classifier`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewshift.data.dataset import Ids
from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone
from fewshift.heads.gate import Gate
from fewshift.heads.inputs import View
from fewshift.heads.kernel import MOST_ANCHORS, split_views, thinned, unit_views, view_distances
from fewshift.heads.learner import Fitted, Learner
from fewshift.heads.method import Method, QueryFunction
from fewshift.heads.nouns import NounSpace
from fewshift.heads.objects import objectness
from fewshift.jobs import check_cancelled
from fewshift.models.familiarity import ObjectLikeness, Resemblance

DEFAULT_STRICTNESS = 0.5
_FOLDS, _ENOUGH_HELD_OUT = 5, 200
_MOST_FOR_THE_GATE = 200
_DOUBT_IN_SCALE = 0.3
"""The deviation of the logarithm of the right scale, around the method's own."""
_MOST_SURPRISE = -7.0
"""A support in the wrong class must not make every answer timid."""
_FADE, _RISE = 0.1, 0.02
"""Confidence is halved at the threshold. These shares of the way from there to a perfect match say
how slowly it fades below, and how quickly it recovers above."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that a classifier learns from, as a method's codes and the backbone's own vectors."""

    supports: Tensor
    vectors: Tensor
    members: Tensor
    groups: Ids
    """The same for supports that are near copies."""
    unlabelled: Tensor
    """Query codes."""
    rejected: Tensor
    """The vectors of photos that belong to no class."""
    changed: tuple["Lesson", ...] = ()
    """The supports again, under each change that the classifier is to bear."""

    def cpu(self) -> "Lesson":
        values: dict[str, Any] = {
            k: v.cpu() for k, v in vars(self).items() if isinstance(v, Tensor)
        }
        return replace(self, **values, changed=tuple(one.cpu() for one in self.changed))


class Verdicts(NamedTuple):
    probabilities: Tensor
    """``[queries, ways]``: which class, if it is one of them."""
    familiarity: Tensor
    """``[queries]``: likeness to the nearest class, less the default threshold."""
    confidence: Tensor
    """``[queries]``: the chance that the best class is right, and that it is any of them."""
    unknown: Tensor


def learns_from_unlabelled(method: Method) -> bool:
    return isinstance(method, Learner) and bool(method.shape.views)


class Classifier:
    """Holds what the lesson decides, so that each query is judged on its own."""

    @torch.no_grad()
    def __init__(
        self, method: Method, backbone: Backbone, lesson: Lesson, *, is_calibrated: bool = False
    ) -> None:
        """A run ``is_calibrated`` by its validation episodes."""
        self._method, self._lesson = method, lesson
        self._views = method.shape.views or (View(),)
        self._folds = folds(lesson.members, lesson.groups)
        self.fitted: Fitted | None = None
        if isinstance(method, Learner):
            self.fitted = method.learn(lesson.supports[None], lesson.members)
        self._fit_unknown(backbone)
        self._experts: list[Classifier] = []
        if self.fitted and isinstance(method, Learner):
            known = codes = self._share_with_experts(method, backbone)
            if len(codes):
                known = codes[self._own_familiarity(codes, method.vectors(codes)) > 0]
            self.fitted = self.fitted.with_unlabelled(known[None]) if len(known) else self.fitted
        self._scale = 1.0 if is_calibrated or method.is_transductive else self._fitted_scale()

    @cached_property
    def score(self) -> QueryFunction:
        """From ``[1, queries, ...]`` codes to logits."""
        own = self.fitted or self._method.scorer(self._lesson.supports[None], self._lesson.members)
        if not self._experts:
            return own
        scorers = [(own, 1.0), *((one.score, one._scale / self._scale) for one in self._experts)]
        return lambda codes: self._mixed([by * score(codes) for score, by in scorers], codes)

    def probabilities(self, logits: Tensor) -> Tensor:
        return (self._scale * self._evidence(logits, self._lesson.members)).softmax(1)

    def judge(
        self, logits: Tensor, codes: Tensor, vectors: Tensor, strictness: float = DEFAULT_STRICTNESS
    ) -> Verdicts:
        """``strictness`` runs from 0, where no photo is unknown, to 1, where nearly all are."""
        if not 0 <= strictness <= 1:
            raise FewshiftError(f"strictness must be from 0 to 1, not {strictness}.")
        room = 1 - self._threshold
        reach = room if strictness > DEFAULT_STRICTNESS else max(self._threshold, 0.1)
        cut = (strictness / DEFAULT_STRICTNESS - 1) * reach if strictness else -math.inf
        familiarity, probabilities = self._familiarity(codes, vectors), self.probabilities(logits)
        lead = (familiarity - max(cut, 0)) / room
        known = (torch.exp(lead.clamp(max=0) / _FADE) + (lead / _RISE).clamp(0, 1)) / 2
        return Verdicts(
            probabilities, familiarity, probabilities.amax(1) * known, familiarity < cut
        )

    def held_out(self, is_kept: Tensor) -> Tensor:
        """The logits of the other supports, from only those that ``is_kept`` marks."""
        method, supports, members = self._method, self._lesson.supports, self._lesson.members
        if self.fitted and learns_from_unlabelled(method):
            return self.fitted.held_out(is_kept)[0]
        queries = method.encode_queries(method.prepare(self._lesson.vectors[:, None, None]))
        return method.scorer(supports[None, is_kept], members[:, is_kept])(queries[None, ~is_kept])[
            0
        ]

    def _share_with_experts(self, method: Learner, backbone: Backbone) -> Tensor:
        """Fit one for each change. Gives the unlabelled photos that seem unchanged."""
        lesson = self._lesson
        if not lesson.changed:
            return lesson.unlabelled
        rows = [thinned(one.members, _MOST_FOR_THE_GATE) for one in (lesson, *lesson.changed)]
        pairs = zip((lesson, *lesson.changed), rows, strict=True)
        gate = Gate([unit_views(one.vectors[some], self._views) for one, some in pairs])
        self._gate: QueryFunction = lambda codes: gate(method.vectors(codes))
        kinds = self._gate(lesson.unlabelled).argmax(1)
        self._experts = [
            Classifier(method, backbone, replace(one, unlabelled=lesson.unlabelled[kinds == kind]))
            for kind, one in enumerate(lesson.changed, 1)
        ]
        return lesson.unlabelled[kinds == 0]

    def _mixed(self, answers: list[Tensor], codes: Tensor) -> Tensor:
        """Its own and its experts', each by the chance that the photo has been changed so."""
        return (torch.stack(answers, -1) * self._gate(codes)[..., None, :]).sum(-1)

    def _evidence(self, logits: Tensor, members: Tensor) -> Tensor:
        return self._method.calibrated(logits, members.shape[1] / members.shape[0])

    def _fitted_scale(self) -> float:
        """The likeliest for the held-out supports. With few, it stays near the method's own."""
        members = self._lesson.members
        if not self._folds or self._method.needs(self._method.params).maps:
            return 1.0
        logs = torch.linspace(-2, 2, 81, device=members.device)
        losses = (logs / _DOUBT_IN_SCALE).square() / 2
        for is_kept in self._folds:
            check_cancelled()
            evidence = self._evidence(self.held_out(is_kept), members[:, is_kept])
            labels = members[:, ~is_kept].argmax(0)
            chances = (logs.exp()[:, None, None] * evidence).log_softmax(2)
            right = chances[:, torch.arange(len(labels)), labels]
            losses -= right.clamp_min(_MOST_SURPRISE).sum(1)
        return float(logs[losses.argmin()].exp())

    def _fit_unknown(self, backbone: Backbone) -> None:
        lesson, views = self._lesson, self._views
        vectors, members = unit_views(lesson.vectors, views), lesson.members
        tops = split_views(vectors, views)[0]
        space = NounSpace(backbone.record).to(tops.device) if backbone.has_text_tower else None
        weights = self.fitted.view_weights if self.fitted else None
        if weights is None:
            weights = 1 / view_distances(vectors[None, thinned(members, MOST_ANCHORS)], views)[1]
        # Without a way to tell, a photo gets the benefit of the doubt.
        can_tell = space is not None or bool(backbone.record.layers and not backbone.weights)
        self._rule: ObjectLikeness | Resemblance
        if can_tell and objectness(tops[None], members, space) < 0.5:
            self._rule = Resemblance(vectors, members, views, weights)
        else:
            self._rule = ObjectLikeness(tops, members, space)
        self._threshold = self._rule.threshold(self._folds)
        self._rejection = None
        if count := len(lesson.rejected):
            both = torch.cat([vectors, unit_views(lesson.rejected, views)])
            sides = torch.block_diag(members, members.new_ones(1, count))
            self._rejection = Resemblance(both, sides, views, weights)

    def _familiarity(self, codes: Tensor, vectors: Tensor) -> Tensor:
        answers = [one._own_familiarity(codes, vectors)[:, None] for one in (self, *self._experts)]
        return (self._mixed(answers, codes) if self._experts else answers[0])[:, 0]

    def _own_familiarity(self, codes: Tensor, vectors: Tensor) -> Tensor:
        vectors = unit_views(vectors, self._views)
        if isinstance(self._rule, Resemblance):
            likeness = self._rule(vectors).amax(1)
        else:
            bonus = vectors.new_zeros(1, len(self._lesson.members))
            if self.fitted:
                bonus = self.fitted.familiarity_bonus(codes[None])[0]
            likeness = self._rule(split_views(vectors, self._views)[0], bonus)
        if self._rejection is None:
            return likeness - self._threshold
        scores = self._rejection(vectors)
        return torch.minimum(likeness - self._threshold, scores[:, :-1].amax(1) - scores[:, -1])


def folds(members: Tensor, groups: Ids, enough: int = _ENOUGH_HELD_OUT) -> list[Tensor]:
    """Masks that each keep most supports of every class, and near copies on one side."""
    labels = members.argmax(0).cpu().numpy()
    # Each class's groups are dealt out in turn, starting where the last class stopped.
    _, firsts, kinds = np.unique(groups, return_index=True, return_inverse=True)
    turns = np.argsort(np.argsort(firsts))[kinds] % _FOLDS
    masks: list[Tensor] = []
    held = 0
    for fold in range(_FOLDS):
        is_kept = turns != fold
        while (is_lost := ~np.isin(labels, labels[is_kept])).any():
            is_kept |= np.isin(groups, groups[is_lost])
        if not is_kept.all() and held < enough:
            masks.append(torch.from_numpy(is_kept).to(members.device))
            held += int((~is_kept).sum())
    return masks
