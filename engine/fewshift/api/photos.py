"""The operations on a user's own photos. See docs/api.md."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

import numpy as np
from numpy.typing import NDArray

from fewshift.api.inputs import Support, chosen_project, image_paths
from fewshift.api.keywords import (
    ClassifierOptions,
    EmbedOptions,
    PathLike,
    PathsLike,
    listed,
    operation,
    split_options,
)
from fewshift.data.bands import band_notes
from fewshift.data.dataset import Photo, Skipped
from fewshift.data.index import check_images
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.exporting.export import export_classifier
from fewshift.exporting.facts import Exported
from fewshift.features.backbones import choose_backbone
from fewshift.features.given import open_extractor
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import learns_from_unlabelled
from fewshift.models.classify import classify_episode
from fewshift.models.model import Model, load_model
from fewshift.models.spec import OWN_METHOD, ModelSpec
from fewshift.projects.classifier import estimate_of, predict_by_names_too, teaching_of
from fewshift.projects.project import Project
from fewshift.results.predictions import Predictions
from fewshift.runtime.devices import choose_device


@dataclass(frozen=True, eq=False)
class Embedding:
    features: NDArray[np.float32]
    """``[paths, channels]``"""
    paths: tuple[str, ...]
    skipped: tuple[Skipped, ...]


@operation()
def embed(
    paths: PathsLike, *, context: JobContext = QUIET, **options: Unpack[EmbedOptions]
) -> Embedding:
    """Compute one pooled feature row for each readable image.

    Parameters
    ----------
    $paths
    $context
    $keywords

    Returns
    -------
    Embedding
        ``features``, the ``paths`` of its rows, and the ``skipped`` files with their reasons.

    Examples
    --------
    >>> fewshift.embed("inbox", backbone="resnet18").features.shape
    """
    spec, _ = split_options(options)
    found = image_paths(paths)
    checked = check_images(found, context)
    skipped = tuple(result for result in checked if isinstance(result, Skipped))
    readable = [(p, key) for p, key in zip(found, checked, strict=True) if isinstance(key, int)]
    if not readable:
        raise FewshiftError(f"No image could be read. {skipped[0].path}: {skipped[0].reason}.")
    files, digests = zip(*readable, strict=True)
    if spec.run:
        extractor = load_model(spec, context).extractor
    else:
        extractor = open_extractor(
            choose_backbone(spec.backbone), choose_device(spec.device), context, spec.precision
        )
    features = extractor.features(files, digests, maps=False, context=context)[:, 0, 0]
    return Embedding(features.astype(np.float32, copy=False), files, skipped)


@operation()
def predict(
    support: Support | PathsLike | None = None,
    paths: PathsLike | None = None,
    *,
    project: PathLike | Project | None = None,
    unlabelled: PathsLike = (),
    strictness: float | None = None,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> Predictions:
    """Classify images from a few examples of each class.

    With no ``method`` and no ``model``, it uses auto. A transductive method sees all of ``paths``
    together.

    Parameters
    ----------
    $support
    paths : path or iterable of paths
        Images, or folders to search at any depth. With ``project`` they may come first, and if
        left out they are the project's photos to sort.
    $project
    $unlabelled
    $strictness
    $context
    $keywords

    Returns
    -------
    Predictions
        ``classes``, ``probabilities``, ``skipped``, and ``rows`` with ``photo``, ``label`` and
        ``confidence``. The label of a photo unlike every class is None.

    Examples
    --------
    >>> [row.label for row in fewshift.predict("examples", "inbox").rows]
    >>> fewshift.predict("inbox", project="shop").rows
    """
    if project is not None and paths is None:
        support, paths = None, cast("PathsLike | None", support)
    if project is None and paths is None:
        raise FewshiftError("Name the photos to classify: images, or folders of them.")
    given = [] if paths is None else image_paths(paths)
    chosen, skipped = chosen_project(
        cast("Support | None", support), project, strictness, options, context
    )
    queries = given or [path for path in chosen.review.photos if Path(path).is_file()]
    if not queries:
        raise FewshiftError("The project has no photos to sort. Name the photos to classify.")
    model, extra = _model_and_unlabelled(chosen.model, unlabelled, context)
    teaching = teaching_of(chosen, extra)
    episode = Episode(teaching.episode.supports, tuple(map(Photo, queries)))
    _note_bands(episode, not isinstance(support, str | Path), context)
    if project is not None and not all(episode.supports.values()):
        return predict_by_names_too(model, teaching, queries, context)
    predictions = classify_episode(model, episode, context, teaching.strictness, teaching.others)
    return replace(predictions, skipped=skipped + predictions.skipped)


@operation()
def export(
    support: Support | None = None,
    out: PathLike | None = None,
    *,
    project: PathLike | Project | None = None,
    small: bool = False,
    unlabelled: PathsLike = (),
    strictness: float | None = None,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> Exported:
    """Write the classifier of `predict` as one ONNX file, with a sorting script and a report.

    Parameters
    ----------
    $support
    out : path
        The .onnx file. It is written only if it passes a check in ONNX Runtime. With ``project``
        it may come first.
    $project
    small : bool, default False
        Write a compact model, which the classifier teaches on the labelled and unlabelled photos.
    $unlabelled
    $strictness
    $context
    $keywords

    Returns
    -------
    Exported
        The ``labels``, how many photos were ``checked``, and on how many the file ``agreed``; its
        ``megabytes``, ``milliseconds`` and ``measured`` accuracy; and the paths of the ``reader``,
        ``sorter`` and ``report``.

    Examples
    --------
    >>> fewshift.export("examples", "classifier.onnx").labels
    >>> fewshift.export("small.onnx", project="shop", small=True).megabytes
    """
    if project is not None and out is None and isinstance(support, str | Path):
        support, out = None, support
    if out is None:
        raise FewshiftError("Name the .onnx file to write, as out.")
    chosen, _ = chosen_project(support, project, strictness, options, context)
    model, extra = _model_and_unlabelled(chosen.model, unlabelled, context, is_teacher=small)
    teaching, estimate = teaching_of(chosen, extra), estimate_of(model, chosen, context, extra)
    return export_classifier(model, teaching, Path(out), context, small=small, estimate=estimate)


def _model_and_unlabelled(
    spec: ModelSpec, unlabelled: PathsLike, context: JobContext, *, is_teacher: bool = False
) -> tuple[Model, list[str]]:
    given = listed(unlabelled or ())
    paths = image_paths(given) if given else []
    model = load_model(spec, context)
    if given and not is_teacher and not learns_from_unlabelled(model.method):
        raise FewshiftError(
            f"{model.title} does not learn from unlabelled photos. Leave them out, or use the "
            f"method {OWN_METHOD}."
        )
    return model, paths


def _note_bands(episode: Episode, is_first_note: bool, context: JobContext) -> None:
    """Opening a folder of supports has given their note already."""
    supports = [photo.path for photos in episode.supports.values() for photo in photos]
    told = [] if is_first_note else band_notes(supports, context)
    for note in band_notes([*supports, *(photo.path for photo in episode.queries)], context):
        if note not in told:
            context.note(note)
