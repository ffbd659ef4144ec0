"""The examples beside the unlabelled photos, as the gaps and the shortcuts both read them."""

from dataclasses import dataclass, replace

import numpy as np

from fewshift.data.dataset import Ids, Photo
from fewshift.episodes.episode import Episode, Teaching
from fewshift.explain.attributes.looks import Array, Looks, Mask, read_looks
from fewshift.features.qualities import Measures, qualities_of
from fewshift.jobs import JobContext
from fewshift.models.encoded import encode_episode, photo_table
from fewshift.models.model import Model

_MOST_SURVEYED = 5000


@dataclass(frozen=True, eq=False)
class Survey:
    """The examples come first, and near copies among them count once."""

    looks: Looks
    """An unlabelled photo has the class that it is predicted to be of."""
    is_example: Mask
    qualities: Measures
    confidence: Array
    """That it is of that class. An example's is 1."""
    is_unknown: Mask

    @property
    def classes(self) -> Ids:
        return self.looks.photos.class_ids

    def photos(self, rows: Ids) -> tuple[Photo, ...]:
        return tuple(map(self.looks.photos.photo, rows.tolist()))


def in_turn(classes: Ids) -> Ids:
    """For photos listed class by class: the first row of each class, then the second, and so on."""
    return np.argsort(np.arange(len(classes)) - np.searchsorted(classes, classes), kind="stable")


def take_survey(model: Model, teaching: Teaching, context: JobContext) -> Survey:
    supports = encode_episode(model, Episode(teaching.episode.supports), context)
    loose, rows = supports.with_loose(teaching.others, context, _MOST_SURVEYED)
    verdicts = loose.verdicts(
        supports.classifier(context, teaching.others), context, teaching.strictness
    )
    nearest = verdicts.probabilities.argmax(1)[rows].tolist()
    distinct = supports.distinct_supports
    photos = [supports.supports[row] for row in distinct.tolist()]
    photos += (
        Photo(loose.queries[r].path, supports.classes[c])
        for r, c in zip(rows, nearest, strict=True)
    )
    digests = np.concatenate([supports.support_table.digests[distinct], loose.query_digests[rows]])
    table = photo_table([replace(photo, attribute="") for photo in photos], digests)
    return Survey(
        read_looks(model.extractor, table, context),
        np.arange(len(photos)) < len(distinct),
        qualities_of([*zip(table.paths, digests.tolist(), strict=True)], context),
        np.concatenate([np.ones(len(distinct)), verdicts.confidence[rows].cpu()], dtype=np.float32),
        np.concatenate([np.zeros(len(distinct), bool), verdicts.unknown[rows].cpu()]),
    )
