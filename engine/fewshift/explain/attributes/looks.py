"""What is known of how each photo looks, apart from its class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.data.dataset import Dataset, Ids
from fewshift.features.backbones import BackboneRecord
from fewshift.features.extraction import Extractor
from fewshift.features.qualities import Measures, qualities_of
from fewshift.heads.kernel import split_views, unit_views
from fewshift.jobs import JobContext
from fewshift.models.model import views_of
from fewshift.runtime.devices import seeded
from fewshift.runtime.parallel import in_batches
from fewshift.words.attributes import vocabulary_vectors
from fewshift.words.tower import noun_vectors, tower_of

Array = NDArray[np.float32]
Mask = NDArray[np.bool_]

_MOST_SAMPLED, _FEWEST_OF_A_CLASS = 1500, 15
_DIRECTIONS = 48
_PHOTOS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Looks:
    photos: Dataset
    record: BackboneRecord
    sample: Ids
    """The rows from which groups are learned and named."""
    points: Array
    """``[photos, directions]``: each photo less its class, along what varies most in classes."""
    tops: NDArray[np.float16]
    """The backbone's pooled vectors, at unit length."""
    qualities: Measures
    """Of the sample."""
    words: Array | None = None
    """``[photos, terms]`` logits for the vocabulary, if the backbone has a text tower."""
    is_everyday: bool = False
    """Words for poses and places mean nothing on pictures from instruments."""

    @cached_property
    def classes(self) -> Ids:
        return np.unique(self.photos.class_ids, return_inverse=True)[1]

    def logits(self, phrases: Array) -> Array:
        scaled = tower_of(self.record).logit_scale * phrases.T
        parts = np.array_split(self.tops, 1 + len(self.tops) // _PHOTOS_AT_ONCE)
        return np.concatenate([part.astype(np.float32) @ scaled for part in parts])


def read_looks(extractor: Extractor, photos: Dataset, context: JobContext) -> Looks:
    """Reads the photos' classes, and never their attributes."""
    views, paths, digests = views_of(extractor), photos.paths, photos.digests
    extractor.extract(paths, digests.tolist(), maps=False, context=context)

    def vectors(rows: list[int]) -> torch.Tensor:
        context.progress("Comparing photos")
        known = [paths[row] for row in rows], digests[rows].tolist()
        features = extractor.features(*known, maps=False, context=context)
        return unit_views(torch.from_numpy(features).flatten(1).float(), views)

    sample = _sample(photos.class_ids)
    rest = torch.from_numpy(less_class(vectors(sample.tolist()).numpy(), photos.class_ids[sample]))
    spreads = [
        part.square().sum(1).mean().sqrt().clamp_min(1e-6).expand(part.shape[1])
        for part in split_views(rest, views)
    ]
    scales = 1 / torch.cat(spreads) / len(views) ** 0.5
    with seeded(0):
        axes = torch.svd_lowrank(rest * scales, min(_DIRECTIONS, *rest.shape), niter=2)[2]
    points, tops = [], []
    for rows in in_batches(range(len(photos)), _PHOTOS_AT_ONCE):
        units = vectors([*rows])
        points.append((units @ (scales[:, None] * axes)).numpy())
        tops.append(split_views(units, views)[0].half().numpy())
    record = extractor.backbone.record
    looks = Looks(
        photos,
        record,
        sample,
        less_class(np.concatenate(points), photos.class_ids),
        np.concatenate(tops),
        qualities_of([(paths[row], int(digests[row])) for row in sample.tolist()], context),
    )
    if not extractor.backbone.has_text_tower:
        return looks
    likeness = looks.tops[sample].mean(0, np.float32) @ noun_vectors(record, context).mean(0)
    limit = tower_of(record).everyday_likeness
    words = looks.logits(vocabulary_vectors(record, context))
    return replace(looks, words=words, is_everyday=bool(limit == -1 or likeness < limit))


def less_class(values: Array, classes: Ids) -> Array:
    """Each row less the mean of its class."""
    rest = values.astype(np.float32)
    order = np.argsort(classes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        rest[rows] -= rest[rows].mean(0)
    return rest


def _sample(classes: Ids) -> Ids:
    """Of very many classes it takes only some, since a lone photo shows nothing that varies."""
    generator = np.random.default_rng(0)
    if len(classes) <= _MOST_SAMPLED:
        return np.arange(len(classes))
    order = generator.permutation(len(classes))
    turns = generator.permutation(classes.max() + 1)[classes[order]]
    order = order[np.argsort(turns, kind="stable")]
    _, firsts, counts = np.unique(np.sort(turns), return_index=True, return_counts=True)
    places = np.arange(len(order)) - np.repeat(firsts, counts)
    each = max(_FEWEST_OF_A_CLASS, np.sort(places)[_MOST_SAMPLED - 1] + 1)
    return np.sort(order[places < each][:_MOST_SAMPLED])
