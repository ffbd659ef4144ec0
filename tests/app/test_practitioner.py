import csv
import shutil
from pathlib import Path

import onnxruntime
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QFileDialog

import fewshift
from fewshift.features.backbones import BACKBONES
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import Project, save_project
from fewshift_app.prompts import PageId
from fewshift_app.widgets.wording import native
from helpers import draw_bursts

Key = Qt.Key
CLASSES = ("apple", "car", "cat")


def key(user, *keys):
    finder = user.window.pages.current.question.finder
    for pressed in keys:
        (user.bot.keyClicks if isinstance(pressed, str) else user.bot.keyClick)(finder, pressed)
    user.settle()


def truth(page):
    return Path(page.question.path).name.partition("-")[0]


def test_from_an_empty_window_to_a_labelled_folder_a_restart_and_an_export(
    launch, owner, page, photos, pick
):
    assert owner.workspace.model.loaded.method.name == "auto"
    given = {}
    for _ in range(5):
        given[page.question.path] = truth(page)
        key(owner, str(CLASSES.index(truth(page)) + 1))
    supports = owner.supports
    owner.window.close()

    user = launch()
    page = user.window.pages.current
    assert user.supports == supports
    assert page.subtitle.text().startswith("18 photos: 5 confirmed")
    pick(photos / "labels.csv")
    user.choose("Labels as CSV", page.export)
    rows = [*csv.DictReader((photos / "labels.csv").read_text("utf-8-sig").splitlines())]
    assert {row["path"]: row["class"] for row in rows if row["status"] == "confirmed"} == given
    assert sum(row["status"] == "predicted" for row in rows) == 13

    pick(photos / "sorted")
    user.choose("Copy into class folders", page.export)
    assert not (photos / "sorted").exists()
    user.press("Copy 18 photos")
    assert len([*photos.glob("sorted/*/*.jpg")]) == len([*photos.glob("inbox/*")]) == 18

    pick(photos / "classifier.onnx")
    user.choose("Classifier as ONNX", page.export, settle=False)
    user.press("Export…", user.dialog)
    assert "agrees with Fewshift on" in user.window.banner.notice.text
    assert onnxruntime.InferenceSession(photos / "classifier.onnx").get_inputs()[0].name == "image"


def test_the_keyboard_accepts_skips_rejects_names_a_class_and_undoes(owner, page):
    review, asked = owner.workspace.review, []
    shown = owner.workspace.labelling.guesses[page.question.path].label
    for keys in ([Key.Key_Return], [Key.Key_Right], ["0"], ["van", Key.Key_Return]):
        asked.append(page.question.path)
        key(owner, *keys)
    assert review.current.answers == {asked[0]: shown, asked[2]: None, asked[3]: "van"}
    assert page.results.grid.photos[-1].path == asked[1]
    taught = owner.workspace.photos.known.taught.supports
    assert ([*taught], [photo.path for photo in taught["van"]]) == ([*CLASSES, "van"], asked[3:])
    assert owner.workspace.labelling.guesses[asked[3]].label == "van"

    owner.workspace.episode.rename_class("van", "lorry")
    assert review.current.answers[asked[3]] == "lorry"
    for _ in range(2):
        owner.choose("Undo")
    assert (page.question.path, list(owner.supports)) == (asked[3], [*CLASSES])
    key(owner, "CA", Key.Key_Down, Key.Key_Return)
    assert review.current.answers[asked[3]] == "cat"


def test_an_audit_scores_the_predictions_as_they_were_drawn(owner, page):
    before = owner.workspace.labelling.guesses
    owner.press("Audit 18 random photos")
    right = 0
    for _ in range(4):
        right += before[page.question.path].label == truth(page)
        key(owner, Key.Key_Right, str(CLASSES.index(truth(page)) + 1))
    owner.press("End the audit")
    assert f"from {right} of 4 right" in page.audit.text.text()


def test_strictness_makes_photos_unknown_and_joins_the_copied_command(owner, photos):
    page = owner.page("Episode")
    owner.drop(page.queries.area, photos / "inbox" / "cat-5.jpg")
    owner.unfold(page.settings.method)
    owner.bot.keyClick(page.settings.strictness.slider, Key.Key_End)
    owner.settle()
    grid = page.queries.groups[None].grid
    owner.click_photo(grid, 0)
    assert grid.caption_of(0).verdict == "Unknown"
    assert "The nearest is" in owner.window.pages.inspector.verdict.text()
    owner.choose("Copy as command")
    assert QGuiApplication.clipboard().text().endswith("examples --method auto --strictness 1")


