"""The conformance suite that every registered backbone joins, and one added from outside."""

import importlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import fewshift
from fewshift.features import backbones
from fewshift.features.backbones import BACKBONES, TextTower
from fewshift.features.backbones.networks import LARGEST_MAP, build_network
from fewshift.features.backbones.weights import imagenet_classifier
from fewshift.features.extraction import Extractor
from fewshift.heads import nouns
from fewshift.jobs import QUIET
from fewshift.runtime.devices import seeded
from fewshift.words.tower import name_vectors, noun_vectors
from helpers import Watcher

PAGE = Path(__file__).parents[3] / "docs" / "adding-a-backbone.md"


@pytest.fixture(autouse=True)
def registry(in_fp32):
    saved = [(table, dict(table)) for table in (BACKBONES, backbones._records)]
    yield
    for table, entries in saved:
        table.clear()
        table.update(entries)


@pytest.fixture
def palette(tmp_path, monkeypatch):
    """The docs' example, as one file outside the package."""
    source = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "documented.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("documented")
    del sys.modules["documented"]  # Another process cannot count on importing it.
    return BACKBONES["palette"].record


@pytest.fixture(params=[*BACKBONES, "documented"])
def backbone(request, tmp_path):
    """Where pretrained weights are not at hand, random ones, on small photos."""
    name = request.param
    if name == "documented":
        name = request.getfixturevalue("palette").name
    backbone = BACKBONES[name]
    if backbone.needs_download or not backbone.has_pretrained_weights:
        if backbone.megabytes > 500:
            pytest.skip("too large to stand in for")
        size, file = min(backbone.size, 56), tmp_path / "random.safetensors"
        with seeded(0):
            save_file(build_network(replace(backbone, size=size)).body.state_dict(), file)
        backbones._offer(
            replace(backbone.record, size=size, hub=None, weights=file, text_tower=None)
        )
    return BACKBONES[name]


