import shutil
import threading
from itertools import cycle

import numpy as np
from pyqtgraph import PlotWidget
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QLabel

import fewshift
from fewshift.jobs import CurvePoint
from fewshift.methods import method_names
from fewshift.models import adaptation
from fewshift.training import episodic
from fewshift.training.progress_log import is_training
from fewshift_app.views import pickers
from fewshift_app.views.decoupling import DecouplingView


def set_up(user, method, steps):
    page = user.page("Train")
    page.method.setCurrentIndex(page.method.findData(method))
    user.settle()
    if "steps" in page.form.editors:
        user.type(page.form.editors["steps"], str(steps))
    return page


def validate_as(monkeypatch, *scores):
    coming = cycle(scores)
    monkeypatch.setattr(episodic, "validation_score", lambda *_: next(coming))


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


def test_a_run_is_renamed_deleted_and_dropped_back(user, tmp_path, monkeypatch):
    validate_as(monkeypatch, 50, 60, 70)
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


def test_the_kept_step_is_ringed_and_runs_are_overlaid_and_smoothed(user, monkeypatch):
    validate_as(monkeypatch, 70, 60, 70, 50, 80, 60)
    page = set_up(user, "mcd", 2)
    user.press("Train MCD")
    plot = page.curves.validation
    assert user.window.header.method.text().endswith("(untrained)")
    assert page.runs.table.topLevelItem(0).text(0) == "MCD on shapes (untrained)"
    assert plot.remark.text() == "kept step 0"

    set_up(user, "am3", 2)
    user.press("Train AM3")
    user.choose("MCD on shapes", page.curves.overlay)
    rings = {name: np.ravel(ring.getData()).tolist() for name, ring in plot.rings.items()}
    assert rings == {"AM3 on shapes": [1, 80], "MCD on shapes (untrained)": [0, 70]}
    user.choose("One run only", page.curves.overlay)
    assert list(plot.lines) == ["validation"]

    set_up(user, "mcd", 12)
    user.press("Train MCD")
    losses, line = user.workspace.model.run.losses, page.curves.losses.lines["total"]
    user.bot.keyClick(page.curves.smoothing, Qt.Key.Key_Home)
    assert np.allclose(line.getData()[1], losses)
    user.bot.keyClick(page.curves.smoothing, Qt.Key.Key_End)
    assert np.isclose(line.getData()[1][5], np.mean(losses[3:8]))


def move_to_test(user, names):
    user.press("Choose classes…")
    dialog = user.dialog
    for part, moved in (
        ("Unused", user.workspace.data.dataset.classes_in("test")),
        ("Test", names),
    ):
        dialog.table.clearSelection()
        for name in moved:
            dialog.table.findItems(name, Qt.MatchFlag.MatchExactly)[0].setSelected(True)
        user.press(part, dialog)
        assert dialog.confirm.isEnabled() == (part == "Test")
    user.press("Use these classes", dialog)


def test_chosen_classes_show_before_training_and_reach_the_run_and_the_command(user, launch):
    page, own = set_up(user, "mcd", 2), user.workspace.data.dataset.classes_in("train")
    assert page.task.kinds["train"].text() == "6-way 1-shot standard"
    user.press("Train MCD")
    move_to_test(user, own[:3])
    assert user.workspace.model.run is None  # It had trained on them.
    assert page.task.kinds["train"].text() == "3-way 1-shot standard"
    assert page.task.names["test"].text() == ", ".join(own[:3])
    assert page.task.warning.isVisible()
    assert "3 training classes are too few" in page.task.caution.text()
    assert f"--test-classes {' '.join(own[:3])}" in page.command()
    user.press("Train MCD")
    assert user.workspace.model.run.classes["train"] == list(own[3:])
    user.window.close()
    assert launch().workspace.sampling.plan.classes == own[:3]


def test_auto_forgets_the_classes_that_become_test_classes(user, monkeypatch):
    monkeypatch.setattr(adaptation, "FEWEST_TO_LEARN_FROM", 2)
    workspace, own = user.workspace, user.workspace.data.dataset.classes_in("train")
    workspace.model.use_method("auto")
    user.page("Train")
    assert workspace.model.loaded.adapted_to[1:] == own
    move_to_test(user, own[:2])
    assert workspace.model.loaded.adapted_to[1:] == own[2:]


def test_the_dialog_s_seed_draws_another_split(launch, stand_in_hub, shapes_folder):
    user = launch(shapes_folder / "train")
    page = user.page("Train")
    before = page.task.names["test"].text()
    user.press("Choose classes…")
    user.dialog.form.editors["split_seed"].setValue(1)
    user.press("Use these classes", user.dialog)
    assert page.task.names["test"].text() != before
    assert page.command().endswith("--split-seed 1")


def test_maps_side_by_side_show_test_classes_and_mark_the_others(
    launch, stand_in_hub, shapes_folder, pick, tmp_path
):
    user = launch(shapes_folder / "train")
    set_up(user, "mcd", 2)
    user.press("Train MCD")
    run = user.workspace.model.run
    user.workspace.model.use_method("protonet")
    page = user.page("Map")
    user.choose(run.title, page.beside)
    assert set(page.legend.key) <= set(run.classes["test"])
    user.press("Data set", page)
    for pane in page.panes:
        assert {photo.label for photo in pane.maps.current.photos} == set(run.classes["test"])
    user.bot.keyClick(page.split, Qt.Key.Key_End)
    user.settle()
    assert {f"{name} (training)" for name in run.classes["train"]} < set(page.legend.key)

    for name in ("map.pdf", "map.svg"):
        pick(tmp_path / name)
        user.choose("Map", page.export)
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
    drawing = (tmp_path / "map.svg").read_text(encoding="utf-8")
    assert all(name in drawing and colour in drawing for name, colour in page.legend.key.items())


def test_a_run_is_probed_for_class_and_attribute(user):
    set_up(user, "mcd", 2)
    user.press("Train MCD")
    user.press("Probe…")
    view = user.dialog.findChild(DecouplingView)
    user.wait(lambda: view.shown is not None)
    expected = fewshift.probe(user.workspace.data.dataset, model=user.workspace.model.run)
    texts = {text.text() for text in view.findChildren(QLabel)}
    assert {expected.verdict, f"{expected.readings['attribute'].of_attribute:.1f}"} <= texts


def test_with_too_few_classes_a_run_from_other_data_is_offered(user):
    run = fewshift.train(fewshift.demo_dataset(), method="mcd", settings={"steps": 1})
    user.workspace.runs.refresh()
    page = set_up(user, "mcd", 2)
    assert page.task.kinds["train"].text().startswith("6-way")
    user.choose(f"{run.title} (24 classes)", page.task.other_runs)
    assert user.workspace.model.run.path == run.path
    assert user.workspace.scoring.is_current


def test_the_curve_rings_the_kept_step_when_a_small_gain_is_passed_over(user, monkeypatch):
    validate_as(monkeypatch, 50, 50.5, 50.2)
    page = set_up(user, "mcd", 2)
    user.press("Train MCD")
    assert page.curves.validation.remark.text() == "kept step 0"
