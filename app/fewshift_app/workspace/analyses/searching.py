"""Ordering any grid's photos by words, or by their likeness to one photo."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from fewshift.data.dataset import Photo
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel

if TYPE_CHECKING:
    from fewshift.models.model import Model

_MOST_AT_ONCE = 10_000
"""This many scored photos are sorted on the spot, so that a grid that changes does not flicker."""


@dataclass(eq=False)
class Search:
    words: str = ""
    like: str = ""
    """A photo's path."""
    ranked: Sequence[Photo] | None = None
    """None until it is known."""
    problem: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    scored_by: "Model | None" = None


class Searching(Part):
    answered = Signal(object)
    """A `Search` that now has its order or its problem."""

    def __init__(self, jobs: Jobs, model: ChosenModel) -> None:
        super().__init__(jobs)
        self._model = model
        model.changed.connect(self.changed)

    def rank(self, search: Search, photos: Sequence[Photo]) -> None:
        """It must be asked again after `changed`, since the model may have been loading."""
        self.stop(search)
        model, search.ranked, search.problem = self._model.loaded, None, ""
        if model is not search.scored_by:
            search.scores, search.scored_by = {}, model
        scores = search.scores
        if model is None:
            if self._model.error:
                search.problem = "Searching needs a model, and none could be loaded."
        elif len(photos) <= _MOST_AT_ONCE and all(photo.path in scores for photo in photos):
            search.ranked = _best_first(photos, scores)
        else:
            self._jobs.searches.submit(
                Job(
                    "Searching",
                    partial(_rank, model, search, photos, scores),
                    partial(self._ranked, search),
                    key=search,
                    stopped=partial(self._failed, search),
                    explains=(FewshiftError,),
                )
            )

    def stop(self, search: Search) -> None:
        self._jobs.searches.drop(search)

    def _ranked(self, search: Search, found: tuple[list[Photo], Mapping[str, float]]) -> None:
        search.ranked, search.scores = found
        self.answered.emit(search)

    def _failed(self, search: Search, error: Exception) -> None:
        search.problem = "The search was cancelled." if isinstance(error, Cancelled) else str(error)
        self.answered.emit(search)


def _rank(
    model: "Model",
    search: Search,
    photos: Sequence[Photo],
    known: Mapping[str, float],
    context: JobContext,
) -> tuple[list[Photo], Mapping[str, float]]:
    from fewshift.explain.search import search_photos

    new = [photo.path for photo in photos if photo.path not in known]
    matches = search_photos(model, new, context, words=search.words, like=search.like)
    found = dict(zip(matches.paths, matches.scores, strict=True))
    scores = {**known, **dict.fromkeys(new, -math.inf), **found}
    return _best_first(photos, scores), scores


def _best_first(photos: Sequence[Photo], scores: Mapping[str, float]) -> list[Photo]:
    return sorted(photos, key=lambda photo: -scores[photo.path])
