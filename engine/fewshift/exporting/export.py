"""Writing a classifier as an ONNX file, full or small, and measuring it."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from fewshift.data.dataset import Photo
from fewshift.data.images import UnreadableImage, read_image
from fewshift.data.names import listing
from fewshift.episodes.episode import Episode, Teaching
from fewshift.errors import FewshiftError
from fewshift.exporting.checking import compare_with_app
from fewshift.exporting.companions import with_companions
from fewshift.exporting.facts import Accuracy, Estimate, Exported, confusion_of
from fewshift.exporting.parts import Parts
from fewshift.exporting.small import write_small
from fewshift.exporting.trials import trials
from fewshift.heads.method import Method
from fewshift.jobs import QUIET, JobContext
from fewshift.methods import method_class, method_names
from fewshift.models.classifier import learns_from_unlabelled
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.runtime.second_process import SecondProcess
from fewshift.storage.atomic import staged

_MOST_CHECKED = 40
"""Of the supports, and again of the other photos."""
_CLOSE_UPS = 8


class NotExportable(FewshiftError):
    def __init__(self, method: Method) -> None:
        why = ", because it reads all queries together and the file takes one photo at a time"
        others = (name for name in method_names() if method_class(name).is_exportable)
        super().__init__(
            f"{method.title} cannot be exported{why if method.is_transductive else ''}; "
            f"{', '.join(others)} can. A small model can be made from any method."
        )


def export_classifier(
    model: Model,
    teaching: Teaching,
    path: Path,
    context: JobContext = QUIET,
    *,
    small: bool = False,
    estimate: Estimate | None = None,
) -> Exported:
    if path.suffix.lower() != ".onnx":
        raise FewshiftError(f"A classifier is saved as an .onnx file, not as {path.name}.")
    with staged(path) as draft:
        exported = write_model(model, teaching, draft, context, small=small, estimate=estimate)
    return with_companions(exported, path)


def write_model(
    model: Model,
    teaching: Teaching,
    path: Path,
    context: JobContext,
    *,
    small: bool,
    estimate: Estimate | None,
) -> Exported:
    """The ONNX file alone. ``estimate`` is the project's, for its own classifier."""
    if not small and not model.method.is_exportable:
        raise NotExportable(model.method)
    if not 0 <= teaching.strictness <= 1:
        raise FewshiftError(f"strictness must be from 0 to 1, not {teaching.strictness}.")
    classes = teaching.episode.supports
    _require_unicode_names(teaching.episode)
    supports = encode_episode(model, Episode(classes), context)
    if empty := [name for name, photos in classes.items() if not photos]:
        context.note(f"The model leaves out {listing(empty, 3)}: label a photo of each first.")
    if small:
        exported, loss = write_small(supports, teaching, path, context)
    else:
        exported, loss = _write_full(supports, teaching, path, context), 0.0
    return replace(
        exported,
        examples=dict(zip(supports.classes, supports.counts, strict=True)),
        estimated=Accuracy(estimate.accuracy, *estimate.interval).less(loss) if estimate else None,
    )


def _write_full(
    supports: EncodedEpisode, teaching: Teaching, path: Path, context: JobContext
) -> Exported:
    model, episode, others = supports.model, teaching.episode, teaching.others
    loose = supports.loose_photos(others, context) if learns_from_unlabelled(model.method) else []
    groups = supports.supports, (*episode.queries, *(loose or map(Photo, others.unlabelled)))
    sample = [*chain(*(some[:: 1 + (len(some) - 1) // _MOST_CHECKED or 1] for some in groups))]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        encoded = supports.with_queries([*sample, *_close_ups(sample, Path(folder))], context)
        classifier = encoded.classifier(context, others)
        expected = predictions_of(encoded, classifier, episode, context, teaching.strictness)
        context.progress("Building the ONNX model")
        parts = Parts.of(model, encoded.lesson(context, others), teaching.strictness)
        with SecondProcess() as process:
            process.run(partial(parts.write, encoded.classes, path.absolute()), context)
        exported = compare_with_app(path, expected, context)
    labels = supports.support_table.class_ids
    truth, nearest = [labels[:0]], [labels[:0]]
    for trial in trials(supports, loose, others, context):
        truth.append(labels[~trial.is_kept.numpy()])
        nearest.append(trial.held_out.argmax(1))
    confusion = confusion_of(np.concatenate(truth), np.concatenate(nearest), len(supports.classes))
    return replace(exported, confusion=confusion)


def _require_unicode_names(episode: Episode) -> None:
    for name in episode.supports:
        try:
            name.encode()
        except UnicodeEncodeError:
            shown = os.fsencode(name).decode(errors="backslashreplace")
            raise FewshiftError(
                f"The name of the class folder “{shown}” is not UTF-8, which ONNX needs for its "
                "labels. Rename the folder."
            ) from None


def _close_ups(photos: Sequence[Photo], folder: Path) -> list[Photo]:
    """Ever tighter crops, which are harder than the supports, and in the end unknown."""
    crops = []
    for number, photo in enumerate(photos[:: 1 + len(photos) // _CLOSE_UPS], 1):
        with suppress(UnreadableImage):
            image = read_image(photo.path, 512)
            width, height = (max(1, int(side * 0.65**number)) for side in image.size)
            image.crop((0, 0, width, height)).save(folder / f"{number}.png")
            crops.append(Photo(str(folder / f"{number}.png")))
    return crops
