"""Predictions for many unlabelled photos, the least certain first."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import NONE, Ids, Photo
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import QUIET, JobContext, Partial
from fewshift.labelling.guesser import GUESS, Chances, Guesser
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


class Guesses(Mapping[str, Prediction]):
    """By path, the least certain first. They are held by column, for the sake of large folders."""

    def __init__(
        self,
        classes: Sequence[str] = (),
        paths: PathList | None = None,
        table: NDArray[np.void] | None = None,
        unreadable: Mapping[str, str] | None = None,
        probabilities: Chances | None = None,
    ) -> None:
        self.classes, self._paths = tuple(classes), paths or PathList()
        self.probabilities = (
            np.zeros((0, 0), np.float32) if probabilities is None else probabilities
        )
        """``[paths, classes]``, once every photo has been guessed."""
        self.table = np.zeros(0, GUESS) if table is None else table
        self.unreadable = unreadable or {}
        """Why, by path."""
        rows = np.flatnonzero(self.table["nearest"] != NONE)
        ranks = self.table["confidence"][rows].argsort(kind="stable")
        self.ranked = Chosen(self._paths, rows[ranks])
        self.label_ids = np.where(self.table["is_unknown"], len(classes), self.table["nearest"])
        """By row of the paths. Unknown comes after the last class."""

    def __len__(self) -> int:
        return len(self.ranked)

    def __iter__(self) -> Iterator[str]:
        return map(self._paths.__getitem__, self.ranked.rows.tolist())

    def __getitem__(self, path: str) -> Prediction:
        row = self.table[self._paths.places[path]]
        nearest, _, confidence, familiarity, is_unknown, is_support, _ = row.item()
        if nearest == NONE:
            raise KeyError(path)
        name = self._name(nearest)
        label = None if is_unknown else name
        return Prediction(Photo(path), label, confidence, name, None, None, is_support, familiarity)

    def second(self, path: str) -> str:
        """The second likeliest class, or an empty name if there is none."""
        return self._name(self.table["second"][self._paths.places[path]]) if path in self else ""

    def _name(self, index: int) -> str:
        return self.classes[index] if 0 <= index < len(self.classes) else ""

    def counts(self, chosen: Chosen) -> Counter[str | None]:
        """How many of ``chosen``, a part of `ranked`, have each label. None is unknown."""
        sizes = np.bincount(self.label_ids[chosen.rows], minlength=len(self.classes) + 1)
        return Counter(dict(zip((*self.classes, None), sizes.tolist(), strict=True)))

    def labelled(self, chosen: Chosen, label: str | None) -> Chosen:
        wanted = [*self.classes, None, label].index(label)
        return Chosen(self._paths, chosen.rows[self.label_ids[chosen.rows] == wanted])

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
    as_report: Callable[[Guesses], object] = lambda guesses: guesses,
    unlabelled: Sequence[str] = (),
) -> Guesses:
    """Classify ``paths`` by the episode's classes, reporting a `Partial` as chunks finish.

    Photos that this model guessed ``earlier`` have cached features, so they go first and in large
    chunks. A method that takes no slices gets all the photos as one chunk.
    """
    from fewshift.models.classifier import learns_from_unlabelled

    earlier = Guesses() if earlier is None else earlier
    quiet = context.part()  # Each chunk's own progress stays out of the job's.
    cached, new = earlier.split(paths)
    # Learning from the folder needs its features, so the first guesses come from the supports.
    learns = learns_from_unlabelled(model.method) and sum(map(bool, episode.supports.values())) > 1
    is_first_look = learns and len(new) > len(cached) // _FEW_NEW + len(earlier.unreadable)
    others = OtherPhotos(() if is_first_look else (*paths, *unlabelled), rejected)
    guesser = Guesser(model, episode, others, strictness, context)
    order, table = np.concatenate([cached, new]), np.zeros(len(paths), GUESS)
    chances = np.zeros((len(paths), len(guesser.classes)), np.float32)
    table["nearest"] = NONE
    unreadable: dict[str, str] = {}
    done, size, report_at = 0, _FEWEST, 0.0
    while done < len(paths):
        context.progress("Labelling photos", done, len(paths))
        started, is_new = time.monotonic(), done >= len(cached)
        chunk = order[done : done + (size if is_new else min(_MOST, len(cached) - done))]
        if not model.method.takes_slices:
            chunk, quiet = order, context
        part = guesser.guess([paths[row] for row in chunk.tolist()], quiet)
        rows = paths.rows_of(part.paths)
        table[rows], chances[rows] = part.table, part.probabilities
        unreadable |= {item.path: item.reason for item in part.skipped}
        done, now = done + len(chunk), time.monotonic()
        if is_new:
            is_quick = now - started < _SECONDS_PER_CHUNK
            size = min(_MOST, size * 2) if is_quick else max(_FEWEST, size // 2)
        if len(cached) <= done < len(paths) and now >= report_at:
            so_far = Guesses(guesser.classes, paths, table.copy(), {**unreadable})
            context.report(Partial(as_report(so_far)))
            report_at = now + _WORK_PER_REPORT * (time.monotonic() - now)
    guesses = Guesses(guesser.classes, paths, table, unreadable, chances)
    if is_first_look:
        context.report(Partial(as_report(guesses)))
        return guess_labels(
            model, episode, paths, strictness, context, guesses, rejected, as_report, unlabelled
        )
    return guesses
