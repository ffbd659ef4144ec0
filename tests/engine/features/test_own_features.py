"""A module, a checkpoint or an array in place of a shipped backbone."""

import copy
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision.models import resnet18

import fewshift
from fewshift import FewshiftError
from fewshift.features import backbones
from fewshift.features.backbones import choose_backbone, small
from fewshift_app.launch import main

FEW = {"protocol": "standard", "episodes": 10}


class Net(nn.Module):
    def __init__(self, power=1):
        super().__init__()
        torch.manual_seed(0)
        self.power = power
        self.model = nn.Sequential(nn.Conv2d(3, 4, 56, 56), nn.BatchNorm2d(4), nn.Dropout())

    def forward(self, images):
        return self.model(images).view(len(images), -1) ** self.power


def by_hand(module, paths):
    pictures = [Image.open(path).resize((224, 224), Image.Resampling.BILINEAR) for path in paths]
    pixels = (np.stack(pictures) / 255 - backbones.IMAGENET_MEAN) / backbones.IMAGENET_STD
    with torch.no_grad():
        images = torch.tensor(pixels).permute(0, 3, 1, 2).float().contiguous()
        return copy.deepcopy(module).float().eval()(images).numpy()


def test_a_module_gives_its_own_features_and_is_not_changed(small_folder):
    module = Net().double()
    before = copy.deepcopy(module.state_dict())
    found = fewshift.embed(small_folder, backbone=module)
    assert np.allclose(found.features, by_hand(module, found.paths), atol=1e-4)
    assert all(part.training for part in module.modules())
    assert all(weight.requires_grad for weight in module.parameters())
    torch.testing.assert_close(module.state_dict(), before, atol=0, rtol=0)


def test_a_modules_features_follow_its_weights_and_its_code(small_folder, home):
    trained = Net()
    trained.model[0].bias.data += 1
    for module in (Net(), Net(), trained, Net(power=2), Net(power=30), nn.AdaptiveAvgPool2d(1)):
        found = fewshift.embed(small_folder / "cat", backbone=module)
        expected = by_hand(module, found.paths).reshape(found.features.shape)
        assert np.allclose(found.features, expected, atol=1e-4, rtol=2e-3)
    assert len([*home.glob("cache/features/*.sqlite")]) == 5


def test_a_run_on_a_module_asks_for_that_module(shapes):
    run = fewshift.train(shapes, method="protonet", backbone=Net(), settings={"whiten": True})
    backbones.MODULES.clear()
    with pytest.raises(FewshiftError, match="pass that module"):
        fewshift.evaluate(shapes, model=run)
    assert fewshift.evaluate(shapes, model=run, backbone=Net(), **FEW).score > 20


@pytest.mark.parametrize(
    ("module", "expected"),
    [(nn.Flatten(2), r"gives \[2, 3, 50176\]"), (nn.Linear(5, 5), "size="), (len, "not a builtin")],
)
def test_an_unfit_module_is_refused(small_folder, module, expected):
    with pytest.raises(FewshiftError, match=expected):
        fewshift.embed(small_folder, backbone=module)


def test_a_checkpoint_is_recognised_and_gives_its_networks_features(small_folder, tmp_path):
    network, file = resnet18(num_classes=3), tmp_path / "epoch.ckpt"
    state = {f"module.encoder.{name}": value for name, value in network.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": state}, file)
    found = fewshift.embed(next(small_folder.rglob("*.jpg")), backbone=file, precision="fp32")
    network.fc = nn.Identity()
    assert np.allclose(found.features, by_hand(network, found.paths), atol=5e-3, rtol=5e-3)
    with pytest.raises(FewshiftError, match="does not hold Conv-4 weights"):
        fewshift.embed(found.paths, backbone=f"conv4:{file}")


def test_a_run_outlives_its_checkpoint(shapes, tmp_path):
    file = tmp_path / "mine.pt"
    torch.save(small.conv4(84).state_dict(), file)
    assert choose_backbone(str(file)).architecture == "conv4"
    run = fewshift.train(shapes, method="protonet", backbone=file)
    score = fewshift.evaluate(shapes, model=run, backbone=file, **FEW).score
    with pytest.raises(FewshiftError, match="is frozen"):
        fewshift.train(shapes, backbone=file, recipe="paper")
    file.unlink()
    assert fewshift.evaluate(shapes, model=run, **FEW).score == score


def test_a_checkpoints_code_is_never_run(small_folder, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesFolder()}, tmp_path / "odd.pth")
    with pytest.raises(FewshiftError, match="could run code"):
        fewshift.embed(small_folder, backbone=tmp_path / "odd.pth")
    assert not (tmp_path / "ran").exists()


