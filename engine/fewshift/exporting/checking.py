"""Running a new ONNX file, which is kept only if it answers as the app does."""

from functools import partial
from pathlib import Path

import numpy as np

from fewshift.data.reader import Answer
from fewshift.errors import FewshiftError
from fewshift.exporting import onnx_session
from fewshift.exporting.facts import Exported
from fewshift.jobs import QUIET, JobContext
from fewshift.results.predictions import Predictions
from fewshift.runtime.second_process import SecondProcess

_NEAR_TIES = 0.05
_USUAL_DIFFERENCE, _LARGEST_DIFFERENCE = 0.05, 0.4
"""The app computes in 16 bits where it can, and the file in 32."""


def compare_with_app(path: Path, expected: Predictions, context: JobContext = QUIET) -> Exported:
    agreed, differences = 0, []
    answers, milliseconds = _answers(path, [row.photo.path for row in expected.rows], context)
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
    size = path.stat().st_size / 1e6
    return Exported(expected.classes, checked, agreed, largest, False, size, milliseconds)


def _answers(model: Path, photos: list[str], context: JobContext) -> tuple[list[Answer], float]:
    answers, model = [], model.absolute()
    try:
        with SecondProcess() as process:
            for done, photo in enumerate(photos):
                context.progress("Checking the ONNX model", done, len(photos))
                answers.append(process.run(partial(onnx_session.answer, model, photo), context))
            return answers, process.run(partial(onnx_session.milliseconds, model), context)
    finally:
        onnx_session.classifier.cache_clear()
