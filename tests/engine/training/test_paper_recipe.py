import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance
from safetensors.torch import load_file
from scipy.special import log_softmax, softmax

import fewshift
from fewshift import FewshiftError
from fewshift.methods import method_class
from fewshift.training.augmentation import CROP_DRAWS, jitter, random_crops
from fewshift.training.pretraining import distillation_losses
from fewshift.training.settings import resolve_settings
from helpers import Watcher, same_weights

SHORT = {"image_size": 32, "pretrain_epochs": 2, "batch_size": 32}
SHORT |= {"episode_epochs": 2, "episodes_per_epoch": 3}


def paper(method, **settings):
    extra = {"distill_epochs": 2} if method == "tffcn" else {}
    chosen = SHORT | extra | settings
    return {"method": method, "recipe": "paper", "backbone": "conv4", "settings": chosen}


KILLED_TRAINING = """
import json, os, sys
import fewshift
from fewshift.training import loop

loop._SECONDS_BETWEEN_CHECKPOINTS = loop._WORK_PER_CHECKPOINT = 0
data, options = sys.argv[1], json.loads(sys.argv[2])
resumed = set()

def die_once_in_each_stage(event):
    if " resumes " in getattr(event, "text", "") or " finished" in getattr(event, "text", ""):
        resumed.add(event.text.partition(" resumes ")[0].partition(" was ")[0])
    if getattr(event, "done", 0) == 4 and event.total == 6 and event.stage not in resumed:
        os._exit(9)

fewshift.train(data, context=fewshift.JobContext(die_once_in_each_stage), **options)
"""


@pytest.mark.parametrize(
    ("method", "stages"),
    [
        ("tffcn", ["Pretraining", "Self-distillation", "Training TFFCN"]),
        ("am3", ["Pretraining", "Training AM3"]),
    ],
)
def test_a_run_killed_in_every_stage_ends_with_the_same_weights(
    method, stages, shapes_folder, monkeypatch, tmp_path
):
    whole = fewshift.train(shapes_folder, **paper(method))
    assert list(dict.fromkeys(point.stage for point in whole.curves())) == stages

    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path))
    command = [sys.executable, "-c", KILLED_TRAINING, shapes_folder, json.dumps(paper(method))]
    assert [subprocess.run(command).returncode for _ in stages] == [9] * len(stages)
    resumed = fewshift.train(shapes_folder, **paper(method))
    assert same_weights(whole, resumed)
    assert resumed.losses == whole.losses


def test_mcd_trains_through_the_backbone_with_no_additions(shapes, monkeypatch):
    from fewshift.training import episodic

    rising = iter(range(100))
    monkeypatch.setattr(episodic, "validation_score", lambda *_: next(rising))
    pretrained = fewshift.train(shapes, **paper("mcd", episode_epochs=0))
    watcher = Watcher()
    run = fewshift.train(shapes, context=watcher, **paper("mcd"))

    assert "Pretraining was already finished" in watcher.notes
    before, after = (load_file(r.backbone.weights)["0.weight"] for r in (pretrained, run))
    assert not torch.equal(before, after)
    assert not any(run.settings[name] for name in ("whiten", "cosine", "name_prior", "warm_start"))
    assert fewshift.evaluate(shapes, model=run, episodes=5).summary()["weights"] == "from scratch"


def test_the_crop_decides_the_pretraining_and_the_optimizer_only_the_episodes(shapes):
    def losses(**settings):
        points = fewshift.train(shapes, **paper("mcd", **settings)).curves()
        return [
            [p.values["total"] for p in points if p.stage == stage and "total" in p.values]
            for stage in ("Pretraining", "Training MCD")
        ]

    usual, gentle, adam = losses(), losses(smallest_crop=0.9), losses(optimizer="adam")
    assert gentle[0] != usual[0] == adam[0]
    assert adam[1][0] == usual[1][0]
    assert adam[1][1:] != usual[1][1:]


