"""Running an exported model. It is kept from torch, so that a second process starts quickly."""

import functools
from pathlib import Path

from fewshift.data.reader import Answer, Classifier

classifier = functools.cache(Classifier)


def answer(model: Path, photo: str) -> Answer:
    return classifier(model).classify(photo)
