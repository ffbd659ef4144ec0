"""An editable episode, checked and encoded for one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.dataset import NONE, Dataset, Ids, Photo, Skipped
from fewshift.data.index import check_images
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.model import Model
from fewshift.models.scoring import Scores, query_codes, score_codes, support_codes
from fewshift.models.source import Source

_MOST_CACHED_BYTES = 2**28


class TooFewClasses(FewshiftError):
    def __init__(self) -> None:
        super().__init__("Give at least two classes a readable support photo each.")


@dataclass(frozen=True, eq=False)
class EncodedEpisode:
    """The readable photos of an episode: supports first, class by class, then queries."""

    model: Model
    classes: tuple[str, ...]
    counts: list[int]
    supports: tuple[Photo, ...]
    """Each is labelled with the class that it supports."""
    queries: tuple[Photo, ...]
    table: Dataset
    """One row per photo, in which no query has a label or an attribute."""
    skipped: tuple[Skipped, ...]
    source: Source
    support_codes: Tensor
    query_codes: Tensor

    @property
    def query_digests(self) -> Ids:
        return self.table.digests[len(self.supports) :]

    @property
    def is_support(self) -> NDArray[np.bool_]:
        """For each query, whether the same image is also a support."""
        return np.isin(self.query_digests, self.table.digests[: len(self.supports)])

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
            lambda _: context.check(),
        )
        return scores.reshape(scores.shape[1:])

    def probabilities(self, context: JobContext) -> Scores:
        return torch.from_numpy(self.logits(context)).softmax(1).numpy()


def encode_episode(model: Model, episode: Episode, context: JobContext) -> EncodedEpisode:
    given = [
        Photo(photo.path, name, photo.attribute)
        for name, photos in episode.supports.items()
        for photo in photos
    ]
    checked = check_images([photo.path for photo in (*given, *episode.queries)], context)
    readable = [not isinstance(result, Skipped) for result in checked]
    supports = tuple(compress(given, readable))
    queries = tuple(compress(episode.queries, readable[len(given) :]))
    counts = Counter(photo.label for photo in supports)
    if len(counts) < 2:
        raise TooFewClasses
    digests = np.array(list(compress(checked, readable)), np.int64)
    table = photo_table([*supports, *(Photo(query.path) for query in queries)], digests)
    support_rows, query_rows = np.split(np.arange(len(table)), [len(supports)])
    source = model.source(table, support_rows, query_rows, context, preload=False)
    codes = support_codes(model.method, source, support_rows, context)
    return EncodedEpisode(
        model,
        tuple(counts),
        list(counts.values()),
        supports,
        queries,
        table,
        tuple(result for result in checked if isinstance(result, Skipped)),
        source,
        codes,
        _remembered_codes(model, source, query_rows, digests, context) if queries else codes[:0],
    )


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


def _remembered_codes(
    model: Model, source: Source, rows: Ids, digests: Ids, context: JobContext
) -> Tensor:
    keys = digests[rows].tolist()
    cache = model.query_codes
    codes = {key: code for key in keys if (code := cache.get(key)) is not None}
    if missing := [position for position, key in enumerate(keys) if key not in codes]:
        fresh = query_codes(model.method, source, rows[missing], context)
        codes |= zip((keys[position] for position in missing), fresh, strict=True)
        if (len(cache) + len(fresh)) * fresh[0].nbytes > _MOST_CACHED_BYTES:
            cache.clear()
        cache.update(codes)
    return torch.stack([codes[key] for key in keys])
