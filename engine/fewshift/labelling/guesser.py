"""The project's classifier, completed by names for the classes that have no example yet."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import NONE, Photo, Skipped
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import JobContext

if TYPE_CHECKING:
    from fewshift.models.model import Model

Chances = NDArray[np.float32]

GUESS = np.dtype(
    [
        ("nearest", np.int32),
        ("second", np.int32),
        ("confidence", np.float32),
        ("familiarity", np.float32),
        ("is_unknown", bool),
        ("is_support", bool),
        ("digest", np.int64),
    ]
)
"""A photo that has not been read has `NONE` as its nearest class. While nothing tells the classes
apart, the nearest is one past the last."""

_MOST_COMPARED = 256
_NAME_SCALES = np.linspace(0.02, 1, 25)
"""Shares of the text tower's own logit scale, one of which suits the folder."""
_ODDS_PER_FAMILIARITY, _USUAL_FAMILIARITY = 6.0, 0.1
_LIKE_A_REJECTED = 0.5


class Part(NamedTuple):
    paths: Sequence[str]
    table: NDArray[np.void]
    probabilities: Chances
    skipped: Sequence[Skipped]


class Guesser:
    def __init__(
        self,
        model: "Model",
        episode: Episode,
        others: OtherPhotos,
        strictness: float,
        context: JobContext,
    ) -> None:
        from fewshift.models.encoded import encode_episode

        self._model, self._strictness = model, strictness
        self.classes = tuple(episode.supports)
        self._is_shown = np.array([bool(held) for held in episode.supports.values()], bool)
        self._fitted = None
        if self._is_shown.sum() > 1:
            supports = encode_episode(model, Episode(episode.supports), context)
            self._fitted = supports, supports.classifier(context.part(), others)
        self._is_complete = self._fitted is not None and self._is_shown.all()
        if not self._is_complete:
            self._read_names(episode, context.part())
            self._read_rejected(others, context.part())

    def guess(self, paths: Sequence[str], context: JobContext) -> Part:
        from fewshift.models.encoded import encode_photos

        if self._fitted:
            supports, classifier = self._fitted
            encoded = supports.with_queries([*map(Photo, paths)], context)
            photos, pooled = encoded.query_table, encoded.query_pooled
            skipped = encoded.skipped[len(supports.skipped) :]
        else:
            photos, _, pooled, skipped = encode_photos(self._model, paths, context)
        table = np.zeros(len(photos), GUESS)
        chances = np.zeros((len(photos), len(self.classes)), np.float32)
        if not len(photos):
            return Part((), table, chances, skipped)
        table["digest"], chances[:, self._is_shown] = photos.digests, 1
        if self._fitted:
            verdicts = encoded.verdicts(classifier, context, self._strictness)
            chances[:, self._is_shown] = verdicts.probabilities.cpu()
            table["confidence"] = verdicts.confidence.cpu()
            table["familiarity"] = verdicts.familiarity.cpu()
            table["is_unknown"], table["is_support"] = verdicts.unknown.cpu(), encoded.is_support
        if self.classes and not self._is_complete:
            self._add_named(table, chances, pooled.cpu().numpy())
        ranks = np.argsort(-chances, 1, kind="stable")
        table["second"] = ranks[:, 1] if len(self.classes) > 1 else NONE
        if self._is_shown.any() or self._names is not None:
            table["nearest"] = ranks[:, 0]
        else:
            table["nearest"], table["second"] = len(self.classes), NONE
            table["is_unknown"], table["confidence"] = True, 0
        return Part(photos.paths, table, chances, skipped)

    def _read_names(self, episode: Episode, context: JobContext) -> None:
        """Names count for as much as the examples bear them out."""
        from scipy.special import log_softmax, softmax

        from fewshift.words.tower import name_vectors, tower_of

        each = max(1, _MOST_COMPARED // max(1, len(self.classes)))
        held = enumerate(episode.supports.values())
        ids = {photo.path: index for index, photos in held for photo in photos[:each]}
        paths, self._examples = self._vectors([*ids], context)
        model, self._names = self._model, None
        if not (self.classes and model.needs.text_tower and model.method.shape.text_tower):
            return
        record = model.extractor.backbone.record
        self._names = tower_of(record).logit_scale * name_vectors(record, self.classes, context)
        evidence = np.zeros(len(_NAME_SCALES))
        if paths:
            logits = _NAME_SCALES[:, None, None] * self._name_logits(self._examples)
            right = log_softmax(logits, 2)[:, np.arange(len(paths)), [ids[p] for p in paths]]
            evidence = right.sum(1)
        self._names = self._names * float(softmax(evidence) @ _NAME_SCALES)

    def _name_logits(self, vectors: Chances) -> Chances:
        if self._names is None:
            return np.zeros((len(vectors), len(self.classes)), np.float32)
        logits: Chances = unit(vectors[:, : self._names.shape[1]]) @ self._names.T
        return logits

    def _read_rejected(self, others: OtherPhotos, context: JobContext) -> None:
        _, self._rejected = self._vectors(others.rejected[-_MOST_COMPARED:], context)
        if len(self._rejected):
            folder = others.unlabelled
            _, usual = self._vectors(folder[:: 1 + len(folder) // _MOST_COMPARED], context)
            seen = [part for part in (usual, self._examples, self._rejected) if len(part)]
            self._centre = np.concatenate(seen).mean(0)

    def _vectors(self, paths: Sequence[str], context: JobContext) -> tuple[Sequence[str], Chances]:
        from fewshift.models.encoded import encode_photos

        photos, _, pooled, _ = encode_photos(self._model, paths, context)
        return photos.paths, pooled.cpu().numpy()

    def _add_named(self, table: NDArray[np.void], chances: Chances, vectors: Chances) -> None:
        """Names share a photo out between the classes with examples and those without."""
        from scipy.special import softmax

        is_shown, logits = self._is_shown, self._name_logits(vectors)
        if self._fitted:
            odds = _ODDS_PER_FAMILIARITY * (table["familiarity"] - _USUAL_FAMILIARITY)
            logits[:, is_shown] += odds[:, None]
        else:
            logits[:, is_shown] += 0.01  # A class that has been seen wins a tie.
        by_name = softmax(logits, 1)
        share = by_name[:, is_shown].sum(1)
        chances[:] = np.where(is_shown, chances * share[:, None], by_name)
        is_named = ~is_shown[chances.argmax(1)]
        own = table["confidence"] * share if self._fitted else share
        if len(self.classes) == 1:  # Nothing has been compared with it.
            own = share / 2
        table["confidence"] = np.where(is_named, chances.max(1), own)
        table["is_unknown"] &= ~is_named
        if len(self._rejected) and self._strictness:
            table["is_unknown"] |= self._is_like_rejected(vectors) & (is_named | (not self._fitted))

    def _is_like_rejected(self, vectors: Chances) -> NDArray[np.bool_]:
        def likeness(others: Chances) -> Chances:
            nearest: Chances = (unit(vectors - self._centre) @ unit(others - self._centre).T).max(1)
            return nearest

        to_classes = likeness(self._examples) if len(self._examples) else 0
        is_like: NDArray[np.bool_] = likeness(self._rejected) > np.maximum(
            to_classes, _LIKE_A_REJECTED
        )
        return is_like


def unit(vectors: Chances) -> Chances:
    scaled: Chances = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return scaled
