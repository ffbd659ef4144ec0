"""ResNet-18's fast forms on a CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import fewshift
from fewshift.features import backbones, extraction
from fewshift.features.backbones import int8
from fewshift.features.backbones.fused import can_fuse
from fewshift.features.backbones.networks import build_network
from fewshift.features.extraction import Extractor
from fewshift.features.pixels import read_pixels
from fewshift.jobs import QUIET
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
    """Random weights at 64 pixels, with ranges measured as the published weights' were."""
    backbone = replace(backbones.BACKBONES["resnet18"], size=64, weights=str(tmp_path / "weights"))
    with seeded(0), torch.no_grad():
        network = build_network(backbone)
        for _ in range(20):
            network(pixels)
    save_file(network.body.state_dict(), backbone.weights)
    monkeypatch.setitem(backbones.BACKBONES, "resnet18", backbone)
    network = Extractor.open(backbone, CPU, QUIET, "fp32").float_network()
    monkeypatch.setattr(int8, "shipped_ranges", lambda _: int8.measure_ranges(network, pixels))
    return network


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


@pytest.mark.parametrize("bits", [7, 8])
def test_integer_maps_are_close_to_floating_point_ones(resnet, pixels, bits):
    bits = min(bits, int8.weight_bits())
    in_integers = int8.Int8ResNet(resnet, int8.measure_ranges(resnet, pixels), bits)
    maps, expected = in_integers(pixels), resnet(pixels)
    assert torch.cosine_similarity(maps.flatten(1), expected.flatten(1)).min() > 0.99
    assert maps.norm() / expected.norm() == pytest.approx(1, abs=0.02)
    assert torch.equal(in_integers(pixels[3:4]), maps[3:4])


def test_each_precision_has_its_own_cache_file(resnet, data, home):
    fast, exact = (
        fewshift.embed(data.paths, device="cpu", precision=name).features
        for name in ("int8", "fp32")
    )
    assert not np.array_equal(fast, exact)
    stores = sorted(file.name.split("-")[2][:3] for file in home.glob("cache/features/*.sqlite"))
    assert stores == ["fp3", "int"]


def test_integers_are_never_the_default(resnet):
    assert not Extractor.open(backbones.BACKBONES["resnet18"], CPU, QUIET).precision.startswith(
        "int"
    )


def test_integers_are_refused_for_weights_that_were_never_measured():
    with pytest.raises(fewshift.FewshiftError, match="only for the pretrained resnet18"):
        Extractor.open(backbones.choose_backbone("conv4", for_demo=True), CPU, QUIET, "int8")
