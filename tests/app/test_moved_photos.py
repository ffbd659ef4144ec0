"""Labels stay with their pictures while the user moves, replaces and sorts the files."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

import fewshift
from fewshift.labelling.review import confirmed

CLASSES = ("apple", "car", "cat")
LOCATE = "Locate the folder…"


def answer(user, count=1, *, wrongly=False):
    for _ in range(count):
        question = user.window.pages.current.question
        guess = user.workspace.labelling.guesses[question.path].nearest
        user.bot.keyClicks(question.finder, str((CLASSES.index(guess) + wrongly) % 3 + 1))
        user.settle()


def answers(user):
    given = confirmed(user.workspace.review.current, user.workspace.episode.current)
    return {Path(path).name: label for path, label in given.items()}


def come_back(user):
    user.window.isActiveWindow = lambda: True
    QApplication.sendEvent(user.window, QEvent(QEvent.Type.ActivationChange))
    user.settle()


def repaint(*paths):
    for path in paths:
        with Image.open(path) as image:
            other = ImageOps.invert(image)
        other.save(path)


def far_away(folder, photos):
    os.renames(folder, photos / "far" / "away" / "moved")
    return photos / "far" / "away" / "moved"


def test_a_second_camera_card_is_asked_about_and_the_first_keeps_its_answers(
    launch, owner, page, photos
):
    answer(owner, 4)
    given = answers(owner)
    owner.window.close()
    archive = shutil.make_archive(str(photos / "card"), "zip", photos / "inbox")
    repaint(*photos.glob("inbox/*"))
    user = launch()
    assert (answers(user), len(user.workspace.labelling.unconfirmed())) == ({}, 18)
    assert "4 photos that you had labelled" in user.window.banner.notice.text
    shutil.unpack_archive(archive, photos / "inbox")
    come_back(user)
    assert answers(user) == given


def test_a_photo_that_is_overwritten_off_screen_is_rescored(owner, page, photos):
    labelling = owner.workspace.labelling
    path, model = labelling.guesses.ranked[-1], labelling.guesses.ranked[0]
    owner.workspace.thumbnails.forget()
    shutil.copyfile(model, path)
    come_back(owner)
    guesses = labelling.guesses
    assert guesses[path].confidence == pytest.approx(guesses[model].confidence, abs=1e-3)


def test_an_answer_is_not_taken_for_a_picture_that_was_never_shown(owner, page):
    path = page.question.path
    repaint(path)
    answer(owner)
    assert (answers(owner), owner.window.banner.isVisible()) == ({}, True)
    owner.workspace.labelling.look_at(path)
    owner.settle()
    answer(owner)
    come_back(owner)
    assert [*answers(owner)] == [Path(path).name]


@pytest.mark.parametrize("how", ["Label", "window", "Locate"])
def test_answers_follow_a_moved_folder_and_can_still_be_undone(owner, page, photos, pick, how):
    answer(owner)
    first = answers(owner)
    answer(owner, wrongly=True)
    given, supports = answers(owner), owner.supports
    new = far_away(photos / "inbox", photos)
    if how == "Locate":
        come_back(owner)
        pick(new.parent)
        owner.press(LOCATE)
    else:
        owner.drop(page if how == "Label" else owner.window, new)
    assert page.subtitle.text().startswith("18 photos: 2 confirmed")
    assert (answers(owner), owner.supports) == (given, supports)
    for _ in range(2 if how == "Label" else 1):
        owner.choose("Undo")
    assert (answers(owner), Path(page.question.path).parent) == (first, new)
    assert {Path(path).parent for path in owner.workspace.labelling.guesses} == {new}
    owner.choose("Redo")
    assert answers(owner) == given
    assert not owner.workspace.scoring.predictions.skipped


def test_a_renamed_class_folder_is_found_at_the_next_correction(owner, page, photos):
    (photos / "examples" / "cat").rename(photos / "examples" / "kitten")
    answer(owner, wrongly=True)
    scoring = owner.workspace.scoring
    assert (scoring.predictions.classes, scoring.predictions.skipped) == (CLASSES, ())
    assert owner.workspace.labelling.is_complete


def test_a_class_on_an_unplugged_drive_stops_the_labelling_until_it_is_back(owner, page, photos):
    away = far_away(photos / "examples" / "cat", photos)
    come_back(owner)
    assert "class cat can be read" in page.problem.notice.text
    away.rename(photos / "examples" / "cat")
    come_back(owner)
    assert (page.problem.notice, owner.workspace.labelling.is_complete) == (None, True)
    shutil.rmtree(photos / "examples" / "cat")
    come_back(owner)
    owner.press("Remove the class")
    assert owner.workspace.scoring.predictions.classes == CLASSES[:2]


def test_a_replaced_support_teaches_nothing_unless_it_was_retouched(owner, photos):
    path = photos / "examples" / "cat" / "cat-0.jpg"
    before = owner.workspace.episode.current
    repaint(path)
    come_back(owner)
    assert str(path) not in {p.path for p in owner.workspace.episode.current.supports["cat"]}
    owner.press("I only edited them")
    come_back(owner)
    assert owner.workspace.episode.current == before


def test_a_changed_file_that_is_dropped_again_becomes_a_support(owner, photos):
    path = photos / "examples" / "cat" / "cat-0.jpg"
    repaint(path)
    owner.drop(owner.page("Episode").supports.rows["car"], path)
    assert owner.workspace.episode.current.supports["car"][-1].path == str(path)


def test_one_answer_serves_every_copy_of_a_picture(owner, page, photos):
    asked = Path(page.question.path)
    owner.drop(page, shutil.copy(asked, photos / "again.jpg"))
    owner.workspace.labelling.look_at(str(asked))
    owner.settle()
    answer(owner)
    assert answers(owner).keys() == {asked.name, "again.jpg"}
    owner.choose("Undo")
    assert answers(owner) == {}


@pytest.mark.parametrize("how", ["renamed", "opened", "located"])
def test_tags_follow_a_moved_data_set(launch, small_folder, tmp_path, stand_in_hub, pick, how):
    user = launch(shutil.copytree(small_folder, tmp_path / "data"))
    user.workspace.tagging.tag([user.workspace.data.dataset.photo(3)], "blurred")
    user.settle()
    old = tmp_path / "data"
    new = old.rename(tmp_path / "new") if how == "renamed" else far_away(old, tmp_path)
    if how == "opened":
        user.drop(user.window, new)
    else:
        user.window.close()
        user = launch()
    if how == "located":
        pick(new)
        user.press(LOCATE)
    dataset = user.workspace.data.dataset
    assert (dataset.source, dataset.photo(3).attribute) == (new, "blurred")


def test_examples_from_a_zip_outlast_the_cache(launch, photos, home, stand_in_hub):
    user = launch(shutil.make_archive(str(photos / "examples"), "zip", photos / "examples"))
    user.press("Use them as my classes")
    user.window.close()
    shutil.rmtree(home / "cache" / "archives-v1")  # This process holds it against clearing.
    predictions = launch().workspace.scoring.predictions
    assert (predictions.classes, predictions.skipped) == (CLASSES, ())


def test_copying_again_moves_a_corrected_photo(owner, page, photos, pick):
    pick(photos / "sorted")
    name = Path(page.question.path).name
    for _ in range(2):
        owner.choose("Copy into class folders", page.export)
        owner.press(owner.dialog.confirm.text())
        given = answers(owner)
        answer(owner, wrongly=True)
    assert [path.parent.name for path in photos.glob(f"sorted/*/{name}")] == [given[name]]
    assert len([*photos.glob("sorted/*/*")]) == 18


def test_a_damaged_run_is_refused(user, shapes_folder):
    run = fewshift.train(shapes_folder, method="tffcn", settings={"steps": 1})
    weights = run.path / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-64] + bytes(range(64)))
    user.drop(user.window, run.path)
    assert "weights.safetensors is damaged" in user.window.banner.notice.text


@pytest.mark.parametrize("parts", [["."], ["train", "test"]], ids=["whole", "splits"])
def test_the_label_page_reads_a_folder_as_the_data_page_does(user, photos, parts):
    root = photos / "set"
    os.renames(photos / "examples", root / "train")
    (root / "test").mkdir()
    for number, path in enumerate(sorted(photos.glob("inbox/*"))):
        path.rename(root / "test" / f"{number}.jpg")
    dataset = fewshift.load_dataset(root)
    user.drop(user.page("Label"), *(root / part for part in parts))
    assert user.supports == dataset.class_counts() == dict.fromkeys(CLASSES, 2)
    assert user.workspace.review.current.photos == dataset.unlabelled
    assert len(dataset.unlabelled) == 18
