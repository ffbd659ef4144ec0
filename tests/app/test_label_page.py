"""From an unsorted folder to labels, as a person does it."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QGuiApplication
from PySide6.QtWidgets import QApplication

from fewshift.labelling.loop import refit
from fewshift.labelling.oddities import Suspect
from fewshift.projects.project import Project, save_project
from fewshift_app.pages.label.batches import Batch, Kind
from fewshift_app.prompts import PageId
from fewshift_app.views.captions import verdict
from sorter import Sorter, flatten

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
CLASSES = ("apple", "car", "cat")


def key(user, *keys):
    """To whatever has the keyboard."""
    for pressed in keys:
        for one in pressed if isinstance(pressed, str) else [pressed]:
            user.bot.keyClick(user.window.focusWidget(), one)
    drawn(user)


def drawn(user):
    user.settle()
    user.wait(lambda: not user.workspace.thumbnails.is_busy)
    user.bot.wait(20)


def truth(path):
    return Path(path).name.partition("-")[0]


def answer(user, count):
    for _ in range(count):
        key(user, str(CLASSES.index(truth(user.window.pages.current.question.path)) + 1))


def listed(user):
    return len(user.workspace.review.current.photos)


@pytest.fixture
def newcomer(launch, stand_in_hub, tmp_path):
    save_project(Project(), tmp_path / "empty.fewshift")
    return launch(tmp_path / "empty.fewshift")


@pytest.fixture
def bulk(owner, page):
    owner.press("Grid")
    owner.press("All 18 unanswered")
    drawn(owner)
    return page.bulk


def test_one_flat_folder_is_sorted_from_an_empty_project(newcomer, small_folder, tmp_path):
    person = Sorter(newcomer.window, flatten(small_folder, tmp_path / "flat"))
    person.answers_per_class = 3
    for _ in person.walk(tmp_path / "flat"):
        drawn(newcomer)
    assert (person.right(), sorted(newcomer.supports)) == (100, [*CLASSES])
    assert newcomer.workspace.labelling.answers() == person.truth
    assert person.actions <= 40


@pytest.mark.parametrize("where", ["window", "Label", "queries"])
def test_a_flat_folder_dropped_over_the_demo_is_asked_about(launch, photos, stand_in_hub, where):
    user = launch()
    targets = {"queries": user.page("Episode").queries.groups[True], "window": user.window}
    inbox = flatten(photos / "examples", photos / "flat")
    target = targets.get(where) or user.page(where)
    user.drop(target, photos / "flat")
    assert (user.window.pages.shown, user.supports) == (PageId.LABEL, {})
    assert user.window.pages.current.question.path in inbox


@pytest.mark.parametrize("how", ["one folder", "two folders", "one after the other"])
def test_class_folders_and_loose_photos_come_together(newcomer, photos, how):
    inbox = flatten(photos / "examples", photos / "flat")
    if how == "one folder":
        for path in inbox:
            shutil.move(path, photos / "examples")
        newcomer.drop(newcomer.window, photos / "examples")
    elif how == "two folders":
        newcomer.drop(newcomer.window, photos / "examples", photos / "flat")
    else:
        newcomer.drop(newcomer.window, photos / "flat")
        newcomer.drop(newcomer.window, photos / "examples")
    assert (newcomer.supports, listed(newcomer)) == (dict.fromkeys(CLASSES, 2), 6)


def test_classes_can_come_one_folder_at_a_time(newcomer, photos):
    for name in CLASSES:
        newcomer.drop(newcomer.page("Label"), photos / "examples" / name)
        assert name not in newcomer.supports
        newcomer.press("Make it a class")
    assert (newcomer.supports, listed(newcomer)) == (dict.fromkeys(CLASSES, 2), 0)


def test_numbered_folders_are_batches_once_there_are_classes(owner, photos):
    for number, path in enumerate(sorted(photos.glob("inbox/*"))):
        (photos / "cards" / f"2027-0{number % 2 + 1}").mkdir(parents=True, exist_ok=True)
        shutil.move(path, photos / "cards" / f"2027-0{number % 2 + 1}")
    owner.drop(owner.page("Label"), photos / "cards")
    assert (tuple(owner.supports), listed(owner)) == (CLASSES, 18)
    owner.press("They are classes")
    assert (len(owner.supports), listed(owner)) == (5, 0)


def test_class_names_are_typed_or_pasted(newcomer, photos):
    page = newcomer.page("Label")
    key(newcomer, "apple, car", Key.Key_Return)
    newcomer.drop(page, photos / "inbox")
    QGuiApplication.clipboard().setText("cat\nCar\n\nvan, white\n")
    newcomer.bot.keyClick(page.question.finder, Key.Key_V, CONTROL)
    key(newcomer, "bus,tram", Key.Key_Return)
    assert [*newcomer.supports] == [*CLASSES, "van, white", "bus", "tram"]
    assert not newcomer.workspace.review.current.answers


def test_the_question_shows_examples_of_the_two_likeliest_classes(owner, page):
    guesses, path = owner.workspace.labelling.guesses, page.question.path
    shown = [{photo.label for photo in examples.photos} for examples in page.question.examples]
    assert shown == [{guesses[path].nearest}, {guesses.second(path)}]


def test_a_burst_of_answers_neither_waits_for_a_refit_nor_cancels_it(owner, page, monkeypatch):
    gate, learned = threading.Event(), []

    def slow(model, review, *rest, **more):
        assert gate.wait(30)
        fit = refit(model, review, *rest, **more)
        learned.append(len(review.answers))
        return fit

    monkeypatch.setattr("fewshift_app.workspace.analyses.labelling.refit", slow)
    asked = set()
    for _ in range(5):
        asked.add(page.question.path)
        owner.bot.keyClick(page.question.finder, "1")
        owner.bot.wait(5)
    gate.set()
    owner.settle()
    assert (len(asked), learned, owner.workspace.labelling.is_complete) == (5, [1, 5], True)


def test_in_a_large_folder_the_photos_on_screen_do_not_wait_for_the_refit(owner, page, monkeypatch):
    gate, labelling = threading.Event(), owner.workspace.labelling

    def slow(*given, **more):
        assert gate.wait(30)
        return refit(*given, **more)

    monkeypatch.setattr("fewshift_app.workspace.analyses.labelling.refit", slow)
    monkeypatch.setattr("fewshift_app.workspace.analyses.labelling._MOST_AT_ONCE", 5)
    before = labelling.guesses
    owner.bot.keyClicks(page.question.finder, "zebra")
    owner.bot.keyClick(page.question.finder, Key.Key_Return)
    shown = page.question.path, page.results.grid.photos[0].path
    owner.wait(lambda: all("zebra" in labelling.newest(path).classes for path in shown))
    early = [labelling.guess(path) for path in shown]
    assert labelling.guesses is before
    assert page.results.grid.caption_of(0).help.startswith(verdict(early[1]))
    gate.set()
    owner.settle()
    for path, guess in zip(shown, early, strict=True):
        assert labelling.newest(path) is labelling.guesses
        assert labelling.guess(path).label == guess.label
        assert labelling.guess(path).confidence == pytest.approx(guess.confidence, abs=1e-4)


def test_keys_work_after_label_is_clicked_again_and_the_filter_holds(owner, page):
    owner.page("Label")
    key(owner, "1")
    labelling = owner.workspace.labelling
    assert len(labelling.answers()) == 1
    for name, count in labelling.guesses.counts(labelling.unconfirmed()).items():
        if name and count:
            owner.choose(name, page.results.filter)
            assert page.question.guess.text() == name


def test_the_page_lights_up_under_a_drag(owner, page, photos):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(photos)])
    before = owner.window.grab().toImage()
    left, plain = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(page, QDragEnterEvent(QPointF(), Qt.CopyAction, data, left, plain))
    corner = page.mapTo(owner.window, QPoint(6, 6))
    assert owner.window.grab().toImage().pixel(corner) != before.pixel(corner)
    QApplication.sendEvent(page, QDragLeaveEvent())
    assert owner.window.grab().toImage().pixel(corner) == before.pixel(corner)


def test_enter_confirms_only_what_is_on_show_and_is_undone_in_one_step(owner, page, bulk):
    owner.window.resize(940, 480)
    drawn(owner)
    labelling, shown = owner.workspace.labelling, bulk.grid.on_show()
    assert 2 < len(shown) < 18
    titles = {path: bulk.grid.caption_of(place).title for place, path in enumerate(shown)}
    [wrong, *rest] = [path for path in shown if titles[path] in CLASSES]
    owner.click_photo(bulk.grid, shown.index(wrong))
    key(owner, Key.Key_Return)
    assert labelling.answers() == {path: titles[path] for path in rest}
    assert (labelling.marked(), labelling.current()) == ({wrong: titles[wrong]}, wrong)
    owner.choose("Undo")
    assert (labelling.answers(), labelling.marked(), len(bulk.grid.photos)) == ({}, {}, 18)


def test_an_undone_page_returns_with_its_doubts(owner, bulk):
    def tags():
        return {p.path: bulk.grid.caption_of(i).tag for i, p in enumerate(bulk.grid.photos)}

    before = tags()
    key(owner, Key.Key_Return)
    owner.choose("Undo")
    drawn(owner)
    assert tags() == before


def test_numbers_and_names_label_the_marked_photos_and_the_grid_holds_still(owner, bulk):
    before = [*bulk.grid.photos]
    for places, keys in (((0, 3), ["2"]), ((1,), ["van", Key.Key_Return])):
        for place in places:
            owner.click_photo(bulk.grid, place)
        key(owner, *keys)
    given = {before[0].path: "car", before[3].path: "car", before[1].path: "van"}
    assert (owner.workspace.labelling.answers(), [*bulk.grid.photos]) == (given, before)
    assert bulk.grid.caption_of(1).title == "van"
    owner.bot.keyClick(bulk.grid, Key.Key_A, CONTROL)
    key(owner, "1", Key.Key_Return)
    assert (len(owner.workspace.labelling.answers()), len(bulk.grid.photos)) == (18, 0)


def test_a_search_orders_the_grid_and_confirms_nothing(owner, bulk):
    last = bulk.grid.photos[17]
    owner.click_photo(bulk.grid, 17)
    owner.choose("Find similar photos")
    assert bulk.grid.photos[0] == last
    owner.choose("Search the photos")
    key(owner, "1 cat", Key.Key_Return)
    assert (bulk.grid.search_bar.search.words, owner.workspace.labelling.answers()) == ("1 cat", {})


def test_new_files_are_offered_as_a_batch_and_make_the_audit_stale(owner, page, photos):
    owner.press("Audit 18 random photos")
    answer(owner, 2)
    owner.press("End the audit")
    new = shutil.copy(photos / "examples" / "cat" / "cat-0.jpg", photos / "inbox" / "late.jpg")
    owner.wait(page.panel.arrived.isVisible)
    owner.press("Add 1 new photo")
    assert [photo.path for photo in page.bulk.grid.photos] == [str(new)]
    assert page.audit.figure.text().startswith("Stale")


def test_every_page_gives_one_estimate_and_its_parts_open_their_photos(owner, page):
    assert "3 more answers" in page.panel.estimate.text.text()
    answer(owner, 3)
    labelling, figure = owner.workspace.labelling, page.panel.estimate.figure.text()
    assert figure == f"About {min(99, labelling.estimate.accuracy):.0f}% right"
    check = owner.page("Episode").settings.check
    assert (check.project.figure.text(), check.figure.isVisible()) == (figure, False)
    assert owner.page("Failures").subtitle.text().startswith(figure)
    owner.page("Label")
    owner.press("Accuracy")
    table = page.accuracy.classes
    row = table.topLevelItem(2)
    owner.bot.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualItemRect(row).center())
    labels = [labelling.guesses[photo.path].label for photo in page.bulk.grid.photos]
    assert labels == [row.text(0)] * int(row.text(2)) != []
    other = labelling.guesses.second(path := page.bulk.grid.photos[0].path)
    page.accuracy.confusion.chosen.emit(other, labels[0])
    assert page.bulk.batch == Batch(Kind.CONFUSED, labels[0], other)
    assert path in [photo.path for photo in page.bulk.grid.photos]


def test_answers_teach_the_episode_page_too(owner, page, photos):
    asked = page.question.path
    key(owner, "van", Key.Key_Return)
    owner.drop(owner.page("Episode").queries.area, shutil.copy(asked, photos / "query.jpg"))
    assert [row.label for row in owner.workspace.scoring.predictions.rows] == ["van"]
    owner.choose("Undo")
    owner.choose("Undo")
    assert owner.workspace.scoring.predictions.classes == CLASSES


def test_odd_labels_get_a_second_look_and_a_strange_group_a_name(owner, page, monkeypatch):
    labelling, odd = owner.workspace.labelling, page.question.path
    group = tuple(labelling.queue().without([odd])[:4])

    def finding(*state, **more):
        fit = refit(*state, **more)
        return replace(fit, suspects=(Suspect(odd, "apple", "car"),), new_class=group)

    monkeypatch.setattr("fewshift_app.workspace.analyses.labelling.refit", finding)
    key(owner, "1")
    owner.press("A new class? See 4 photos")
    drawn(owner)
    owner.click_photo(page.bulk.grid, 3)
    key(owner, "van", Key.Key_Return)
    assert labelling.answers() == {odd: "apple", **dict.fromkeys(group[:3], "van")}
    owner.press("1 label to look at again")
    drawn(owner)
    key(owner, Key.Key_Return)
    assert (labelling.answers()[odd], labelling.suspects()) == ("apple", [])


def test_a_sampled_episode_never_sorts_the_photos(owner, page, shapes_folder):
    answer(owner, 1)
    owner.drop(owner.window, shapes_folder)
    owner.page("Failures")
    owner.page("Label")
    assert not owner.workspace.labelling.guesses
    owner.workspace.episode.remove(owner.workspace.episode.current.queries[:1])
    owner.settle()
    assert not owner.workspace.labelling.guesses
    owner.press("Go back to your classes")
    assert owner.workspace.labelling.guesses.classes == CLASSES


def test_an_open_folder_of_classes_teaches_with_all_its_photos(launch, photos, stand_in_hub):
    user = launch(photos / "examples")
    user.page("Failures")
    flatten(photos / "examples", photos / "flat")
    user.drop(user.window, photos / "flat")
    assert (user.supports, listed(user)) == (dict.fromkeys(CLASSES, 2), 6)