def test_published_settings_are_the_defaults():
    params, recipe = resolve_settings(method_class("mcd"), "paper", 5, {})
    assert (params.gamma, params.learning_rate, params.weight_decay) == (0.3, 1e-4, 1e-3)
    assert (recipe.pretrain_epochs, recipe.episode_epochs, recipe.episodes_per_epoch) == (
        60,
        30,
        1000,
    )
    params, recipe = resolve_settings(method_class("tffcn"), "paper", 1, {})
    assert (params.train_generated, 1 + params.train_queries) == (50, 20)
    assert (recipe.pretrain_epochs, recipe.distill_epochs, recipe.episode_epochs) == (100, 100, 50)
    with pytest.raises(FewshiftError, match="Paper has no additions"):
        resolve_settings(method_class("mcd"), "paper", 1, {"whiten": True})


def test_a_checkpoint_replaces_the_first_stages(shapes, tmp_path):
    weights = load_file(fewshift.train(shapes, **paper("protonet")).backbone.weights)
    torch.save({"state_dict": {f"module.{k}": v for k, v in weights.items()}}, tmp_path / "own.pth")
    run = fewshift.train(shapes, **paper("tffcn", checkpoint=str(tmp_path / "own.pth")))

    assert {point.stage for point in run.curves()} == {"Training TFFCN"}
    assert all(torch.equal(weights[k], v) for k, v in load_file(run.backbone.weights).items())


def test_the_estimate_covers_each_stage(shapes):
    seconds = fewshift.estimate_training(shapes, **paper("tffcn"))
    assert list(seconds) == ["Pretraining", "Self-distillation", "Training TFFCN"]
    assert min(seconds.values()) > 0


def test_distillation_is_half_cross_entropy_and_half_scaled_divergence():
    student, teacher, labels = torch.randn(4, 5), torch.randn(4, 5), torch.tensor([0, 1, 2, 3])
    losses = distillation_losses(student, teacher, labels)
    wanted = softmax(teacher.numpy() / 4, 1)
    divergence = (wanted * (np.log(wanted) - log_softmax(student.numpy() / 4, 1))).sum(1).mean()
    assert losses["distillation"].item() == pytest.approx(0.5 * 16 * divergence, rel=1e-4)
    entropy = -log_softmax(student.numpy(), 1).diagonal().mean()
    assert losses["class"].item() == pytest.approx(0.5 * entropy, rel=1e-4)


def test_batched_jitter_matches_pillow():
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    expected = Image.fromarray(pixels)
    factors = (1.3, 0.7, 1.4)
    enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
    for enhancer, factor in zip(enhancers, factors, strict=True):
        expected = enhancer(expected).enhance(factor)
    ours = jitter(torch.from_numpy(pixels)[None], torch.tensor(factors)[:, None])[0]
    assert np.abs(ours.numpy() - np.asarray(expected)).max() < 4


def test_random_crops_are_distributed_as_torchvisions():
    from torchvision.transforms import RandomResizedCrop

    boxes = random_crops(
        np.tile([120, 80], (3000, 1)), np.random.default_rng(0).random((3000, CROP_DRAWS)), 0.08
    )
    torch.manual_seed(0)
    image = torch.empty(3, 80, 120)
    theirs = [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(3000)]
    top, left, height, width = np.mean(theirs, 0)
    assert (boxes >= 0).all()
    assert (boxes[:, 2:] <= [120, 80]).all()
    np.testing.assert_allclose(boxes.mean(0), [left, top, left + width, top + height], atol=2)


@pytest.mark.parametrize("looks", [10, 60])
def test_cancelling_inside_a_step_changes_nothing(shapes, tmp_path, monkeypatch, looks):
    """The tenth look at Cancel is in the forward pass, and the sixtieth in the backward one."""

    class Impatient(Watcher):
        left = looks

        def check(self):
            self.left -= any(getattr(event, "step", 0) == 2 for event in self.events[-2:])
            if self.left < 0:
                raise fewshift.Cancelled

    options = paper("protonet") | {"device": "cpu"}
    with pytest.raises(fewshift.Cancelled):
        fewshift.train(shapes, context=Impatient(), **options)
    watcher = Watcher()
    resumed = fewshift.train(shapes, context=watcher, **options)
    assert "resumes at step 2" in watcher.notes
    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path))
    assert same_weights(resumed, fewshift.train(shapes, **options))
