"""Every test runs offline, in a scratch home, on photos that it draws itself."""

import os
import tempfile
from dataclasses import replace

# Set before the Hub's client is imported, which reads them once.
_HUB = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_CACHE=_HUB.name, HF_HUB_OFFLINE="1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
import xxhash  # noqa: E402

from fewshift.data.demo import COLOUR_NAMES, GLYPHS  # noqa: E402
from fewshift.data.loading import load_dataset  # noqa: E402
from fewshift.features import backbones  # noqa: E402
from fewshift.words import encoder  # noqa: E402
from helpers import draw_folder  # noqa: E402


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FEWSHIFT_HOME", str(folder))
    return folder


@pytest.fixture
def stand_in_hub(monkeypatch):
    """Every pretrained backbone is the demo's Conv-4, and new words get made-up vectors."""
    small = backbones.choose_backbone("conv4", for_demo=True)
    for name, backbone in list(backbones.BACKBONES.items()):
        if backbone.repository:
            stand_in = replace(small, name=name, title=backbone.title)
            monkeypatch.setitem(backbones.BACKBONES, name, stand_in)

    def encode(phrases, context):
        seeds = {phrase: xxhash.xxh32_intdigest(phrase.encode()) for phrase in phrases}
        return {
            phrase: np.random.default_rng(seed).normal(0, 0.05, 384).astype(np.float32)
            for phrase, seed in seeds.items()
        }

    monkeypatch.setattr(encoder, "encode", encode)


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    """``train|val|test/class/colour/``: 6, 5 and 5 classes, with 3 colours × 6 photos each."""
    root = tmp_path_factory.mktemp("data") / "shapes"
    for split, count in (("train", 6), ("val", 5), ("test", 5)):
        draw_folder(root / split, dict([*GLYPHS[split].items()][:count]), COLOUR_NAMES[:3], 6)
    return root


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    """``class/colour/`` with no split: apple, car and cat, with 2 colours × 4 photos each."""
    return draw_folder(
        tmp_path_factory.mktemp("data") / "small", dict([*GLYPHS["test"].items()][:3])
    )


@pytest.fixture
def shapes(shapes_folder, stand_in_hub):
    return load_dataset(shapes_folder)
