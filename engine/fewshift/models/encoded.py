"""An editable episode, checked and encoded for one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.copies import copy_groups
from fewshift.data.dataset import NONE, Dataset, Ids, Photo, Skipped, UnreadableClass
from fewshift.data.index import check_images
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.errors import FewshiftError
from fewshift.heads.inputs import membership
from fewshift.heads.kernel import thinned
from fewshift.heads.learner import Learner
from fewshift.jobs import JobContext
from fewshift.models.classifier import (
    DEFAULT_STRICTNESS,
    Classifier,
    Lesson,
    Verdicts,
    learns_from_unlabelled,
)
from fewshift.models.model import Model
from fewshift.models.scoring import Scores, query_codes, score_codes, support_codes
from fewshift.models.source import MapReader, Source, stored_maps

_MOST_CACHED_BYTES = 2**28
_MOST_UNLABELLED = 1200
"""Of a larger folder, evenly spaced photos are learned from, which keeps refitting quick."""
_MOST_CHANGED = 400
_QUERIES_AT_ONCE = 2048


class TooFewClasses(FewshiftError):
    def __init__(self) -> None:
        super().__init__("Give at least two classes a readable support photo each.")


@dataclass(frozen=True, eq=False)
class EncodedEpisode:
    """The readable photos of an episode. Supports are listed class by class."""

    model: Model
    classes: tuple[str, ...]
    counts: list[int]
    supports: tuple[Photo, ...]
    """Each is labelled with the class that it supports."""
    source: Source
    support_table: Dataset
    support_codes: Tensor
    support_pooled: Tensor
    """The backbone's own vectors."""
    support_groups: Ids
    """The same for near copies."""
    queries: tuple[Photo, ...]
    query_table: Dataset
    """It has no labels and no attributes."""
    query_codes: Tensor
    query_pooled: Tensor
    skipped: tuple[Skipped, ...]

    @property
    def members(self) -> Tensor:
        return membership(self.counts, self.model.device)

    @property
    def distinct_supports(self) -> Ids:
        """The rows of the first of each class's near copies."""
        keys = self.support_groups * len(self.classes) + self.support_table.class_ids
        return np.sort(np.unique(keys, return_index=True)[1])

    @property
    def query_digests(self) -> Ids:
        return self.query_table.digests

    @property
    def is_support(self) -> NDArray[np.bool_]:
        """For each query, whether the same image is also a support."""
        return np.isin(self.query_digests, self.support_table.digests)

    def with_queries(self, photos: Sequence[Photo], context: JobContext) -> "EncodedEpisode":
        queries, digests, skipped = _readable(photos, context)
        if not queries:
            return replace(self, skipped=self.skipped + skipped)
        table = photo_table([Photo(query.path) for query in queries], digests)
        codes = _remembered_codes(self.model, table, context)
        return replace(
            self,
            queries=queries,
            query_table=table,
            query_codes=codes,
            query_pooled=_pooled(self.model, table, codes, context),
            skipped=self.skipped + skipped,
        )

    def logits(self, context: JobContext, codes: Tensor | None = None) -> Scores:
        """``[queries, classes]``, for the episode's own queries unless given other ``codes``."""
        codes = self.query_codes if codes is None else codes
        if not len(codes):
            return np.zeros((0, len(self.classes)), np.float32)
        scores = score_codes(
            self.model.method,
            self.support_codes,
            np.arange(len(self.supports))[None],
            self.counts,
            codes,
            np.arange(len(codes))[None],
            context,
            seed=abs(int(self.query_digests.sum())),
        )
        return scores.reshape(scores.shape[1:])

    def with_sample(
        self, paths: Sequence[str], context: JobContext, most: int = _MOST_UNLABELLED
    ) -> tuple["EncodedEpisode", Tensor]:
        """Evenly spaced queries, and the row of each picture among them that is no support."""
        spaced = np.unique(np.linspace(0, len(paths) - 1, min(most, len(paths)), dtype=int))
        photos = self._without_queries().with_queries(
            [Photo(paths[row]) for row in spaced.tolist()], context
        )
        _, firsts = np.unique(photos.query_digests, return_index=True)
        return photos, torch.from_numpy(firsts[~photos.is_support[firsts]])

    def lesson(self, context: JobContext, others: OtherPhotos | None = None) -> Lesson:
        """Unreadable photos among ``others`` are passed over, and so are the supports."""
        others = others or OtherPhotos()
        wanted = _MOST_UNLABELLED if learns_from_unlabelled(self.model.method) else 0
        unlabelled, new = self.with_sample(others.unlabelled, context, wanted)
        rejected, foreign = self.with_sample(others.rejected, context)
        return Lesson(
            self.support_codes,
            self.support_pooled,
            self.members,
            self.support_groups,
            unlabelled.query_codes[new],
            rejected.query_pooled[foreign],
            tuple(self._changed(change, others, context) for change in self.model.robust_to),
        )

    def _changed(self, change: str, others: OtherPhotos, context: JobContext) -> Lesson:
        is_kept = torch.zeros(len(self.supports), dtype=torch.bool)
        is_kept[thinned(self.members, _MOST_CHANGED).cpu()] = True
        episode = Episode(self.parted(is_kept).supports)
        rejected = OtherPhotos(rejected=others.rejected[-_MOST_CHANGED:])
        return encode_episode(self.model.seeing(change), episode, context).lesson(context, rejected)

    def parted(self, is_kept: Tensor) -> Episode:
        """The supports that ``is_kept`` marks, with the others as queries."""
        kept = [*compress(self.supports, is_kept.tolist())]
        by_class = {name: tuple(p for p in kept if p.label == name) for name in self.classes}
        return Episode(by_class, (*compress(self.supports, (~is_kept).tolist()),))

    def loose_photos(self, others: OtherPhotos, context: JobContext) -> list[Photo]:
        loose, rows = self.with_loose(others, context)
        return [loose.queries[row] for row in rows]

    def with_loose(
        self, others: OtherPhotos, context: JobContext, most: int = _MOST_UNLABELLED
    ) -> tuple["EncodedEpisode", list[int]]:
        """Evenly spaced unlabelled photos, and the row of each picture that has no answer."""
        loose, rows = self.with_sample(others.unlabelled, context, most)
        rejected = set(others.rejected)
        return loose, [r for r in sorted(rows.tolist()) if loose.queries[r].path not in rejected]

    def classifier(self, context: JobContext, others: OtherPhotos | None = None) -> Classifier:
        model, lesson = self.model, self.lesson(context, others)
        with context.watched():
            return Classifier(
                model.method, model.extractor.backbone, lesson, is_calibrated=bool(model.run)
            )

    @torch.no_grad()
    def verdicts(
        self, classifier: Classifier, context: JobContext, strictness: float = DEFAULT_STRICTNESS
    ) -> Verdicts:
        logits = None if classifier.fitted else torch.from_numpy(self.logits(context))
        parts = []
        for start in range(0, max(1, len(self.queries)), _QUERIES_AT_ONCE):
            context.check()
            rows = slice(start, start + _QUERIES_AT_ONCE)
            codes = self.query_codes[rows]
            own = classifier.score(codes[None])[0] if logits is None else logits[rows]
            own = own.to(self.model.device)
            parts.append(classifier.judge(own, codes, self.query_pooled[rows], strictness))
        return Verdicts(*map(torch.cat, zip(*parts, strict=True)))

    def _without_queries(self) -> "EncodedEpisode":
        return replace(
            self,
            queries=(),
            query_table=photo_table([], self.query_digests[:0]),
            query_codes=self.query_codes[:0],
            query_pooled=self.query_pooled[:0],
        )


