import shutil
import threading

from pyqtgraph import PlotWidget
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

import fewshift
from fewshift.jobs import CurvePoint
from fewshift.methods import method_names
from fewshift.training.progress_log import is_training
from fewshift_app.views import pickers


def set_up(user, method, steps):
    page = user.page("Train")
    page.method.setCurrentIndex(page.method.findData(method))
    user.settle()
    if "steps" in page.form.editors:
        user.type(page.form.editors["steps"], str(steps))
    return page


def test_every_method_trains_and_then_predicts(user):
    for method in method_names():
        page = set_up(user, method, 2)
        user.press(page.start.text())
        assert user.workspace.model.run.method == method
        assert user.workspace.scoring.is_current
    assert page.runs.table.topLevelItemCount() == len(method_names())


def test_a_run_with_no_steps_shows_no_empty_loss_plot(user):
    for method, has_loss in (("mcd", True), ("protonet", False)):
        page = set_up(user, method, 2)
        user.press(page.start.text())
        assert page.curves.losses.isVisible() == has_loss


def test_cancelled_training_resumes(user):
    page = set_up(user, "mcd", 100_000)
    for verb in ("Train", "Resume"):
        user.press(f"{verb} MCD", settle=False)
        drawn = user.workspace.training.curves.revision
        user.wait(lambda drawn=drawn: user.workspace.training.curves.revision > drawn + 5)
        user.wait(lambda: page.curves.losses.lines and user.window.job_bar.cancel.isVisible())
        if verb == "Train":
            user.press("Cancel", user.window.job_bar)
        else:
            user.choose("Cancel the running job")
    assert any("resumes at step" in note for note in user.workspace.training.notes)


def test_a_run_is_renamed_deleted_and_dropped_back(user, tmp_path):
    set_up(user, "mcd", 2)
    user.press("Train MCD")
    user.press("Rename")
    user.type(user.dialog.editors["Name"], "Mine")
    assert user.workspace.training.curves_title == "Mine"
    copy = shutil.copytree(user.workspace.model.run.path, tmp_path / "a run é")
    user.press("Delete")
    user.press("Delete", user.dialog)
    assert (user.workspace.runs.all, user.window.header.method.text()) == ([], "ProtoNet")
    user.drop(user.window, copy)
    assert user.window.header.method.text() == "Mine"


def test_a_backbone_with_no_weights_offers_paper_which_is_estimated_first(user):
    page = set_up(user, "mcd", 2)
    user.choose("Conv-4", page.choices.backbone)
    user.press("Train MCD")
    user.press("Use the Paper recipe")
    user.type(page.form.editors["image_size"], "32")
    user.press("Estimate the time")
    assert "This takes about" in page.estimate.notice.text
    assert not user.workspace.runs.all


def test_unknown_words_are_asked_for(user, tmp_path, monkeypatch):
    dataset = user.workspace.data.dataset
    known = [name for name in (*dataset.classes, *dataset.attributes) if name != "bell"]
    vectors = tmp_path / "glove.txt"
    vectors.write_text("".join(f"{name} {n} 1 -1 0.5\n" for n, name in enumerate(known)))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_, **__: ([str(vectors)], ""))
    page = set_up(user, "mcd", 2)
    user.choose("Use a file…", page.choices.words)
    user.press("Train MCD")
    user.type(user.dialog.editors["bell"], "anchor")
    assert user.workspace.model.run.words.substitutes == {"bell": "anchor"}


def test_a_paper_run_goes_from_its_estimate_to_predictions(user):
    page = set_up(user, "protonet", 2)
    user.press("Paper", page.choices)
    user.choose("Conv-4", page.choices.backbone)
    short = {"image_size": 32, "pretrain_epochs": 1, "episode_epochs": 1, "episodes_per_epoch": 2}
    for name, value in short.items():
        user.type(page.form.editors[name], str(value))
    user.press("Estimate the time")
    user.press("Train ProtoNet")
    assert user.workspace.model.run.recipe == "paper"
    assert user.workspace.scoring.is_current
    axis = page.curves.validation.findChild(PlotWidget).getAxis("bottom")
    assert [step for _, steps in axis.tickValues(0, 2, 600) for step in steps if step % 1] == []


def test_a_command_s_training_is_followed_and_its_run_then_predicts(
    user, shapes, tmp_path, monkeypatch
):
    run, released = tmp_path / "elsewhere", threading.Event()

    def pause(event):
        if isinstance(event, CurvePoint) and event.step == 3:
            released.wait(60)

    options = {"settings": {"steps": 6}, "out": run, "context": fewshift.JobContext(pause)}
    command = threading.Thread(target=fewshift.train, args=[shapes], kwargs=options)
    command.start()
    user.wait(lambda: is_training(run))
    monkeypatch.setattr(pickers, "pick_folder", lambda *_: [str(tmp_path)])
    user.page("Train")
    user.press("Follow a command…", settle=False)
    user.wait(lambda: user.workspace.training.curves.stages)
    user.wait(lambda: user.window.pages.current.subtitle.text().startswith("Following"))
    assert not run.exists()
    released.set()
    command.join()
    user.settle()
    assert user.workspace.model.run.name == "elsewhere"


def test_following_a_folder_with_no_training_says_how_to_start_one(user, tmp_path, monkeypatch):
    monkeypatch.setattr(pickers, "pick_folder", lambda *_: [str(tmp_path)])
    user.choose("Follow a command")
    assert "--out RUN" in user.window.banner.notice.text


def test_the_precision_serves_predictions_training_commands_and_the_next_launch(user, launch):
    user.choose("fp32", user.window.header.device)
    assert user.workspace.model.loaded.extractor.precision == "fp32"
    set_up(user, "mcd", 2)
    user.choose("Copy as command")
    assert "--precision fp32" in QGuiApplication.clipboard().text()
    assert user.workspace.training.request.spec.precision == "fp32"
    assert user.workspace.comparing.request.shared.precision == "fp32"
    user.press("Train MCD")
    user.window.close()
    user = launch()
    assert user.workspace.model.run.method == "mcd"
    assert user.window.header.device.text().endswith("fp32")


def test_int8_on_a_backbone_that_lacks_it_offers_floating_point(user):
    user.workspace.model.use_precision("int8")
    user.settle()
    assert user.workspace.scoring.predictions is None
    user.press("Use floating point")
    assert user.workspace.scoring.is_current


def test_advanced_settings_are_built_when_unfolded_and_then_take_effect(user):
    form = set_up(user, "mcd", 2).form
    plain = set(form.editors)
    user.unfold(form.fold)
    assert "learning_rate" in form.editors.keys() - plain
    user.type(form.editors["learning_rate"], "0.25")
    assert user.workspace.training.spec.settings["learning_rate"] == 0.25
