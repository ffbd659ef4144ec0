"""A full disk, too little memory, numbers gone wrong, and photos that change underfoot."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import fewshift
from fewshift import FewshiftError
from fewshift.data.index import PhotoChanged
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.explain.maps import map_dataset
from fewshift.features.backbones import BACKBONES
from fewshift.features.backbones.networks import Network
from fewshift.jobs import JobContext
from fewshift.models.evaluation import evaluate_model
from fewshift.models.model import load_model
from fewshift.models.planning import plan_for
from fewshift.models.spec import ModelSpec
from fewshift.storage import atomic, locks
from fewshift.storage.atomic import staged
from fewshift.training import loop
from fewshift_app.launch import main
from helpers import Watcher, at_step, same_weights

STEPS = {"settings": {"steps": 6}}


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def fill_sqlite(monkeypatch):
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 4")
        return connection

    monkeypatch.setattr(sqlite3, "connect", cramped)


def fill_torch_save(monkeypatch):
    class Full:
        flush = write = failing(OSError(errno.ENOSPC, "No space left on device"))

    save = torch.save
    monkeypatch.setattr(torch, "save", lambda state, _: save(state, Full()))


def fill_at_flush(monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(OSError(errno.ENOSPC, "No space")))


@pytest.mark.parametrize("fill", [fill_sqlite, fill_torch_save, fill_at_flush])
def test_a_full_disk_is_named_and_leaves_nothing(shapes, home, tmp_path, capsys, fill):
    command = ["train", str(shapes.source), "--set", "steps=1", "--out", str(tmp_path / "run")]
    with pytest.MonkeyPatch.context() as patch:
        fill(patch)
        assert main(command) == 2
    assert "disk is full" in capsys.readouterr().err
    assert not [*tmp_path.iterdir(), *home.rglob("*.partial*")]
    assert main(command) == 0


def test_every_file_of_a_folder_is_flushed_before_it_appears(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append((tmp_path / "folder").exists()))
    with staged(tmp_path / "folder") as draft:
        (draft / "inner").mkdir(parents=True)
        for name in ("a", "inner/b"):
            (draft / name).write_text("text")
    assert seen == [False, False]


def in_use():
    """As Windows says that another program has a file open."""
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = 5
    return failing(error)


def test_a_save_waits_for_a_virus_scanner_to_let_go(tmp_path, monkeypatch):
    attempts = iter([in_use(), in_use(), Path.replace])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *paths: next(attempts)(*paths))
        with staged(tmp_path / "labels.csv") as draft:
            draft.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_file_that_another_program_keeps_open_is_named_and_kept(tmp_path, monkeypatch):
    (tmp_path / "labels.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", in_use())
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0))
    with pytest.raises(FewshiftError, match=r"labels\.csv: another program has it open"):
        fewshift.write_labels([], tmp_path / "labels.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_draft_that_was_open_elsewhere_is_removed_by_a_later_run(tmp_path, monkeypatch):
    unlink = Path.unlink
    with monkeypatch.context() as patch, locks.draft_beside(tmp_path / "labels.csv") as draft:
        draft.touch()
        patch.setattr(Path, "unlink", lambda path: (in_use() if path == draft else unlink)(path))
    assert draft.exists()
    monkeypatch.setattr(locks, "_is_alive", lambda token: False)
    locks.remove_leftovers()
    assert not draft.exists()


def test_extraction_halves_its_batch_until_it_fits(stand_in_hub, small_folder, monkeypatch):
    forward, room = Network.forward, [0]

    def cramped(network, pixels):
        if len(pixels) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(network, pixels)

    monkeypatch.setattr(Network, "forward", cramped)
    with pytest.raises(FewshiftError, match="not enough memory"):
        fewshift.embed(small_folder)
    room[0] = 5
    assert fewshift.embed(small_folder).features.shape == (24, 64)


def test_training_resumes_after_running_out_of_memory(shapes, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(loop, "_WORK_PER_CHECKPOINT", 0)
    at_four = at_step("Training", 4)
    with pytest.raises(FewshiftError, match="not enough memory"):
        fewshift.train(
            shapes, context=JobContext(lambda e: at_four(e) and torch.empty(2**58)), **STEPS
        )
    watcher = Watcher()
    resumed = fewshift.train(shapes, context=watcher, **STEPS)
    assert "resumes at step 3" in watcher.notes
    assert same_weights(resumed, fewshift.train(shapes, **STEPS))


def test_weights_spoilt_by_a_gradient_never_reach_a_checkpoint(shapes, monkeypatch, home):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(loop, "_WORK_PER_CHECKPOINT", 0)
    step = loop.Stepper.step

    def spoiling(stepper, number, *rest):
        values = step(stepper, number, *rest)
        next(stepper.stage.module.parameters()).data.fill_(torch.nan)
        return values

    monkeypatch.setattr(loop.Stepper, "step", spoiling)
    with pytest.raises(FewshiftError, match="stopped being a number"):
        fewshift.train(shapes, settings={"steps": 100})
    saved = torch.load(next(home.glob("checkpoints/*.pt")))["states"][0]
    assert all(tensor.isfinite().all() for tensor in saved.values())


@pytest.mark.parametrize(
    ("value", "message"), [(torch.nan, r"spoilt.* not numbers"), (1e30, r"not numbers for .*\.jpg")]
)
def test_features_that_are_not_numbers_are_refused_and_not_cached(
    stand_in_hub, small_folder, tmp_path, monkeypatch, value, message
):
    sound = BACKBONES["resnet18"]
    weights = load_file(sound.weights)
    weights["0.weight"] = weights["0.weight"].float()
    weights["0.weight"][0] = value
    save_file(weights, tmp_path / "spoilt.safetensors")
    spoilt = replace(sound, weights=str(tmp_path / "spoilt.safetensors"))
    monkeypatch.setitem(BACKBONES, "resnet18", spoilt)
    for _ in range(2):
        with pytest.raises(FewshiftError, match=message):
            fewshift.embed(small_folder)


def test_an_unexpected_error_goes_to_the_log(monkeypatch, home, capsys):
    monkeypatch.setattr(fewshift, "list_runs", failing(KeyError("odd")), raising=False)
    assert main(["list"]) == 1
    said = capsys.readouterr().err
    assert (str(home / "errors.log") in said, "Traceback" in said) == (True, False)
    assert "KeyError: 'odd'" in (home / "errors.log").read_text("utf-8")


def test_a_photo_changed_after_hashing_is_not_cached_as_the_old_one(
    stand_in_hub, small_folder, tmp_path
):
    apple, cat = (next((small_folder / name).rglob("*.jpg")) for name in ("apple", "cat"))
    photo = shutil.copy(apple, tmp_path / "photo.jpg")

    def swap(event):
        if event.stage.startswith("Loading"):
            shutil.copy(cat, photo)

    with pytest.raises(PhotoChanged, match=r"photo\.jpg"):
        fewshift.embed(photo, context=JobContext(swap))
    assert not np.allclose(*fewshift.embed([apple, cat]).features)


@pytest.mark.parametrize("change", [Path.unlink, lambda p: p.write_bytes(p.read_bytes() + b"!")])
def test_a_photo_changed_after_loading_gives_no_stale_result(
    stand_in_hub, shapes_folder, tmp_path, change
):
    folder = shutil.copytree(shapes_folder, tmp_path / "photos")
    dataset, model = fewshift.load_dataset(folder), load_model(ModelSpec())
    plan = plan_for([model], dataset, EpisodeSettings(episodes=5))
    evaluation = evaluate_model(model, plan)
    change(Path(dataset.paths[evaluation.episodes.supports[0, 0, 0]]))

    with pytest.raises(PhotoChanged):
        evaluate_model(model, plan)
    with pytest.raises(PhotoChanged):
        map_dataset(model, dataset, Episode())
    watcher, now = Watcher(), fewshift.load_dataset(folder).fingerprint
    again = fewshift.evaluate(dataset, episodes=5, context=watcher)
    assert again.episodes.plan.dataset.fingerprint == now != dataset.fingerprint
    assert "read again" in watcher.notes
    assert fewshift.train(dataset, settings={"steps": 0}).fingerprint == now


@pytest.mark.skipif(
    sys.platform != "linux", reason="The driver forks, which is safe only on Linux."
)
def test_a_few_kills_lose_nothing():
    driver = Path(__file__).parents[2] / "stress" / "kills.py"
    jobs = ["--jobs", "extract", "quick", "run", "project"]
    finished = subprocess.run([sys.executable, driver, "--kills", "8", *jobs], capture_output=True)
    assert b"8 kills lost nothing" in finished.stdout, finished.stderr.decode()