def encode_episode(model: Model, episode: Episode, context: JobContext) -> EncodedEpisode:
    given = [
        Photo(photo.path, name, photo.attribute)
        for name, photos in episode.supports.items()
        for photo in photos
    ]
    supports, digests, skipped = _readable(given, context)
    counts = Counter(photo.label for photo in supports)
    for name, photos in episode.supports.items():
        if photos and name not in counts:
            raise UnreadableClass(name, next(s for s in skipped if s.path == photos[0].path))
    if len(counts) < 2:
        raise TooFewClasses
    table, rows = photo_table(supports, digests), np.arange(len(supports))
    source = support_source(model, table, context)
    codes = support_codes(model.method, source, rows, context)
    pooled = _pooled(model, table, codes, context)
    return EncodedEpisode(
        model=model,
        classes=tuple(counts),
        counts=list(counts.values()),
        supports=supports,
        source=source,
        support_table=table,
        support_codes=codes,
        support_pooled=pooled,
        support_groups=copy_groups(table.paths, digests, context),
        queries=(),
        query_table=photo_table([], digests[:0]),
        # None yet, but of the shape that this method gives them.
        query_codes=_remembered_codes(model, photo_table(supports[:1], digests[:1]), context)[:0],
        query_pooled=pooled[:0],
        skipped=skipped,
    ).with_queries(episode.queries, context)


