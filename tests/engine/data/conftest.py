import itertools

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def plant(tmp_path):
    """Write a different small photo at each relative path, and return their root."""
    seeds = itertools.count()

    def write(*names):
        for name in names:
            pixels = np.random.default_rng(next(seeds)).integers(256, size=(8, 8, 3), dtype="uint8")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / name, "PNG")
        return tmp_path

    return write


@pytest.fixture
def labels():
    """A data set's (class, attribute, split) rows."""

    def rows(dataset):
        photos = enumerate(map(dataset.photo, range(len(dataset))))
        return [(p.label, p.attribute, dataset.split_of(row)) for row, p in photos]

    return rows
