"""Predictions for many unlabelled photos, the least certain first."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import NONE, Ids, Photo
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import QUIET, JobContext, Partial
from fewshift.labelling.paths import Chosen, PathList
from fewshift.results.predictions import Prediction

if TYPE_CHECKING:
    from fewshift.models.model import Model

_FEWEST, _MOST = 8, 2048
_FEW_NEW = 20
"""One new photo among this many is not worth a first look."""
_SECONDS_PER_CHUNK = 0.5
_WORK_PER_REPORT = 20
"""Ranking is not linear, so it waits until guessing has taken this many times as long."""

GUESS = np.dtype(
    [
        ("nearest", np.int32),
        ("confidence", np.float32),
        ("familiarity", np.float32),
        ("is_unknown", bool),
        ("is_support", bool),
    ]
)
"""A photo that has no guess has `NONE` as its nearest class."""


class Guesses(Mapping[str, Prediction]):
    """By path, the least certain first. They are held by column, for the sake of large folders."""

    def __init__(
        self,
        classes: Sequence[str] = (),
        paths: PathList | None = None,
        table: NDArray[np.void] | None = None,
        unreadable: Mapping[str, str] | None = None,
    ) -> None:
        self._classes, self._paths = classes, paths or PathList()
        self._table = np.zeros(0, GUESS) if table is None else table
        self.unreadable = unreadable or {}
        """Why, by path."""
        rows = np.flatnonzero(self._table["nearest"] != NONE)
        ranks = self._table["confidence"][rows].argsort(kind="stable")
        self.ranked = Chosen(self._paths, rows[ranks])
        self._labels = np.where(self._table["is_unknown"], len(classes), self._table["nearest"])

    def __len__(self) -> int:
        return len(self.ranked)

    def __iter__(self) -> Iterator[str]:
        return map(self._paths.__getitem__, self.ranked.rows.tolist())

    def __getitem__(self, path: str) -> Prediction:
        row = self._table[self._paths.places[path]]
        nearest, confidence, familiarity, is_unknown, is_support = row.item()
        if nearest == NONE:
            raise KeyError(path)
        name = self._classes[nearest]
        label = None if is_unknown else name
        return Prediction(Photo(path), label, confidence, name, None, None, is_support, familiarity)

    def counts(self, chosen: Chosen) -> Counter[str | None]:
        """How many of ``chosen``, a part of `ranked`, have each label. None is unknown."""
        sizes = np.bincount(self._labels[chosen.rows], minlength=len(self._classes) + 1)
        return Counter(dict(zip((*self._classes, None), sizes.tolist(), strict=True)))

    def labelled(self, chosen: Chosen, label: str | None) -> Chosen:
        wanted = [*self._classes, None, label].index(label)
        return Chosen(self._paths, chosen.rows[self._labels[chosen.rows] == wanted])

    def split(self, paths: PathList) -> tuple[Ids, Ids]:
        """The rows of ``paths`` that have a guess here, and the others."""
        is_guessed = np.zeros(len(paths), bool)
        is_guessed[self.ranked.rows if paths is self._paths else paths.rows_of(self)] = True
        return np.flatnonzero(is_guessed), np.flatnonzero(~is_guessed)


def guess_labels(
    model: "Model",
    episode: Episode,
    paths: PathList,
    strictness: float,
    context: JobContext = QUIET,
    earlier: Guesses | None = None,
    rejected: Sequence[str] = (),
) -> Guesses:
    """Classify ``paths`` by the episode's supports, reporting a `Partial` as chunks finish.

    Photos that this model guessed ``earlier`` have cached features, so they go first and in large
    chunks. A method that takes no slices gets all the photos as one chunk.
    """
    from fewshift.models.classifier import learns_from_unlabelled
    from fewshift.models.encoded import encode_episode

    earlier = Guesses() if earlier is None else earlier
    supports = encode_episode(model, Episode(episode.supports), context)
    quiet = context.part()  # Each chunk's own progress stays out of the job's.
    cached, new = earlier.split(paths)
    # Learning from the folder needs its features, so the first guesses come from the supports.
    learns = learns_from_unlabelled(model.method)
    is_first_look = learns and len(new) > len(cached) // _FEW_NEW + len(earlier.unreadable)
    others = OtherPhotos(() if is_first_look else paths, rejected)
    classifier = supports.classifier(quiet, others)
    order, table = np.concatenate([cached, new]), np.zeros(len(paths), GUESS)
    table["nearest"] = NONE
    unreadable: dict[str, str] = {}
    done, size, report_at = 0, _FEWEST, 0.0
    while done < len(paths):
        context.progress("Labelling photos", done, len(paths))
        started, is_new = time.monotonic(), done >= len(cached)
        chunk = order[done : done + (size if is_new else min(_MOST, len(cached) - done))]
        if not model.method.takes_slices:
            chunk, quiet = order, context
        encoded = supports.with_queries([Photo(paths[row]) for row in chunk.tolist()], quiet)
        verdicts = encoded.verdicts(classifier, quiet, strictness)
        rows = paths.rows_of(photo.path for photo in encoded.queries)
        table["nearest"][rows] = verdicts.probabilities.argmax(1).cpu()
        table["confidence"][rows] = verdicts.confidence.cpu()
        table["familiarity"][rows] = verdicts.familiarity.cpu()
        table["is_unknown"][rows] = verdicts.unknown.cpu()
        table["is_support"][rows] = encoded.is_support
        unreadable |= {item.path: item.reason for item in encoded.skipped[len(supports.skipped) :]}
        done, now = done + len(chunk), time.monotonic()
        if is_new:
            is_quick = now - started < _SECONDS_PER_CHUNK
            size = min(_MOST, size * 2) if is_quick else max(_FEWEST, size // 2)
        if len(cached) <= done < len(paths) and now >= report_at:
            context.report(Partial(Guesses(supports.classes, paths, table.copy(), {**unreadable})))
            report_at = now + _WORK_PER_REPORT * (time.monotonic() - now)
    guesses = Guesses(supports.classes, paths, table, unreadable)
    if is_first_look:
        context.report(Partial(guesses))
        return guess_labels(model, episode, paths, strictness, context, guesses, rejected)
    return guesses
