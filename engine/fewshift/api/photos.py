"""The operations on a user's own photos. See docs/api.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from fewshift.api.inputs import DatasetLike, classifier_spec, image_paths, read_supports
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
from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.index import check_images
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.errors import FewshiftError
from fewshift.features.backbones import choose_backbone
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import DEFAULT_STRICTNESS, learns_from_unlabelled
from fewshift.models.classify import classify_episode
from fewshift.models.model import Model, load_model
from fewshift.models.spec import OWN_METHOD, ModelSpec
from fewshift.results.predictions import Predictions
from fewshift.runtime.devices import choose_device

if TYPE_CHECKING:
    from fewshift.exporting.export import Exported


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
        extractor = Extractor.open(
            choose_backbone(spec.backbone), choose_device(spec.device), context, spec.precision
        )
    features = extractor.features(files, digests, maps=False, context=context)[:, 0, 0]
    return Embedding(features.astype(np.float32, copy=False), files, skipped)


@operation()
def predict(
    support: DatasetLike | Mapping[str, PathsLike],
    paths: PathsLike,
    *,
    unlabelled: PathsLike = (),
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> Predictions:
    """Classify images from a few examples of each class.

    With no ``method`` and no ``model``, it uses auto. A transductive method sees all of ``paths``
    together.

    Parameters
    ----------
    $support
    $paths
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
    """
    spec = classifier_spec(options)
    queries = tuple(map(Photo, image_paths(paths)))
    supports, skipped = read_supports(support, context)
    episode = Episode(supports, queries)
    _note_bands(episode, isinstance(support, Mapping | Dataset), context)
    model, others = _model_and_others(spec, unlabelled, context)
    predictions = classify_episode(model, episode, context, strictness, others)
    return replace(predictions, skipped=skipped + predictions.skipped)


@operation()
def export(
    support: DatasetLike | Mapping[str, PathsLike],
    out: PathLike,
    *,
    unlabelled: PathsLike = (),
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> "Exported":
    """Write the classifier of `predict` as one ONNX file, checked on the support photos.

    Parameters
    ----------
    $support
    out : path
        The .onnx file. It is written only if it answers as `predict` does.
    $unlabelled
    $strictness
    $context
    $keywords

    Returns
    -------
    Exported
        The ``labels``, how many photos were ``checked``, and on how many the file ``agreed``.

    Examples
    --------
    >>> fewshift.export("examples", "classifier.onnx").labels
    """
    from fewshift.exporting.export import export_classifier

    spec = classifier_spec(options)
    supports, _ = read_supports(support, context)
    model, others = _model_and_others(spec, unlabelled, context)
    episode = Episode(supports, tuple(map(Photo, others.unlabelled)))
    return export_classifier(model, episode, Path(out), context, strictness, others)


def _model_and_others(
    spec: ModelSpec, unlabelled: PathsLike, context: JobContext
) -> tuple[Model, OtherPhotos]:
    given = listed(unlabelled or ())
    others = OtherPhotos(image_paths(given) if given else ())
    model = load_model(spec, context)
    if given and not learns_from_unlabelled(model.method):
        raise FewshiftError(
            f"{model.title} does not learn from unlabelled photos. Leave them out, or use the "
            f"method {OWN_METHOD}."
        )
    return model, others


def _note_bands(episode: Episode, is_first_note: bool, context: JobContext) -> None:
    """Opening a folder of supports has given their note already."""
    supports = [photo.path for photos in episode.supports.values() for photo in photos]
    told = [] if is_first_note else band_notes(supports, context)
    for note in band_notes([*supports, *(photo.path for photo in episode.queries)], context):
        if note not in told:
            context.note(note)
