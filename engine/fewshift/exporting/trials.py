"""Refitting without some of the labelled photos, to see how it does on those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import JobContext
from fewshift.models.classifier import folds
from fewshift.models.classify import classify_episode
from fewshift.models.encoded import EncodedEpisode
from fewshift.results.predictions import Predictions


@dataclass(frozen=True, eq=False)
class Trial:
    is_kept: Tensor
    """By support."""
    held_out: NDArray[np.float32]
    """The probabilities of the supports that were left out."""
    unlabelled: Predictions


def loose_photos(supports: EncodedEpisode, others: OtherPhotos, context: JobContext) -> list[Photo]:
    """Evenly spaced unlabelled photos: readable, each picture once, and none that has an answer."""
    loose, rows = supports.with_sample(others.unlabelled, context)
    photos = (loose.queries[row] for row in sorted(rows.tolist()))
    rejected = set(others.rejected)
    return [photo for photo in photos if photo.path not in rejected]


def trials(
    supports: EncodedEpisode, loose: list[Photo], others: OtherPhotos, context: JobContext
) -> Iterator[Trial]:
    """A photo that is left out teaches nothing, not even as an unlabelled one."""
    masks = folds(supports.members.cpu(), supports.support_groups)
    others = replace(others, unlabelled=[photo.path for photo in loose])
    for done, is_kept in enumerate(masks):
        context.progress("Measuring the accuracy", done, len(masks))
        kept = [*compress(supports.supports, is_kept.tolist())]
        held = [*compress(supports.supports, (~is_kept).tolist())]
        by_class = {name: tuple(p for p in kept if p.label == name) for name in supports.classes}
        episode = Episode(by_class, (*held, *loose))
        found = classify_episode(supports.model, episode, context.part(), others=others)
        rest = slice(len(held), None)
        yield Trial(
            is_kept,
            found.probabilities[: len(held)],
            replace(found, rows=found.rows[rest], probabilities=found.probabilities[rest]),
        )