def encode_photos(
    model: Model, paths: Sequence[str], context: JobContext
) -> tuple[Dataset, Tensor, Tensor, tuple[Skipped, ...]]:
    """Without any supports: the readable photos, their codes and vectors, and the rest."""
    photos, digests, skipped = _readable([*map(Photo, paths)], context)
    table = photo_table(photos, digests)
    if not photos:
        return table, torch.zeros(0, 0), torch.zeros(0, 0), skipped
    codes = _remembered_codes(model, table, context)
    return table, codes, _pooled(model, table, codes, context), skipped


def _readable(
    photos: Sequence[Photo], context: JobContext
) -> tuple[tuple[Photo, ...], Ids, tuple[Skipped, ...]]:
    checked = check_images([photo.path for photo in photos], context)
    readable = [not isinstance(result, Skipped) for result in checked]
    skipped = tuple(result for result in checked if isinstance(result, Skipped))
    return (
        tuple(compress(photos, readable)),
        np.array([*compress(checked, readable)], np.int64),
        skipped,
    )


def support_source(model: Model, table: Dataset, context: JobContext) -> Source:
    vocabulary = model.vocabulary(table, np.arange(len(table)), context)
    return Source(_maps(model, table, context), vocabulary)


def _maps(model: Model, table: Dataset, context: JobContext) -> MapReader:
    rows = np.arange(len(table))
    return stored_maps(model.extractor, table, rows, whole=model.needs.maps, context=context)


def _pooled(model: Model, table: Dataset, codes: Tensor, context: JobContext) -> Tensor:
    if isinstance(model.method, Learner):
        return model.method.vectors(codes)
    digests = table.digests.tolist()
    vectors = model.extractor.features(table.paths, digests, maps=False, context=context)
    return torch.from_numpy(vectors).flatten(1).to(model.device)


def photo_table(photos: Sequence[Photo], digests: Ids) -> Dataset:
    classes = {name: i for i, name in enumerate(dict.fromkeys(p.label for p in photos))}
    named = dict.fromkeys(photo.attribute for photo in photos if photo.attribute)
    attributes = {name: i for i, name in enumerate(named)}
    return Dataset(
        name="",
        source=Path(),
        layout="",
        paths=tuple(photo.path for photo in photos),
        digests=digests,
        classes=tuple(classes),
        class_ids=np.array([classes[photo.label] for photo in photos]),
        attributes=tuple(attributes),
        attribute_ids=np.array([attributes.get(photo.attribute, NONE) for photo in photos]),
        split_ids=np.full(len(photos), NONE),
    )


def _remembered_codes(model: Model, table: Dataset, context: JobContext) -> Tensor:
    keys = table.digests.tolist()
    cache = model.query_codes
    codes = {key: code for key in keys if (code := cache.get(key)) is not None}
    if missing := [position for position, key in enumerate(keys) if key not in codes]:
        fresh = query_codes(model.method, _maps(model, table, context), np.array(missing), context)
        codes |= zip((keys[position] for position in missing), fresh, strict=True)
        if (len(cache) + len(fresh)) * fresh[0].nbytes > _MOST_CACHED_BYTES:
            cache.clear()
        cache.update(codes)
    return torch.stack([codes[key] for key in keys])
