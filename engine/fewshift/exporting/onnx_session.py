"""Running an exported model. It is kept from torch, so that a second process starts quickly."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from fewshift.data.images import read_image


def answer(model: Path, photo: str) -> Any:
    return session(model).run(None, {"image": np.asarray(read_image(photo))})


@functools.cache
def session(model: Path) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(model.read_bytes(), providers=["CPUExecutionProvider"])
