"""Maps of an episode, a data set or a project, in the space where a method compares photos."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.data.dataset import NONE, Dataset, Ids, Photo, Skipped
from fewshift.data.index import check_images, require_unchanged
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.explain.layout import Points, place_among, tsne
from fewshift.heads.inputs import membership
from fewshift.jobs import QUIET, JobContext, Partial
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import EncodedEpisode, TooFewClasses, encode_episode, photo_table
from fewshift.models.model import Model
from fewshift.models.scoring import query_codes
from fewshift.models.source import stored_maps
from fewshift.results.evaluation import Evaluation

KINDS = ("photo", "support", "query", "prototype", "generated", "labelled", "unsorted")
MOST_PHOTOS = 50_000
_GENERATED_SHOWN = 8
"""Per class. Many near copies would pull away from their support into an island of their own."""
_SHARE_PLACED = 0.25
"""With more new points than this, a map is laid out afresh."""


@dataclass(frozen=True, eq=False)
class Map:
    """Parallel columns, one entry per point."""

    photos: tuple[Photo, ...]
    """A prototype or generated feature has its class as the label, and no path."""
    kinds: NDArray[np.str_]
    """From `KINDS`; ``photo`` is a data set photo outside the episode."""
    errors: NDArray[np.float32]
    """How often the photo was classified wrongly, from 0 to 1; NaN if it never was judged."""
    taken_by: Ids
    """For a wrong query, the point of the prototype that took it; otherwise `NONE`."""
    vectors: Points
    xy: Points

    @cached_property
    def keys(self) -> list[str | tuple[str, str, int]]:
        """What identifies a point from one map to the next."""
        keys: list[str | tuple[str, str, int]] = []
        seen: dict[tuple[str, str], int] = {}
        for photo, kind in zip(self.photos, self.kinds.tolist(), strict=True):
            if not photo.path:
                seen[kind, photo.label] = seen.get((kind, photo.label), 0) + 1
            keys.append(photo.path or (kind, photo.label, seen[kind, photo.label]))
        return keys


def map_episode(
    model: Model,
    episode: Episode,
    context: JobContext = QUIET,
    previous: Map | None = None,
    hidden: Collection[str] = (),
) -> Map:
    """Points that have not moved since the ``previous`` map keep their places.

    The ``hidden`` classes still take part in the episode, but not in the layout.
    """
    points = _episode_points(encode_episode(model, episode, context), episode, context)
    return _laid_out(_without(points, hidden), previous, context)


def map_dataset(
    model: Model,
    dataset: Dataset,
    episode: Episode,
    context: JobContext = QUIET,
    evaluation: Evaluation | None = None,
    previous: Map | None = None,
    hidden: Collection[str] = (),
) -> Map:
    """The episode among the data set's other photos, whose errors come from ``evaluation``."""
    try:
        parts = [_episode_points(encode_episode(model, episode, context), episode, context)]
    except TooFewClasses:
        parts = []
    rows = dataset.rows_of(set(dataset.classes).difference(hidden))
    rows = rows[_drawn_rows(len(rows), context)]
    shown = {photo.path for part in parts for photo in part.photos}
    rows = rows[[dataset.paths[row] not in shown for row in rows]]
    if len(rows):
        parts.append(_dataset_points(model, dataset, rows, evaluation, context))
    return _laid_out(_without(_joined(parts), hidden), previous, context)


def map_project(
    model: Model,
    labelled: Sequence[Photo],
    unsorted: Sequence[Photo],
    is_wrong: Mapping[str, bool],
    context: JobContext = QUIET,
    previous: Map | None = None,
) -> Map:
    """An ``unsorted`` photo has its predicted class as its label. ``is_wrong`` is by path."""
    photos = [*labelled, *unsorted]
    rows = _drawn_rows(len(photos), context)
    checked = check_images([photos[row].path for row in rows], context)
    digests = np.array([key for key in checked if not isinstance(key, Skipped)], np.int64)
    rows = rows[[not isinstance(key, Skipped) for key in checked]]
    if not len(rows):
        raise FewshiftError("None of the photos can be read. Restore them, or add others.")
    table = photo_table([photos[row] for row in rows], digests)
    points = _dataset_points(model, table, np.arange(len(table)), None, context)
    points.errors[:] = [is_wrong.get(path, np.nan) for path in table.paths]
    kinds = np.where(rows < len(labelled), "labelled", "unsorted")
    return _laid_out(replace(points, kinds=kinds), previous, context)


def _drawn_rows(count: int, context: JobContext) -> Ids:
    if count <= MOST_PHOTOS:
        return np.arange(count)
    context.note(f"The map shows {MOST_PHOTOS:,} of the {count:,} photos, drawn evenly.")
    return np.sort(np.random.default_rng(0).choice(count, MOST_PHOTOS, replace=False))


