"""Two gloo processes on the loopback address, against one process alone."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import fewshift
from fewshift import FewshiftError, JobContext
from fewshift.jobs import CurvePoint
from fewshift.training import progress_log
from helpers import Watcher

# oneDNN without bf16 leaves fp32, in which the two agree closely enough to show a real fault.
EXACT = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--standalone",
    "--local-addr=127.0.0.1",
]
SHORT = "image_size=32 batch_size=35 pretrain_epochs=1 episode_epochs=1 episodes_per_epoch=2"


def command(launcher, home, *arguments, environment=EXACT):
    done = subprocess.run(
        [sys.executable, *launcher, "-m", "fewshift", *map(str, arguments), "--json"],
        env=os.environ | environment | {"FEWSHIFT_HOME": str(home)},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun is checked on Linux only")
@pytest.mark.parametrize("extra", ["distill_epochs=1", "schedule=tffcn distill_epochs=0"])
def test_two_processes_train_and_extract_as_one_does(shapes_folder, tmp_path, extra):
    settings = [f"--set={pair}" for pair in f"{SHORT} {extra}".split()]
    train = ["train", shapes_folder, "--method=protonet", "--recipe=paper", "--backbone=conv4"]
    losses, weights, features = [], [], []
    for name, launcher in (("one", []), ("two", TORCHRUN)):
        home, run = tmp_path / f"{name}-home", tmp_path / name
        losses.append(command(launcher, home, *train, *settings, "--out", run)["losses"])
        weights.append(load_file(run / "backbone.safetensors"))
        if "tffcn" in extra:
            out = tmp_path / f"{name}.npy"
            command(
                launcher, home, "embed", shapes_folder, "--model", tmp_path / "one", "--out", out
            )
            features.append(np.load(out))
    np.testing.assert_allclose(*losses, rtol=0.01)
    if features:  # Otherwise the best of two close validation scores chooses the weights.
        np.testing.assert_allclose(*features, atol=0.01)
        for name, alone in weights[0].items():
            assert np.linalg.norm(weights[1][name] - alone) <= 0.02 * np.linalg.norm(alone) + 0.01


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("processes", [1, 2])
def test_processes_on_a_gpu_have_the_losses_of_one(shapes_folder, tmp_path, processes):
    train = ["train", shapes_folder, "--method=protonet", "--recipe=paper", "--backbone=conv4"]
    train += [f"--set={pair}" for pair in SHORT.split()]
    launchers = ([], [*TORCHRUN, f"--nproc-per-node={processes}"])
    losses = [
        command(launcher, tmp_path / str(len(launcher)), *train, environment={})["losses"]
        for launcher in launchers
    ]
    np.testing.assert_allclose(*losses, rtol=0.1)


def test_a_training_is_followed_from_elsewhere_to_its_run(shapes, tmp_path):
    run, followed, heard = tmp_path / "my.run", [], threading.Event()
    watcher = Watcher(lambda event: isinstance(event, CurvePoint) and heard.set())
    follower = threading.Thread(
        target=lambda: followed.append(progress_log.follow_training(run, watcher))
    )

    def at_step_three(event):
        if isinstance(event, CurvePoint) and event.step == 3 and not heard.is_set():
            assert progress_log.is_training(run)
            follower.start()
            assert heard.wait(30)

    trained = fewshift.train(
        shapes, settings={"steps": 5}, out=run, context=JobContext(at_step_three)
    )
    follower.join(30)
    points = [event for event in watcher.events if isinstance(event, CurvePoint)]
    assert points == trained.curves()[: len(points)]
    assert followed == [trained]
    assert list(tmp_path.iterdir()) == [run]


def test_following_a_training_that_stopped_says_so(tmp_path):
    with pytest.raises(FewshiftError, match="stopped early"):
        progress_log.follow_training(tmp_path / "run", JobContext())


def test_a_killed_training_is_not_followed_for_ever(tmp_path):
    (tmp_path / ".run.fewshift-training").write_bytes(b'{"format": 1}\n')
    with pytest.raises(FewshiftError, match="stopped early"):
        progress_log.follow_training(tmp_path / "run", JobContext())


def test_a_second_training_into_the_same_folder_is_refused_at_once(shapes, tmp_path):
    with progress_log.published(tmp_path / "run"):
        with pytest.raises(FewshiftError, match="Another training is writing"):
            fewshift.train(shapes, out=tmp_path / "run")
        assert progress_log.is_training(tmp_path / "run")
