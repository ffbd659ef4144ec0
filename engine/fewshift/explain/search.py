"""Ranking photos by words, or by their likeness to one photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.data.dataset import Skipped
from fewshift.data.index import check_images
from fewshift.errors import FewshiftError
from fewshift.heads.inputs import View
from fewshift.heads.kernel import split_views, unit_views
from fewshift.jobs import JobContext
from fewshift.models.model import Model
from fewshift.runtime.parallel import in_batches
from fewshift.words.tower import name_vectors

_PHOTOS_AT_ONCE = 2048
_TOP_WEIGHT = 3.0
"""More than Auto starts with: no labels say here whether the object or its texture matters."""


@dataclass(frozen=True)
class Matches:
    paths: tuple[str, ...]
    """Best first."""
    scores: tuple[float, ...]
    """Cosines. A photo's does not depend on the other photos searched."""
    skipped: tuple[Skipped, ...]


def search_photos(
    model: Model, paths: Sequence[str], context: JobContext, *, words: str = "", like: str = ""
) -> Matches:
    """By the photo ``like`` if there is one, and else by ``words``."""
    views = model.method.shape.views or (View(),)
    score = (
        _by_photo(model, views, like, context) if like else _by_words(model, views, words, context)
    )
    checked = check_images(paths, context)
    readable = {path: key for path, key in zip(paths, checked, strict=True) if isinstance(key, int)}
    model.extractor.extract([*readable], [*readable.values()], maps=False, context=context)
    scores: dict[str, float] = {}
    for batch in in_batches([*readable], _PHOTOS_AT_ONCE):
        context.progress("Searching", len(scores), len(readable))
        vectors = _vectors(model, views, batch, [readable[path] for path in batch], context)
        scores |= zip(batch, score(vectors).tolist(), strict=True)
    ranked = sorted(scores, key=lambda path: -scores[path])
    skipped = tuple(result for result in checked if isinstance(result, Skipped))
    return Matches(tuple(ranked), tuple(scores[path] for path in ranked), skipped)


def _by_words(
    model: Model, views: Sequence[View], words: str, context: JobContext
) -> Callable[[Tensor], Tensor]:
    backbone = model.extractor.backbone
    if not words.strip():
        raise FewshiftError("Give some words to search for, or a photo to find the like of.")
    if not backbone.has_text_tower:
        raise FewshiftError(
            f"{backbone.title} cannot search by words, as it has no text tower. Choose the "
            "backbone SigLIP 2 (siglip2), or search by a similar photo."
        )
    phrase = torch.tensor(name_vectors(backbone.record, [words], context)[0])
    return lambda vectors: split_views(vectors, views)[0] @ phrase


def _by_photo(
    model: Model, views: Sequence[View], path: str, context: JobContext
) -> Callable[[Tensor], Tensor]:
    [key] = check_images([path], context)
    if isinstance(key, Skipped):
        raise FewshiftError(f"Cannot search by {path}: {key.reason}. Choose another photo.")
    parts = split_views(_vectors(model, views, [path], [key], context)[0], views)
    weights = [_TOP_WEIGHT if view.is_top else view.weight for view in views]
    wanted = torch.cat([part * w for part, w in zip(parts, weights, strict=True)]) / sum(weights)
    return lambda vectors: vectors @ wanted


def _vectors(
    model: Model,
    views: Sequence[View],
    paths: Sequence[str],
    digests: Sequence[int],
    context: JobContext,
) -> Tensor:
    features = model.extractor.features(paths, digests, maps=False, context=context)
    return unit_views(torch.from_numpy(features).flatten(1).float(), views)