@pytest.fixture
def colours(tmp_path):
    """Six classes of nearly plain photos, named after their colour."""
    noise = np.random.default_rng(0)
    for name in ("red", "lime", "blue", "yellow", "cyan", "magenta"):
        (tmp_path / "colours" / name).mkdir(parents=True)
        plain = np.array(Image.new("RGB", (32, 32), name))
        for number in range(4):
            pixels = (plain + noise.normal(0, 30, plain.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "colours" / name / f"{number}.png")
    return tmp_path / "colours"


def test_the_network_conforms(backbone):
    extractor = Extractor.open(backbone, torch.device("cpu"), QUIET, "fp32")
    shape = (3, backbone.size, backbone.size, 3)
    pixels = torch.randint(256, shape, generator=torch.manual_seed(0), dtype=torch.uint8)
    network = extractor.float_network()
    maps = network(pixels)

    count, height, width, channels = maps.shape
    assert count == 3, "each photo has a map"
    assert 1 <= height == width <= LARGEST_MAP, "maps are square"
    assert maps.half().isfinite().all(), "features fit in 16 bits"
    assert not torch.equal(maps[0], maps[1]), "features depend on the photo"
    alone = torch.cat([network(photo[None]) for photo in pixels])
    assert torch.allclose(alone, maps, atol=1e-3, rtol=1e-3), "no photo affects another"
    assert torch.equal(network(pixels), maps), "a second pass repeats the first"
    assert torch.equal(extractor.float_network()(pixels), maps), "so does a second network"
    if tower := backbone.record.text_tower:
        phrases = ["red", "a longer phrase"]
        words = tower.encode(phrases, QUIET).float()
        assert words.shape == (2, channels), "text and image widths agree"
        assert noun_vectors(backbone.record, QUIET).shape[1] == channels, "so do the nouns'"
        alone = torch.cat([tower.encode([phrase], QUIET).float() for phrase in phrases])
        assert torch.cosine_similarity(alone, words).min() > 0.999, "no phrase affects another"


def test_it_works_through_predict_and_a_saved_run(backbone, colours, tmp_path):
    options = {"method": "auto", "backbone": backbone.name}
    run = fewshift.train(colours, out=tmp_path / "run", shots=1, **options)
    assert fewshift.open_run(run.path).backbone == backbone
    supports = {name: colours / name / "0.png" for name in ("red", "blue")}
    for model in (options, {"model": run.path}):
        predictions = fewshift.predict(supports, list(supports.values()), **model)
        assert [row.label for row in predictions.rows] == ["red", "blue"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [("fc", ()), ("head.fc", ()), ("classifier.4", ()), ("classifier", (1, 1))],
)
def test_an_imagenet_classifier_is_found_under_any_name(name, shape, tmp_path):
    rows, file = torch.randn(1000, 8, *shape), tmp_path / "weights.safetensors"
    save_file({f"{name}.weight": rows, f"{name}.bias": torch.zeros(1000)}, file)
    nouns, found = imagenet_classifier(file, 8)
    assert nouns[1].startswith("goldfish")
    assert torch.equal(found, rows.flatten(1))
    assert imagenet_classifier(file, 16) is None


def test_mcd_reads_names_with_the_backbone_s_tower_unless_given_words(palette, colours, tmp_path):
    options = {"method": "mcd", "backbone": "palette", "settings": {"steps": 1}}
    run = fewshift.train(colours, **options)
    assert (run.shape["word_width"], run.words_identity) == (run.shape["channels"], "")
    assert np.isfinite(fewshift.evaluate(colours, model=run, episodes=5).scores).all()
    names = [folder.name for folder in colours.iterdir()]
    (tmp_path / "words.txt").write_text("".join(f"{name} 1 {len(name)}\n" for name in names))
    assert fewshift.train(colours, words=tmp_path / "words.txt", **options).shape["word_width"] == 2


def test_auto_reads_names_with_an_outside_tower(palette, colours):
    supports = {name: colours / name / "0.png" for name in ("red", "lime", "blue")}

    def confidence(**settings):
        options = {"method": "auto", "backbone": "palette", "settings": settings}
        return fewshift.predict(supports, colours / "red" / "1.png", **options).probabilities[0]

    assert confidence()[1:].sum() < confidence(names=False)[1:].sum()
    assert fewshift.evaluate(colours, method="auto", backbone="palette", episodes=5).score > 90


def test_nouns_are_computed_once_and_again_for_new_weights(palette, colours):
    asked = []

    def encode(phrases, context):
        asked.extend(phrases)
        return palette.text_tower.encode(phrases, context)

    def predict(context=QUIET):
        fewshift.register_backbone(replace(palette, text_tower=TextTower(encode)))
        fewshift.predict(colours, colours / "red", backbone="palette", context=context)

    with pytest.raises(fewshift.Cancelled):
        predict(Watcher(lambda event: getattr(event, "done", 0) > 100))
    assert 100 < len(asked) < 200
    predict()
    predict()
    assert len(asked) == len(set(asked)) > 990
    asked.clear()
    save_file({"colours": torch.rand(64, 3)}, palette.weights)
    name_vectors(BACKBONES["palette"].record, ["red"], QUIET)
    assert asked == ["red"]
    assert nouns.NounSpace(palette).width == 64


def test_another_process_exports_an_outside_backbone(palette, colours, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(fewshift.export, colours, tmp_path / "model.onnx", backbone="palette")
    assert job.result().agreed == job.result().checked > 20


def test_a_run_stores_no_more_than_a_name_and_needs_it_registered(palette, colours, tmp_path):
    run = fewshift.train(colours, out=tmp_path / "run", method="auto", backbone="palette", shots=1)
    released = Path(__file__).parents[2] / "fixtures" / "run-format-1"
    new, old = (json.loads((folder / "run.json").read_text()) for folder in (run.path, released))
    assert new["backbone"].keys() == old["backbone"].keys()
    fewshift.register_backbone(replace(palette, text_tower=None))
    with pytest.raises(fewshift.FewshiftError, match="its backbone has none"):
        fewshift.predict(colours, colours / "red", model=run.path)
    del BACKBONES["palette"]
    with pytest.raises(fewshift.FewshiftError, match="must be registered first"):
        fewshift.predict(colours, colours / "red", model=run.path)


@pytest.mark.parametrize(
    "change",
    [{"name": "resnet18"}, {"name": "siglip"}, {"architecture": "conv4"}, {"name": "../up"}],
    ids=str,
)
def test_a_name_that_is_taken_or_is_a_path_is_refused(palette, change):
    before = dict(BACKBONES)
    with pytest.raises(fewshift.FewshiftError, match=r"is taken|Name a backbone"):
        fewshift.register_backbone(replace(palette, **change))
    assert before == BACKBONES


def test_listing_backbones_does_not_import_torch():
    code = "import sys, fewshift; print(*fewshift.backbone_names(), 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["resnet18", "resnet12", "conv4", "dinov2", "siglip2", "False"]