def _points(photos: list[Photo], kind: str, vectors: torch.Tensor | Points) -> Map:
    count = len(photos)
    return Map(
        tuple(photos),
        np.full(count, kind),
        np.full(count, np.nan, np.float32),
        np.full(count, NONE),
        vectors.cpu().numpy() if isinstance(vectors, torch.Tensor) else vectors,
        np.zeros((count, 2), np.float32),
    )


def _joined(parts: list[Map]) -> Map:
    columns = ("kinds", "errors", "taken_by", "vectors", "xy")
    return Map(
        tuple(photo for part in parts for photo in part.photos),
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in columns},
    )


def _without(points: Map, classes: Collection[str]) -> Map:
    kept = np.flatnonzero([photo.label not in classes for photo in points.photos])
    if not len(kept):
        raise FewshiftError("The episode has none of these classes. Show all, or the data set.")
    places = np.full(len(points.photos) + 1, NONE)  # The last entry keeps `NONE` as it is.
    places[kept] = np.arange(len(kept))
    return Map(
        tuple(points.photos[index] for index in kept),
        points.kinds[kept],
        points.errors[kept],
        places[points.taken_by[kept]],
        points.vectors[kept],
        points.xy[kept],
    )


@torch.no_grad()
def _episode_points(encoded: EncodedEpisode, episode: Episode, context: JobContext) -> Map:
    """Prototypes come first, so that a class's index is also its prototype's."""
    method = encoded.model.method
    marks = method.landmarks(
        encoded.support_codes, membership(encoded.counts, encoded.model.device)
    )
    names = [Photo("", name) for name in encoded.classes]
    parts = [
        _points(names, "prototype", marks.prototypes),
        _points(list(encoded.supports), "support", marks.supports),
    ]
    if marks.generated is not None:
        generated = marks.generated[:, :_GENERATED_SHOWN]
        owners = [name for name in names for _ in range(generated.shape[1])]
        parts.append(_points(owners, "generated", generated.flatten(0, 1)))
    if encoded.queries:
        queries = _points(list(encoded.queries), "query", method.points(encoded.query_codes))
        for index, row in enumerate(
            predictions_of(encoded, encoded.classifier(context), episode, context).rows
        ):
            if row.correct is not None:
                queries.errors[index] = not row.correct
                queries.taken_by[index] = (
                    NONE if row.correct else encoded.classes.index(row.nearest)
                )
        parts.append(queries)
    return _joined(parts)


def _dataset_points(
    model: Model,
    dataset: Dataset,
    rows: Ids,
    evaluation: Evaluation | None,
    context: JobContext,
) -> Map:
    paths = [dataset.paths[row] for row in rows]
    require_unchanged(paths, dataset.digests[rows].tolist(), context)
    maps = stored_maps(model.extractor, dataset, rows, whole=model.needs.maps, context=context)
    vectors = []
    for start in range(0, len(rows), 256):
        context.progress("Encoding photos", start, len(rows))
        codes = query_codes(model.method, maps, rows[start : start + 256], context)
        vectors.append(model.method.points(codes).cpu())
    points = _points([*map(dataset.photo, rows)], "photo", torch.cat(vectors))
    if evaluation is not None and evaluation.episodes.plan.dataset is dataset:
        asked = evaluation.episodes.queries.ravel()
        wrong = np.bincount(asked, ~evaluation.correct.ravel(), len(dataset))
        with np.errstate(invalid="ignore"):
            points.errors[:] = (wrong / np.bincount(asked, minlength=len(dataset)))[rows]
    return points


def _laid_out(points: Map, previous: Map | None, context: JobContext) -> Map:
    if previous is not None and previous.vectors.shape[1] == points.vectors.shape[1]:
        before = {key: index for index, key in enumerate(previous.keys)}
        old = np.array([before.get(key, NONE) for key in points.keys])
        drift = np.linalg.norm(points.vectors - previous.vectors[old], axis=1)
        still = (old != NONE) & (drift <= 1e-3 * np.linalg.norm(points.vectors, axis=1))
        is_photo = np.array([bool(photo.path) for photo in points.photos])
        if (~still[is_photo]).mean() <= _SHARE_PLACED:
            xy = previous.xy[old]
            xy[~still] = place_among(points.vectors[~still], points.vectors[still], xy[still])
            return replace(points, xy=xy)

    def preview(xy: Points) -> None:
        context.report(Partial(replace(points, xy=xy)))

    return replace(points, xy=tsne(points.vectors, context, preview))
