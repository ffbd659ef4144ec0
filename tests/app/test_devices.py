"""Choosing the device. Where Apple's GPU would be, real workers compute on the CPU."""

import psutil
import pytest
from PySide6.QtGui import QGuiApplication

from fewshift.cli.parser import build_parser
from fewshift.models.spec import ModelSpec
from fewshift.runtime import devices, gpu_workers
from fewshift_app.workspace.base import Preferences
from helpers import pretend_cards


@pytest.fixture
def notices(monkeypatch):
    told = []
    for verb in ("tell", "refuse"):
        monkeypatch.setattr(
            f"fewshift_app.prompts.Prompts.{verb}", lambda _, text, actions=None: told.append(text)
        )
    return told


def test_the_device_serves_jobs_commands_and_the_next_launch(
    launch, shapes_folder, stand_in_hub, monkeypatch
):
    monkeypatch.setenv("FEWSHIFT_DEVICE", "abacus")
    user = launch(shapes_folder)
    assert "abacus" in user.window.header.device.toolTip()
    loaded = user.workspace.model.loaded
    user.choose("CPU", user.window.header.device)
    assert user.workspace.model.loaded not in (None, loaded)
    assert user.window.header.device.text().startswith("CPU")
    assert user.workspace.projects.current.model.device == "auto"
    for page in ("Episode", "Train", "Compare", "Studies", "Data"):
        user.page(page)
        user.choose("Copy as command")
        arguments = build_parser().parse_args(QGuiApplication.clipboard().text().split()[1:])
        assert vars(arguments).get("device") == (None if page == "Data" else "cpu")
    user.window.close()
    assert launch().workspace.engine.choice == devices.choose_device().type == "cpu"


def test_a_remembered_card_without_kernels_is_explained(
    launch, shapes_folder, stand_in_hub, monkeypatch, notices
):
    pretend_cards(monkeypatch, [(7, 0)])
    Preferences().prefer_device("cuda:0")
    user = launch(shapes_folder)
    assert "The device cuda:0 is not available, so Fewshift computes on the CPU." in notices
    assert user.workspace.model.loaded.device.type == "cpu"
    assert user.window.header.device.text().startswith("GPU not in use")
    user.choose("Why is the GPU not in use?", user.window.header.device)
    assert "no kernels for the Card 0" in notices[-1]


def test_predictions_pass_a_stalled_training_which_the_cpu_finishes_once_it_is_killed(
    launch, shapes_folder, stand_in_hub, monkeypatch, notices
):
    monkeypatch.setenv("FEWSHIFT_DEVICE", "cpu")
    monkeypatch.setattr(gpu_workers, "_ONE_THREAD_ONLY", "cpu")
    user = launch(shapes_folder)
    workspace, earlier = user.workspace, set(psutil.Process().children())
    workspace.training.choose(ModelSpec("mcd", settings={"steps": 5}))
    workspace.training.start()
    user.wait(lambda: set(psutil.Process().children()) - earlier)
    [trainer] = set(psutil.Process().children()) - earlier
    trainer.suspend()
    try:
        shown = workspace.episode.current
        workspace.sampling.draw(7)
        user.wait(lambda: workspace.episode.current != shown and len(workspace.jobs.active) == 1)
        assert workspace.scoring.is_current
        assert gpu_workers.device()
    finally:
        trainer.kill()
    user.settle()
    assert any(text.startswith("The work goes on with the CPU") for text in notices)
    assert user.window.header.device.text().startswith("GPU not in use")
    assert workspace.model.run.method == "mcd"
    user.choose("Default", user.window.header.device)
    assert gpu_workers.device()
    assert not workspace.engine.device.problem