def test_a_copied_support_is_marked(owner, photos):
    page = owner.page("Episode")
    assert "of 6 supports" in page.settings.check.estimate.text()
    copy = shutil.copy(photos / "examples" / "cat" / "cat-0.jpg", photos / "again.jpg")
    owner.drop(page.supports.rows["car"], copy)
    assert page.supports.rows["car"].grid.caption_of(2).verdict in ("Copy", "Odd")
    assert "2 supports marked Copy" in page.settings.check.findings.text()


def test_a_burst_of_supports_counts_as_one_photo(owner, tmp_path):
    page = owner.page("Episode")
    for frame in draw_bursts(tmp_path / "bursts", "a", frames=3).glob("a/0-*"):
        owner.drop(page.supports.rows["car"], frame)
    check = page.settings.check
    assert "of 7 supports" in check.estimate.text()
    assert "3 supports marked Copy are near copies, and count as 1 photo." in check.findings.text()


def test_other_data_sets_own_classes_aside_even_across_a_restart(launch, owner, shapes_folder):
    own = owner.workspace.episode.current
    owner.drop(owner.window, shapes_folder)
    owner.press(f"Next episode ({native('Ctrl+Right')})")
    drawn = owner.workspace.episode.current
    owner.window.close()
    user = launch()
    assert (user.workspace.episode.current, user.workspace.model.title) == (drawn, "ProtoNet")
    user.choose("apple, car, cat", user.window.pages.current.kept)
    assert (user.workspace.episode.current, user.workspace.model.title) == (own, "Auto")


def test_a_copy_opens_by_drop_with_pasted_photos_and_a_missing_photo_is_kept(owner, photos, pick):
    image = QImage(40, 30, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.red)
    QGuiApplication.clipboard().setImage(image)
    owner.choose("Paste photos")
    first = owner.workspace.projects.file
    assert Path(owner.workspace.episode.current.queries[0].path).is_relative_to(first.parent)
    owner.choose("Rename the project")
    owner.type(owner.dialog.editors["Name"], "Shop")
    (photos / "stick").mkdir()
    pick(photos / "stick")
    owner.choose("Save a copy")
    shutil.rmtree(photos / "examples" / "cat")
    owner.drop(owner.window, photos / "stick" / "Shop")
    assert not owner.workspace.scoring.predictions.skipped
    assert len(owner.workspace.scoring.predictions.rows) == 1

    owner.choose("Shop", owner.window.header.project)
    assert owner.workspace.projects.file == first
    assert "cat-0.jpg" in owner.window.banner.notice.text
    assert owner.supports["cat"] == 2


def test_a_project_saves_itself_and_a_second_window_leaves_it_alone(launch, owner):
    file = owner.workspace.projects.file
    owner.wait(lambda: file.exists() and fewshift.open_project(file).has_work)
    second = launch()
    assert "another Fewshift window" in second.window.banner.notice.text
    second.workspace.episode.new_class("boat")
    second.window.close()
    assert tuple(fewshift.open_project(file).desk.episode.supports) == CLASSES


def test_a_newer_project_is_refused_and_left_untouched(launch, tmp_path):
    file = tmp_path / "project.fewshift"
    file.write_text('{"format": 99}')
    user = launch(tmp_path)
    assert f"{file} was written by a newer" in user.window.banner.notice.text
    user.window.close()
    assert ([*tmp_path.iterdir()], file.read_text()) == ([file], '{"format": 99}')


def test_no_download_starts_unasked_and_the_smaller_backbone_is_remembered(
    launch, photos, shapes_folder, request, monkeypatch
):
    large, started = BACKBONES["siglip2"], []
    request.getfixturevalue("stand_in_hub")
    monkeypatch.setitem(BACKBONES, "siglip2", large)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *args, **_: started.append(args))
    assert large.needs_download
    user = launch(shapes_folder)
    user.workspace.comparing.choose([ModelSpec("protonet"), ModelSpec("auto")])
    user.workspace.comparing.start()
    user.settle()
    assert user.dialog.windowTitle() == "Download SigLIP 2 (1.5 GB)?"
    user.press("Cancel", user.dialog)

    for is_first in (True, False):
        user.choose("New project")
        user.drop(user.page("Label"), photos / "examples")
        if is_first:
            assert "Download SigLIP 2 (1.5 GB)" in user.window.pages.current.problem.notice.actions
            user.press("Use DINOv2-S")
        assert user.workspace.model.loaded.extractor.backbone.name == "dinov2"
    assert not started


def test_auto_learns_from_a_data_sets_training_classes_as_the_api_does(
    user, shapes_folder, monkeypatch
):
    monkeypatch.setattr("fewshift.models.adaptation.FEWEST_TO_LEARN_FROM", 2)
    user.choose("Auto", user.window.header.method)
    user.press("Score 2,000 episodes")
    expected = fewshift.evaluate(shapes_folder, method="auto")
    assert user.workspace.evaluator.result.estimates == expected.estimates
    assert len(user.workspace.model.loaded.method.centre)


