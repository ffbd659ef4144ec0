"""Running an exported model. It is kept from torch, so that a second process starts quickly."""

import functools
import timeit
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewshift.data.reader import Answer, Classifier

classifier = functools.cache(Classifier)


def answer(model: Path, photo: str) -> Answer:
    return classifier(model).classify(photo)


def vectors(network: Path, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    session = classifier(network).session
    return np.stack([session.run(None, {"pixels": one})[0] for one in pixels.astype(np.float32)])


def milliseconds(model: Path) -> float:
    image = np.zeros((480, 640, 3), np.uint8)
    run = functools.partial(classifier(model).session.run, None, {"image": image})
    return 1000 * min(timeit.repeat(run, repeat=8, number=1))  # Other work only slows a run.
