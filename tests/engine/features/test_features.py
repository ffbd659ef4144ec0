import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import fewshift
from fewshift import Cancelled, FewshiftError
from fewshift.features import pixels
from fewshift.features.backbones import BACKBONES, choose_backbone
from fewshift.features.backbones.networks import build_network
from fewshift.features.backbones.weights import load_weights
from fewshift.heads.conformance import random_episode
from fewshift.heads.inputs import Shape
from fewshift.jobs import Progress
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.runtime import devices
from helpers import Watcher, build_method, logits_of


@pytest.fixture
def decoded(monkeypatch, stand_in_hub):
    """The paths that went through the backbone."""
    paths, read = [], pixels.read_unchanged

    def spy(path, *rest):
        paths.append(path)
        return read(path, *rest)

    monkeypatch.setattr(pixels, "read_unchanged", spy)
    return paths


def test_features_are_computed_once_whatever_the_name(decoded, shapes_folder, tmp_path):
    first = fewshift.embed(shapes_folder)
    assert len(decoded) == len(first.paths) == 288

    moved = shutil.copytree(shapes_folder, tmp_path / "moved")
    assert np.array_equal(fewshift.embed(moved).features, first.features)
    fewshift.evaluate(moved, episodes=5)
    assert len(decoded) == 288


def test_maps_are_stored_only_for_a_method_that_needs_them(shapes):
    store, digests = load_model(ModelSpec()).extractor.store, shapes.digests.tolist()
    fewshift.evaluate(shapes, method="protonet", episodes=5)
    assert store.present(digests, maps=False)
    assert not store.present(digests, maps=True)
    fewshift.evaluate(shapes, method="mcd", settings={"steps": 1}, episodes=5)
    assert store.present(digests, maps=True)


def test_a_changed_photo_gets_new_features(stand_in_hub, tmp_path):
    features = []
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 40), colour).save(tmp_path / "photo.bmp")
        features.append(fewshift.embed(tmp_path).features)
    assert not np.allclose(*features)


def test_a_cancelled_extraction_keeps_what_it_finished(decoded, shapes_folder):
    watcher = Watcher(lambda e: isinstance(e, Progress) and e.stage == "Extracting features")
    with pytest.raises(Cancelled):
        fewshift.embed(shapes_folder, context=watcher)
    decoded.clear()
    assert len(fewshift.embed(shapes_folder).paths) == 288
    assert len(decoded) < 288


def test_the_tuned_network_matches_plain_torchvision(tmp_path):
    from torchvision.models import resnet18
    from torchvision.transforms.functional import normalize

    plain = resnet18()
    plain(torch.randn(4, 3, 64, 64))  # Gives BatchNorm statistics that are worth folding.
    save_file(plain.state_dict(), tmp_path / "weights.safetensors")
    plain.fc = torch.nn.Identity()
    backbone = BACKBONES["resnet18"]
    network = build_network(backbone)
    load_weights(network, backbone, tmp_path / "weights.safetensors")
    network.prepare_for_inference(torch.float32)

    pixels = torch.randint(0, 256, (2, 224, 224, 3), dtype=torch.uint8)
    expected = plain.eval()(
        normalize(pixels.permute(0, 3, 1, 2) / 255, backbone.mean, backbone.std)
    )
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules())
    torch.testing.assert_close(network(pixels).mean((1, 2)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "size", "side", "channels"),
    [
        ("conv4", 32, 4, 64),
        ("conv4", 84, 5, 64),
        ("resnet12", 84, 5, 640),
        ("dinov2", 224, 7, 384),
        ("mobilenetv3_small_050", 224, 7, 288),
    ],
)
def test_every_method_works_on_every_backbones_maps(name, size, side, channels):
    network = build_network(replace(choose_backbone(name), size=size)).eval()
    assert network(torch.zeros(1, size, size, 3)).shape == (1, side, side, channels)
    shape = Shape(side, 16, 6)
    for method in fewshift.method_names():
        assert np.isfinite(
            logits_of(build_method(method, shape), random_episode(shape=shape))
        ).all()


def test_a_transformers_map_averages_to_its_own_pooled_vector():
    network = build_network(BACKBONES["dinov2"]).eval()
    pixels = torch.rand(1, 224, 224, 3) * 255
    expected = network.body(((pixels - network.mean) / network.std).permute(0, 3, 1, 2))
    torch.testing.assert_close(network(pixels).mean((1, 2)), expected, atol=1e-4, rtol=1e-4)


class Surprise:
    def __reduce__(self):
        return print, ("this ran",)


def test_checkpoints_load_whole_or_not_at_all(tmp_path, capsys):
    from torchvision.models import resnet34

    backbone = BACKBONES["resnet18"]
    network = build_network(backbone)
    before = network.body.conv1.weight.clone()
    torch.save(resnet34().state_dict(), tmp_path / "deeper.pth")
    torch.save({"model": Surprise()}, tmp_path / "code.pth")
    with pytest.raises(FewshiftError, match="does not hold ResNet-18 weights"):
        load_weights(network, backbone, tmp_path / "deeper.pth")
    with pytest.raises(FewshiftError, match="could run code"):
        load_weights(network, backbone, tmp_path / "code.pth")
    assert torch.equal(network.body.conv1.weight, before)
    assert "this ran" not in capsys.readouterr().out


def test_missing_weights_are_an_error_and_never_random(small_folder):
    with pytest.raises(FewshiftError, match=r"Could not download .* try again"):
        fewshift.embed(small_folder)


@pytest.mark.parametrize(("abilities", "dtype"), [({"avx512_bf16": True}, "bf16"), ({}, "fp32")])
def test_bf16_is_used_only_where_the_cpu_has_it(monkeypatch, abilities, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    assert devices.describe_device("cpu").precision == dtype


def test_an_unusable_gpu_is_explained(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built for the CPU only" in devices.describe_device().problem
    with pytest.raises(FewshiftError, match="built for the CPU only"):
        devices.choose_device("cuda")


def test_the_environment_says_what_auto_means(monkeypatch):
    monkeypatch.setenv("FEWSHIFT_DEVICE", "abacus")
    assert devices.choose_device("cpu").type == "cpu"
    with pytest.raises(FewshiftError, match="'abacus' is not available"):
        devices.choose_device()