def test_own_classes_replace_the_demo_which_a_second_launch_does_not_show(
    launch, photos, stand_in_hub
):
    user = launch()
    user.drop(user.window, *(photos / "examples" / name for name in CLASSES))
    user.window.close()
    user = launch()
    assert (tuple(user.supports), user.workspace.data.dataset) == (CLASSES, None)


@pytest.mark.parametrize("part", ["queries", "a class", "New class"])
def test_class_folders_replace_even_an_edited_demo_wherever_they_land(
    launch, photos, stand_in_hub, part
):
    user = launch()
    page = user.page("Episode")
    user.workspace.episode.remove(user.workspace.episode.current.queries[:1])
    user.settle()
    target, folders = {
        "queries": (page.queries.groups[False], (photos / "examples").iterdir()),
        "a class": (page.supports.rows["duck"], (photos / "examples").iterdir()),
        "New class": (page.supports.slot, [photos / "examples"]),
    }[part]
    user.drop(target, *folders)
    assert user.supports == dict.fromkeys(CLASSES, 2)
    assert not user.workspace.episode.current.queries


def test_a_data_set_dropped_on_the_demos_queries_opens(launch, small_folder, stand_in_hub):
    user = launch()
    user.drop(user.page("Episode").queries.groups[True], small_folder)
    assert tuple(user.workspace.data.dataset.classes) == CLASSES


def test_the_demo_leads_to_own_photos_and_its_classes_never_pass_for_them(
    launch, photos, stand_in_hub
):
    user = launch()
    user.workspace.episode.remove(user.workspace.episode.current.queries[:1])
    user.settle()
    user.press("Use my photos")
    page = user.window.pages.current
    assert page is user.page("Label")
    user.workspace.sampling.step(1)
    user.settle()
    assert [button.text() for button in page.next_actions()] == ["Choose a folder…"]
    user.workspace.episode.remove(user.workspace.episode.current.queries[:1])
    user.drop(page, photos / "examples")
    assert user.supports == dict.fromkeys(CLASSES, 2)


def test_a_second_export_starts_in_the_folder_of_the_first(owner, page, photos, monkeypatch):
    suggested = []

    def answer(_parent, _title, suggestion, _filters):
        suggested.append(Path(suggestion))
        return str(photos / "labels.csv"), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
    for _ in range(2):
        owner.choose("Labels as CSV", page.export)
    assert [path.parent == photos for path in suggested] == [False, True]


def test_a_project_that_cannot_be_saved_is_not_closed_silently(owner, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("fewshift_app.workspace.project.projects.save_project", full_disk)
        owner.workspace.episode.new_class("boat")
        owner.window.close()
        assert "could not be saved" in owner.window.banner.notice.text
        owner.press("Cancel", owner.dialog)
    owner.press("Retry")
    assert "boat" in fewshift.open_project(owner.workspace.projects.file).desk.episode.supports


def test_the_method_menu_lists_runs_on_the_backbone_in_use_first(user, shapes_folder):
    for backbone in ("resnet18", "dinov2"):
        fewshift.train(shapes_folder, method="tffcn", backbone=backbone, settings={"steps": 2})
    user.workspace.runs.refresh()
    user.settle()
    menu = user.window.header.method.menu()
    menu.aboutToShow.emit()
    [runs] = [action.menu() for action in menu.actions() if action.text() == "TFFCN"]
    offered = [action.text().rpartition("\t")[2] for action in runs.actions() if action.text()]
    assert offered[:3] == ["ResNet-18", "DINOv2-S", "Train on shapes now"]


def test_a_small_folder_of_classes_that_opened_as_data_becomes_the_supports(user, photos):
    user.drop(user.window, photos / "examples")
    user.press("Use them as my classes")
    assert (user.supports, user.workspace.model.title) == (dict.fromkeys(CLASSES, 2), "Auto")
    assert user.window.pages.shown is PageId.LABEL


def test_classes_dropped_on_the_label_page_do_not_mix_with_a_sampled_episode(user, photos):
    user.drop(user.page("Label"), photos / "examples")
    assert [*user.supports.items()] == [(name, 2) for name in CLASSES]


@pytest.mark.parametrize(("saved", "page"), [("Label", PageId.LABEL), ("Gone", PageId.EPISODE)])
def test_a_project_reopens_on_its_saved_page(launch, tmp_path, saved, page):
    save_project(Project(name="Old", page=saved), tmp_path / "old.fewshift")
    assert launch(tmp_path / "old.fewshift").window.pages.shown is page
