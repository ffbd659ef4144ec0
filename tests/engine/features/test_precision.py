"""The backbones' fast forms on a CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import fewshift
from fewshift.features import backbones, extraction
from fewshift.features.backbones import int8, quantising
from fewshift.features.backbones.fused import can_fuse
from fewshift.features.backbones.networks import build_network
from fewshift.features.extraction import Extractor
from fewshift.features.pixels import read_pixels
from fewshift.jobs import QUIET, JobContext
from fewshift.runtime.devices import seeded

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(
    not can_fuse(backbones.BACKBONES["resnet18"], CPU), reason="not an x86 CPU"
)


@pytest.fixture
def data(small_folder):
    return fewshift.load_dataset(small_folder)


@pytest.fixture
def pixels(data):
    photos = list(zip(data.paths, data.digests.tolist(), strict=True))
    return torch.from_numpy(read_pixels(photos, replace(backbones.BACKBONES["resnet18"], size=64)))


@pytest.fixture
def resnet(pixels, tmp_path, monkeypatch):
    """Random weights at 64 pixels."""
    backbone = replace(backbones.BACKBONES["resnet18"], size=64)
    record = replace(backbone.record, weights=tmp_path / "weights")
    with seeded(0), torch.no_grad():
        network = build_network(backbone)
        for _ in range(20):
            network(pixels)
    save_file(network.body.state_dict(), record.weights)
    monkeypatch.setitem(backbones._records, "resnet18", record)
    monkeypatch.setitem(backbones.BACKBONES, "resnet18", backbone)
    monkeypatch.setattr(quantising, "_CROPS", 4)
    return Extractor.open(backbone, CPU, QUIET, "fp32").float_network()


def test_fused_kernels_give_the_plain_network_s_features(resnet, data, pixels):
    fast = torch.from_numpy(fewshift.embed(data.paths, device="cpu").features)
    plain = resnet(pixels).mean((1, 2))
    assert ((fast - plain).norm(dim=1) / plain.norm(dim=1)).max() < 0.03


def test_a_core_for_each_batch_changes_no_feature(resnet, data, tmp_path, monkeypatch):
    threads, together = torch.get_num_threads(), fewshift.embed(data.paths, device="cpu").features
    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path))
    monkeypatch.setattr(extraction, "_FEWEST_TO_SHARE", 1)
    apart = fewshift.embed(data.paths, device="cpu").features
    np.testing.assert_allclose(apart, together, rtol=0.02, atol=0.01)
    assert torch.get_num_threads() == threads


def test_integer_maps_are_close_to_floating_point_ones(resnet, pixels, monkeypatch):
    (file,) = Extractor.open(backbones.BACKBONES["resnet18"], CPU, QUIET, "int8").int8_files(QUIET)
    assert file.stat().st_size < 13e6
    expected = resnet(pixels)
    for has_vnni in {int8._has_vnni(), False}:
        monkeypatch.setattr(int8, "_has_vnni", lambda answer=has_vnni: answer)
        in_integers = int8.Int8Network(file)
        maps = in_integers(pixels)
        assert torch.cosine_similarity(maps.flatten(1), expected.flatten(1)).min() > 0.99
        assert maps.norm() / expected.norm() == pytest.approx(1, abs=0.02)
        assert torch.equal(in_integers(pixels[3:4]), maps[3:4])


def test_a_huge_token_does_not_round_the_others_away(tmp_path):
    with seeded(0), torch.no_grad():
        layer, tokens = torch.nn.Linear(32, 8), torch.randn(1, 5, 32)
        tokens[0, 0] *= 1000
        model = quantising.trace(quantising._TokenByToken(layer), "pixels", (1, 5, 32), ["maps"])
        quantising.quantise_products(model, tmp_path / "layer.onnx", reduce_range=False)
        errors = int8.Int8Network(tmp_path / "layer.onnx")(tokens) - layer(tokens)
    assert 0 < errors[0, 1:].abs().max() < 0.03


def test_a_network_is_converted_once_and_again_if_cut_short_or_damaged(resnet, home, monkeypatch):
    extractor, drafts = Extractor.open(backbones.BACKBONES["resnet18"], CPU, QUIET, "int8"), []

    def write(backbone, network, path):
        drafts.append(path)
        path.write_bytes(b"whole")
        if len(drafts) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(quantising, "write_network", write)
    with pytest.raises(KeyboardInterrupt):
        extractor.int8_files(QUIET)
    assert not list(home.glob("cache/networks/*/*"))
    (file,) = extractor.int8_files(QUIET)
    assert replace(extractor, change="blur").int8_files(QUIET) == [file]
    assert len(drafts) == 2
    file.write_bytes(b"torn")
    assert extractor.int8_files(QUIET)[0].read_bytes() == b"whole"
    assert fewshift.cache_usage().bytes_by_kind["Features"] > 0


def test_a_window_s_job_converts_in_another_process(resnet, data, monkeypatch):
    monkeypatch.setattr(quantising, "write_network", None)  # Only in this process.
    extractor = Extractor.open(backbones.BACKBONES["resnet18"], CPU, QUIET, "int8")
    digests = data.digests.tolist()
    extractor.extract(data.paths, digests, maps=False, context=JobContext(serves_window=True))
    assert set(extractor.store.present(digests, maps=False)) == set(digests)


def test_each_precision_has_its_own_cache_file(resnet, data, home):
    fast, exact = (
        fewshift.embed(data.paths, device="cpu", precision=name).features
        for name in ("int8", "fp32")
    )
    assert not np.array_equal(fast, exact)
    stores = sorted(file.name.split("-")[2][:3] for file in home.glob("cache/features/*.sqlite"))
    assert stores == ["fp3", "int"]


def test_integers_are_not_resnet_s_default(resnet):
    assert not Extractor.open(backbones.BACKBONES["resnet18"], CPU, QUIET).precision.startswith(
        "int"
    )


def test_integers_are_refused_for_networks_that_were_never_measured():
    with pytest.raises(fewshift.FewshiftError, match="only for the pretrained resnet18"):
        Extractor.open(backbones.choose_backbone("conv4", for_demo=True), CPU, QUIET, "int8")


def test_integers_are_refused_for_a_checkpoint_and_off_the_cpu(resnet):
    own = backbones.BACKBONES["resnet18"]
    checkpoint = replace(own, weights=str(own.record.weights))
    for backbone, device in ((checkpoint, CPU), (own, torch.device("cuda"))):
        with pytest.raises(fewshift.FewshiftError, match="only for the pretrained resnet18"):
            Extractor.open(backbone, device, QUIET, "int8")
