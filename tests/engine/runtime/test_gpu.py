"""What only a CUDA card can show. Every other test also runs on the GPU where there is one."""

import operator

import numpy as np
import pytest
import torch

import fewshift
from fewshift.training import stage
from fewshift.training.descriptions import describe_methods

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
TRAINED = [method.name for method in describe_methods() if method.needs_training]
PAPER = {"image_size": 32, "pretrain_epochs": 3, "batch_size": 32, "distill_epochs": 2}
PAPER |= {"episode_epochs": 2, "episodes_per_epoch": 4}


@pytest.mark.parametrize("method", ["mcd", "tffcn"])
@pytest.mark.parametrize("recipe", ["quick", "paper"])
def test_replayed_steps_give_the_losses_of_plain_ones(
    shapes, tmp_path, monkeypatch, method, recipe
):
    def losses(name):
        monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path / name))
        options = {"settings": {"steps": 40, "learning_rate": 1e-3}}
        if recipe == "paper":
            options = {"settings": PAPER, "backbone": "conv4"}
        return fewshift.train(shapes, method=method, recipe=recipe, **options).losses

    replayed = losses("replayed")
    monkeypatch.setattr(stage, "Replay", lambda device: operator.call)
    np.testing.assert_allclose(replayed, losses("plain"), rtol=0.03, atol=1e-3)


@pytest.mark.parametrize("method", fewshift.method_names())
def test_a_run_from_the_gpu_scores_alike_on_the_cpu(shapes, method):
    trains = method in TRAINED
    run = fewshift.train(shapes, method=method, settings={"steps": 5} if trains else {})
    gpu, cpu = (
        fewshift.evaluate(shapes, model=run, device=device, episodes=100).predicted
        for device in ("cuda", "cpu")
    )
    assert run.device == "cuda"
    assert (gpu == cpu).mean() > 0.95


@pytest.mark.parametrize("method", TRAINED)
def test_one_seed_gives_the_same_weights_twice(shapes, method):
    first, second = (fewshift.train(shapes, method=method, settings={"steps": 8}) for _ in range(2))
    assert first.losses == second.losses
