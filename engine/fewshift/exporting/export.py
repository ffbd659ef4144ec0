"""Writing an ONNX classifier, and keeping it only if it answers as the app does."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np

from fewshift.data import reader
from fewshift.data.dataset import Photo
from fewshift.data.images import UnreadableImage, read_image
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.errors import FewshiftError, Int8Refused
from fewshift.exporting import onnx_session
from fewshift.exporting.parts import Parts
from fewshift.heads.method import Method
from fewshift.jobs import QUIET, JobContext
from fewshift.methods import method_class, method_names
from fewshift.models.classifier import DEFAULT_STRICTNESS
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import encode_episode
from fewshift.models.model import Model
from fewshift.results.predictions import Predictions
from fewshift.runtime.devices import DTYPES
from fewshift.runtime.second_process import SecondProcess
from fewshift.storage.atomic import staged

_MOST_CHECKED = 40
"""Of the supports, and again of the queries."""
_CLOSE_UPS = 8
_NEAR_TIES = 0.05
_USUAL_DIFFERENCE, _LARGEST_DIFFERENCE = 0.05, 0.4
"""The app computes in 16 bits where it can, and the file in 32."""


@dataclass(frozen=True)
class Exported:
    labels: tuple[str, ...]
    checked: int
    agreed: int
    """The others were near ties, within the tolerance."""
    largest_difference: float
    """In any probability or confidence."""
    reader: str = ""
    """The Python file beside the model that reads and classifies photos."""


class NotExportable(FewshiftError):
    def __init__(self, method: Method) -> None:
        why = ", because it reads all queries together and the file takes one photo at a time"
        others = (name for name in method_names() if method_class(name).is_exportable)
        super().__init__(
            f"{method.title} cannot be exported{why if method.is_transductive else ''}; "
            f"{', '.join(others)} can."
        )


def export_classifier(
    model: Model,
    episode: Episode,
    path: Path,
    context: JobContext = QUIET,
    strictness: float = DEFAULT_STRICTNESS,
    others: OtherPhotos | None = None,
) -> Exported:
    if not model.method.is_exportable:
        raise NotExportable(model.method)
    if model.extractor.precision not in DTYPES:
        raise Int8Refused("An exported model computes in floating point. Leave out int8.")
    if path.suffix.lower() != ".onnx":
        raise FewshiftError(f"A classifier is saved as an .onnx file, not as {path.name}.")
    _require_unicode_names(episode)
    groups = (tuple(chain(*episode.supports.values())), episode.queries)
    sample = tuple(
        chain(*(photos[:: 1 + (len(photos) - 1) // _MOST_CHECKED or 1] for photos in groups))
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        trial = replace(episode, queries=(*sample, *_close_ups(sample, Path(folder))))
        encoded = encode_episode(model, trial, context)
        expected = predictions_of(
            encoded, encoded.classifier(context, others), trial, context, strictness
        )
        context.progress("Building the ONNX model")
        parts = Parts.of(model, encoded.lesson(context, others), strictness)
        with staged(path) as draft:
            with SecondProcess() as process:
                process.run(partial(parts.write, encoded.classes, draft.absolute()), context)
            exported = compare_with_app(draft, expected, context)
            return replace(exported, reader=str(_write_reader(path.parent)))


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


def _write_reader(folder: Path) -> Path:
    """Under the first name that no other file has, since that may be edited or in use."""
    source = Path(reader.__file__).read_bytes()
    names = chain(["fewshift_reader.py"], (f"fewshift_reader_{n}.py" for n in count(2)))
    for path in (folder / name for name in names):
        if not os.path.lexists(path):
            with staged(path) as draft:
                draft.write_bytes(source)
        with suppress(OSError):
            if path.is_file() and path.read_bytes() == source:
                break
    return path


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


def compare_with_app(path: Path, expected: Predictions, context: JobContext = QUIET) -> Exported:
    agreed, differences = 0, []
    answers = _answers(path, [row.photo.path for row in expected.rows], context)
    for row, wanted, answer in zip(expected.rows, expected.probabilities, answers, strict=True):
        label, confidence, probabilities = answer
        differences.append(np.abs([*(probabilities - wanted), confidence - row.confidence]).max())
        agreed += label == row.label
    checked, largest = len(differences), float(np.max(differences))
    close = np.mean(differences) <= _USUAL_DIFFERENCE and largest <= _LARGEST_DIFFERENCE
    if not close or checked - agreed > max(2, _NEAR_TIES * checked):
        raise FewshiftError(
            f"Nothing was exported: the ONNX model gives Fewshift's label to {agreed} of {checked} "
            f"photos, and its probabilities differ by up to {largest:.2f}. Try another backbone."
        )
    return Exported(expected.classes, checked, agreed, largest)


def _answers(model: Path, photos: Sequence[str], context: JobContext) -> list[reader.Answer]:
    answers = []
    try:
        with SecondProcess() as process:
            for done, photo in enumerate(photos):
                context.progress("Checking the ONNX model", done, len(photos))
                answers.append(
                    process.run(partial(onnx_session.answer, model.absolute(), photo), context)
                )
    finally:
        onnx_session.classifier.cache_clear()
    return answers
