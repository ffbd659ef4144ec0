from pathlib import Path

import numpy as np
import pytest

from fewshift.data import demo
from fewshift.data.dataset import SPLITS
from fewshift.data.loading import load_dataset
from fewshift.errors import Cancelled
from fewshift.jobs import JobContext


def test_the_demo_has_three_splits_of_objects_in_four_colours():
    dataset = demo.demo_dataset()
    assert (dataset.name, dataset.is_demo, dataset.notes) == ("Demo", True, ())
    assert [len(dataset.classes_in(split)) for split in SPLITS] == [24, 8, 10]
    _, photos = np.unique([dataset.class_ids, dataset.attribute_ids], axis=1, return_counts=True)
    assert photos.tolist() == [8] * 42 * 4
    assert len(set(dataset.digests)) == len(dataset)
    assert load_dataset(dataset.source).is_demo


def test_a_cancelled_or_damaged_demo_is_drawn_again_the_same(monkeypatch):
    monkeypatch.setattr(demo, "GLYPHS", {"test": {"cat": "fa:cat", "duck": "mdi:duck"}})
    context = JobContext(lambda _: context.cancel())
    with pytest.raises(Cancelled):
        demo.demo_dataset(context)
    first = demo.demo_dataset()
    Path(first.paths[0]).unlink()
    assert len(first) == 64
    assert demo.demo_dataset().fingerprint == first.fingerprint


@pytest.mark.parametrize(("colour", "channel"), [("red", 0), ("green", 1), ("blue", 2)])
def test_an_object_has_the_colour_that_its_label_says(colour, channel):
    photo = demo.draw_photo("fa:apple-whole", colour, np.random.default_rng(0))
    assert np.argmax(photo.getpixel((80, 90))) == channel
