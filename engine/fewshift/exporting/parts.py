"""A classifier on its way to the process that exports it."""

import copy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from fewshift.exporting.student import LinearHead
from fewshift.features.extraction import Extractor
from fewshift.heads.method import Method
from fewshift.heads.metric import pool
from fewshift.models.classifier import Classifier, Lesson, Verdicts
from fewshift.models.model import Model


class _UnknownRule(Classifier):
    """Judges logits that are calibrated already."""

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)


@dataclass(frozen=True)
class Parts:
    """All that decides a classifier, on the CPU, in a form that another process can take."""

    extractor: Extractor
    method: Method
    lesson: Lesson
    is_calibrated: bool
    strictness: float
    head: LinearHead | None = None
    """If set, it chooses the class, and the method only says which photos are unknown."""
    scale: float = 1.0
    """From the head's scores to logits."""

    @classmethod
    def of(cls, model: Model, lesson: Lesson, strictness: float) -> "Parts":
        method = copy.deepcopy(model.method).cpu().eval().requires_grad_(False)
        extractor = model.extractor.on(torch.device("cpu"))
        return cls(extractor, method, lesson.cpu(), bool(model.run), strictness)

    def classifier(self) -> Classifier:
        kind = _UnknownRule if self.head else Classifier
        backbone = self.extractor.backbone
        return kind(self.method, backbone, self.lesson, is_calibrated=self.is_calibrated)

    def judge(self, classifier: Classifier, maps: Tensor) -> Verdicts:
        codes, vectors = self.method.encode_queries(self.method.prepare(maps)), pool(maps)
        logits = self.scale * self.head(vectors) if self.head else classifier.score(codes[None])[0]
        return classifier.judge(logits, codes, vectors, self.strictness)

    def write(self, classes: tuple[str, ...], path: Path, network: Path | None = None) -> None:
        """``network`` is an ONNX file from pixels to a vector, in place of the extractor's."""
        from fewshift.exporting.graph import write_graph  # Importing onnx would freeze a window.

        write_graph(self, classes, path, network)
