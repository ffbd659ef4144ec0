"""Writing an ONNX classifier, and keeping it only if it answers as the app does."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import onnxruntime

from fewshift.analysis.predictions import Predictions
from fewshift.data.images import read_image
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import encode_episode
from fewshift.models.model import Model
from fewshift.models.verdict import DEFAULT_STRICTNESS
from fewshift.shipping.graph import build_graph
from fewshift.storage.atomic import staged

EXPORTABLE = ("auto", "protonet", "mcd", "tffcn")
_MOST_CHECKED = 40
"""Of the supports, and again of the queries."""
_TOLERANCE = 0.15
"""The app computes in 16 bits and decodes large photos at reduced size; the file does neither."""


@dataclass(frozen=True)
class Exported:
    labels: tuple[str, ...]
    checked: int
    agreed: int
    """The others were near ties, within the tolerance."""
    largest_difference: float
    """In any probability or confidence."""


def export_classifier(
    model: Model,
    episode: Episode,
    path: Path,
    context: JobContext = QUIET,
    strictness: float = DEFAULT_STRICTNESS,
) -> Exported:
    if model.method.name not in EXPORTABLE:
        raise FewshiftError(
            f"{model.method.title} cannot be exported; {', '.join(EXPORTABLE)} can."
        )
    if path.suffix.lower() != ".onnx":
        raise FewshiftError(f"A classifier is saved as an .onnx file, not as {path.name}.")
    groups = (tuple(chain(*episode.supports.values())), episode.queries)
    sample = tuple(
        chain(*(photos[:: 1 + (len(photos) - 1) // _MOST_CHECKED or 1] for photos in groups))
    )
    trial = replace(episode, queries=sample)
    encoded = encode_episode(model, trial, context)
    expected = predictions_of(encoded, trial, context, strictness)
    context.progress("Building the ONNX model")
    with staged(path) as draft:
        draft.write_bytes(build_graph(encoded, strictness).SerializeToString())
        return compare_with_app(draft, expected, context)


def compare_with_app(path: Path, expected: Predictions, context: JobContext = QUIET) -> Exported:
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    agreed, largest = 0, 0.0
    for done, (row, wanted) in enumerate(zip(expected.rows, expected.probabilities, strict=True)):
        context.progress("Checking the ONNX model", done, len(expected.rows))
        image = np.asarray(read_image(row.photo.path))
        probabilities, confidence, _, label = session.run(None, {"image": image})
        difference = float(np.abs([*(probabilities - wanted), confidence - row.confidence]).max())
        if not difference <= _TOLERANCE:
            raise FewshiftError(
                f"Nothing was exported: on {row.photo.path} the ONNX model's probabilities differ "
                f"from Fewshift's by {difference:.2f}. Try another backbone or classifier."
            )
        agreed += (label.item() or None) == row.label
        largest = max(largest, difference)
    return Exported(expected.classes, len(expected.rows), agreed, largest)
