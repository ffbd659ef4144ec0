"""Refitting without some of the labelled photos, to see how it does on those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import OtherPhotos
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


def trials(
    supports: EncodedEpisode, loose: list[Photo], others: OtherPhotos, context: JobContext
) -> Iterator[Trial]:
    """A photo that is left out teaches nothing, not even as an unlabelled one."""
    masks = folds(supports.members.cpu(), supports.support_groups)
    others = replace(others, unlabelled=[photo.path for photo in loose])
    for done, is_kept in enumerate(masks):
        context.progress("Measuring the accuracy", done, len(masks))
        part = supports.parted(is_kept)
        episode, held = replace(part, queries=(*part.queries, *loose)), part.queries
        found = classify_episode(supports.model, episode, context.part(), others=others)
        rest = slice(len(held), None)
        yield Trial(
            is_kept,
            found.probabilities[: len(held)],
            replace(found, rows=found.rows[rest], probabilities=found.probabilities[rest]),
        )
