"""A classifier on its way to the process that exports it."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from fewshift.features.extraction import Extractor
from fewshift.heads.method import Method
from fewshift.models.encoded import EncodedEpisode


@dataclass(frozen=True)
class Parts:
    """All that decides a classifier, on the CPU, in a form that another process can take."""

    extractor: Extractor
    method: Method
    supports: Tensor
    members: Tensor
    pooled: Tensor
    strictness: float

    @classmethod
    def of(cls, encoded: EncodedEpisode, strictness: float) -> "Parts":
        method = copy.deepcopy(encoded.model.method).cpu().eval().requires_grad_(False)
        supports, pooled = encoded.support_codes.cpu(), encoded.support_pooled.cpu()
        extractor = replace(encoded.model.extractor, device=torch.device("cpu"))
        return cls(extractor, method, supports, encoded.members.cpu(), pooled, strictness)

    def write(self, classes: tuple[str, ...], path: Path) -> None:
        from fewshift.exporting.graph import write_graph  # Importing onnx would freeze a window.

        write_graph(self, classes, path)