def test_embedded_rows_score_as_their_backbone_does(shapes, tmp_path, capsys):
    data, file = str(shapes.source), str(tmp_path / "X.npy")
    assert main(["embed", data, "--out", file]) == 0
    scores = []
    for flags in ([], ["--features", file]):
        capsys.readouterr()
        assert main(["evaluate", data, "--episodes=20", "--json", *flags]) == 0
        scores.append(json.loads(capsys.readouterr().out)["hm"])
    assert scores[0] == scores[1]


@pytest.fixture
def manifest(small_folder, tmp_path):
    """Shuffled, with four rows that are skipped; and features that spell each row's class."""
    photos = np.random.default_rng(0).permutation([*small_folder.rglob("*.jpg")])
    rows = [(path, path.parent.parent.name) for path in photos]
    (tmp_path / "broken.jpg").write_text("no photo")
    rows[1:1] = [("broken.jpg", "cat"), ("absent.jpg", "car"), rows[0], (photos[5], "")]
    file = tmp_path / "manifest.csv"
    file.write_text("path,class\n" + "".join(f"{path},{label}\n" for path, label in rows))
    features = np.array([[label == name for name in ("apple", "car", "cat")] for _, label in rows])
    features = features.astype(float)
    features[1:5] = np.nan
    return file, features


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: np.delete(rows, range(1, 5), 0).astype(">f2"),
        lambda rows: torch.tensor(rows, requires_grad=True),
        lambda rows: np.tile(rows[..., None, None], (9, 9)),
    ],
)
def test_rows_follow_the_manifest_with_no_backbone(manifest, form):
    file, features = manifest
    compared = fewshift.compare(file, ["protonet", "auto"], features=form(features), **FEW)
    assert [evaluation.score for evaluation in compared.evaluations] == [100, 100]


def test_rows_stay_in_place_when_a_photo_is_lost(manifest, tmp_path):
    file, features = manifest
    lines = file.read_text().splitlines()
    photo = tmp_path / "copy.jpg"
    photo.write_bytes(Path(lines[6].split(",")[0]).read_bytes())
    file.write_text("\n".join([*lines[:6], f"{photo},{lines[6].split(',')[1]}", *lines[7:]]))
    dataset = fewshift.load_dataset(file)
    photo.unlink()
    assert fewshift.evaluate(dataset, features=features, **FEW).score == 100


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (lambda rows: rows[1:], "27 rows.*28 photos, of which 24 are usable"),
        (lambda rows: np.roll(rows, 4, 0), "NaN or infinity at index 5"),
        (lambda rows: rows * 1e300, "NaN or infinity at index 0"),
        (lambda rows: rows[:, 0], r"the shape \[28\]"),
        (lambda rows: np.zeros((28, 7, 7, 64)), "channels, side, side"),
        (lambda rows: rows.astype(object), "Give real numbers"),
        (lambda rows: "absent.npy", "does not exist"),
        (lambda rows: "rows.csv", "in an .npy file"),
    ],
)
def test_unfit_features_are_refused(manifest, form, expected):
    with pytest.raises(FewshiftError, match=expected):
        fewshift.evaluate(manifest[0], features=form(manifest[1]), **FEW)


@pytest.mark.parametrize("content", [b"", b"text", np.array([{}])], ids=["empty", "text", "pickle"])
def test_a_file_that_is_no_array_is_refused(manifest, tmp_path, content):
    file = tmp_path / "X.npy"
    file.write_bytes(content) if isinstance(content, bytes) else np.save(file, content)
    with pytest.raises(FewshiftError, match="not an array of numbers"):
        fewshift.evaluate(manifest[0], features=file, **FEW)


def test_what_needs_more_than_features_says_so(shapes, small_folder, tmp_path):
    file = tmp_path / "X.npy"
    np.save(file, np.eye(len(shapes.classes))[shapes.class_ids])
    for options, expected in [
        ({"method": "relationnet"}, "maps of at least 4×4"),
        ({"recipe": "paper"}, "from pixels"),
        ({"backbone": "dinov2"}, "one of the two"),
    ]:
        with pytest.raises(FewshiftError, match=expected):
            fewshift.evaluate(shapes, features=file, **options)
    with pytest.raises(FewshiftError, match="choose a backbone"):
        fewshift.predict(small_folder, small_folder, backbone=file)


def test_a_run_on_features_scores_only_its_own_data_set(shapes, tmp_path):
    features = np.eye(len(shapes.classes))[shapes.class_ids]
    run = fewshift.train(shapes, method="mcd", features=features, settings={"steps": 2})
    assert fewshift.evaluate(shapes, model=run, features=features, **FEW).score > 20
    rows = [f"{p.path},{p.label}\n" for p in map(shapes.photo, reversed(range(len(shapes))))]
    (tmp_path / "turned.csv").write_text("path,class\n" + "".join(rows))
    with pytest.raises(FewshiftError, match="belong to other photos"):
        fewshift.evaluate(tmp_path / "turned.csv", model=run, **FEW)
