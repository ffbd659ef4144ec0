"""Predictions for many unlabelled photos, the least certain first."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fewshift.analysis.predictions import Prediction
from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET, JobContext, Partial

if TYPE_CHECKING:
    from fewshift.models.model import Model

_FEWEST, _MOST = 8, 2048
_SECONDS_PER_CHUNK = 0.5


@dataclass(frozen=True, eq=False)
class Guesses:
    by_path: Mapping[str, Prediction] = field(default_factory=dict)
    """The least certain first."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why, by path."""


class _Unheard(JobContext):
    """Stops with the job, but keeps each chunk's own progress out of the job's."""

    def __init__(self, job: JobContext) -> None:
        super().__init__()
        self._job = job

    def check(self) -> None:
        self._job.check()


def guess_labels(
    model: "Model",
    episode: Episode,
    paths: Sequence[str],
    strictness: float,
    context: JobContext = QUIET,
    seen: Collection[str] = (),
) -> Guesses:
    """Classify ``paths`` by the episode's supports, reporting a `Partial` as chunks finish.

    Photos ``seen`` by this model have cached features, so they go first and in large chunks.
    """
    from fewshift.models.classify import predictions_of
    from fewshift.models.encoded import encode_episode

    supports = encode_episode(model.for_own_photos(), Episode(episode.supports), context)
    quiet = _Unheard(context)
    photos = [Photo(path) for path in sorted(paths, key=lambda path: path not in seen)]
    cached = sum(path in seen for path in paths)
    rows: list[Prediction] = []
    unreadable: dict[str, str] = {}
    guesses, done, size = Guesses(), 0, _FEWEST
    while done < len(photos):
        context.progress("Labelling photos", done, len(photos))
        started, is_new = time.monotonic(), done >= cached
        chunk = photos[done : done + (size if is_new else min(_MOST, cached - done))]
        encoded = supports.with_queries(chunk, quiet)
        rows += predictions_of(encoded, episode, quiet, strictness).rows
        unreadable |= {item.path: item.reason for item in encoded.skipped[len(supports.skipped) :]}
        done += len(chunk)
        if is_new:
            is_quick = time.monotonic() - started < _SECONDS_PER_CHUNK
            size = min(_MOST, size * 2) if is_quick else max(_FEWEST, size // 2)
        if done >= cached:
            rows.sort(key=lambda row: row.confidence)
            guesses = Guesses({row.photo.path: row for row in rows}, dict(unreadable))
            context.report(Partial(guesses))
    return guesses
