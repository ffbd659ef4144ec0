"""A classifier on its way to the process that exports it."""

import copy
from dataclasses import dataclass
from pathlib import Path

import torch

from fewshift.features.extraction import Extractor
from fewshift.heads.method import Method
from fewshift.models.classifier import Lesson
from fewshift.models.model import Model


@dataclass(frozen=True)
class Parts:
    """All that decides a classifier, on the CPU, in a form that another process can take."""

    extractor: Extractor
    method: Method
    lesson: Lesson
    is_calibrated: bool
    strictness: float

    @classmethod
    def of(cls, model: Model, lesson: Lesson, strictness: float) -> "Parts":
        method = copy.deepcopy(model.method).cpu().eval().requires_grad_(False)
        extractor = model.extractor.on(torch.device("cpu"))
        return cls(extractor, method, lesson.cpu(), bool(model.run), strictness)

    def write(self, classes: tuple[str, ...], path: Path) -> None:
        from fewshift.exporting.graph import write_graph  # Importing onnx would freeze a window.

        write_graph(self, classes, path)
