"""Failures, Map and Data on a user's own photos, searching a grid, and how photos are shown."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, QRectF, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDragLeaveEvent, QImage, QPainter
from PySide6.QtWidgets import QApplication

import fewshift
from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.labelling.review import Review, answer_photos, with_photos
from fewshift_app.widgets.parts import Line
from fewshift_app.widgets.shortening import names_in, shortened
from fewshift_app.widgets.tiles import paint_photo

LEFT = Qt.MouseButton.LeftButton


def paths(grid):
    return [photo.path for photo in grid.photos]


def click_row(user, table, name):
    [item] = table.findItems(name, Qt.MatchFlag.MatchExactly)
    user.bot.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(item).center())


@pytest.fixture
def plain(launch, photos, stand_in_hub):
    """Has opened three class folders of eight photos as a data set."""
    for path in (photos / "inbox").iterdir():
        shutil.copy(path, photos / "examples" / path.name.partition("-")[0])
    user = launch(photos / "examples")
    user.workspace.data.open(photos / "examples")
    user.settle()
    return user


@pytest.fixture
def sorter(launch, photos, stand_in_hub):
    """Has six examples and 18 photos to sort, and has answered three of those."""
    user = launch()
    user.choose("New project")
    workspace, inbox = user.workspace, sorted(map(str, (photos / "inbox").iterdir()))
    episode = Episode(fewshift.load_dataset(photos / "examples").photos_by_class())
    workspace.episode.take_back(episode)
    review = with_photos(Review(), [str(photos / "inbox")], inbox)
    workspace.review.edit("label", *answer_photos(review, episode, inbox[:3], "apple"))
    user.settle()
    return user


def test_failures_are_those_of_the_supports_and_answers(sorter):
    workspace = sorter.workspace
    page = sorter.page("Failures")
    own = page.own
    assert own.isVisible()
    assert "9 labelled photos" in page.subtitle.text()
    assert "%" not in page.subtitle.text()
    assert not own.attributes.isVisible()
    click_row(sorter, own.classes, "apple")
    assert [photo.label for photo in own.photos.photos] == ["apple"] * 5
    tagged = own.photos.photos[:2]
    workspace.tagging.tag(tagged, "bruised")
    sorter.settle()
    click_row(sorter, own.attributes, "bruised")
    assert {*paths(own.photos)} == {photo.path for photo in tagged}
    table = own.confusion.table
    first = table.squares.index(0, 0)
    sorter.bot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(first).center())
    assert len(own.photos.photos) == int(table.squares.square(first).tally)


def test_map_and_data_show_the_projects_photos(sorter):
    workspace = sorter.workspace
    page = sorter.page("Map")
    points = workspace.maps.current
    assert [(points.kinds == kind).sum() for kind in ("labelled", "unsorted")] == [9, 15]
    for photo in points.photos[9:]:
        assert photo.label == (workspace.labelling.guesses[photo.path].label or "")
    page.scatter.view.lassoed.emit(1e4 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]))
    assert len(page.grid.photos) == 24
    sorter.press("Error")
    assert np.isfinite(workspace.maps.current.errors).sum() == 9
    data = sorter.page("Data")
    assert len(data.grid.photos) == 24
    for name, count in (("To sort", 15), ("apple", 5)):
        click_row(sorter, data.counts, name)
        assert len(data.grid.photos) == count


def test_plain_folders_are_analysed_and_sorted_with_every_label(plain):
    page = plain.page("Failures")
    assert page.title.text() == "Where Auto fails"
    assert "% of your 24 labelled photos" in page.subtitle.text()
    assert plain.workspace.evaluator.result is None
    plain.page("Label")
    assert plain.supports == {"apple": 8, "car": 8, "cat": 8}
    assert plain.page("Failures").own.isVisible()


@pytest.mark.parametrize("step", ["method", "settings"])
def test_a_researcher_still_gets_episodes_of_plain_folders(plain, step):
    if step == "method":
        plain.workspace.model.use_method("protonet")
    else:
        plain.workspace.sampling.change({"shots": 2})
    plain.settle()
    page = plain.page("Failures")
    assert page.confusion.isVisible()
    assert not page.own.isVisible()


def test_a_grid_is_searched_by_a_photo_and_by_words(plain, monkeypatch):
    page = plain.page("Data")
    grid, before = page.grid, paths(page.grid)
    plain.click_photo(grid, 5)
    plain.choose("Find similar photos")
    assert paths(grid) == [*fewshift.search(like=before[5], paths=before).paths]
    assert paths(grid)[0] == before[5]
    ranked = paths(grid)
    click_row(plain, page.counts, "cat")
    assert paths(grid) == [path for path in ranked if path in before[16:]]
    click_row(plain, page.counts, "All photos")

    plain.choose("Search the photos")
    field = grid.search_bar.field
    assert plain.window.focusWidget() is field
    plain.type(field, "a cat")
    assert "no text tower" in plain.window.banner.notice.text
    assert paths(grid) == before
    extractor = plain.workspace.model.loaded.extractor
    meaning = fewshift.embed(before[20], backbone="siglip2").features
    monkeypatch.setattr(type(extractor.backbone), "has_text_tower", True)
    monkeypatch.setattr("fewshift.explain.search.name_vectors", lambda *_: meaning)
    plain.type(field, "a cat")
    assert paths(grid)[0] == before[20]
    plain.bot.keyClick(field, Qt.Key.Key_Escape)
    assert paths(grid) == before


def test_data_lights_up_under_a_drag(plain, photos):
    page, data = plain.page("Data"), QMimeData()
    data.setUrls([QUrl.fromLocalFile(photos / "inbox")])
    usual = page.grab().toImage().pixel(6, 6)
    keys = Qt.KeyboardModifier.NoModifier
    enter = QDragEnterEvent(QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, keys)
    QApplication.sendEvent(page, enter)
    assert page.grab().toImage().pixel(6, 6) != usual
    QApplication.sendEvent(page, QDragLeaveEvent())
    assert page.grab().toImage().pixel(6, 6) == usual


def test_class_colours_are_the_same_at_the_next_launch(sorter, launch):
    episode = sorter.workspace.episode
    episode.new_class("pear", [Photo(episode.current.supports["cat"][0].path)])
    episode.remove_class("car")
    episode.rename_class("apple", "fruit")
    sorter.settle()
    before = {name: sorter.workspace.colours.of(name) for name in episode.current.supports}
    sorter.window.close()
    again = launch()
    assert {name: again.workspace.colours.of(name) for name in again.supports} == before
    assert len({*before.values()}) == 3
    assert names_in(again.window.findChild(Line)).split("\n") == [*before]


@pytest.mark.parametrize("size", [(300, 100), (100, 300)])
def test_a_thumbnail_shows_both_ends(qapp, size):
    image, tile = (QImage(*sides, QImage.Format.Format_RGB32) for sides in (size, (90, 90)))
    image.fill("black")
    with QPainter(image) as painter:
        painter.fillRect(0, 0, 40, 40, "red")
        painter.fillRect(size[0] - 40, size[1] - 40, 40, 40, "blue")
    with QPainter(tile) as painter:
        paint_photo(painter, QRectF(tile.rect()), image)
    seen = {tile.pixel(x, y) for x in range(90) for y in range(90)}
    assert {QColor("red").rgb(), QColor("blue").rgb()} <= seen


@pytest.mark.parametrize(
    "names",
    [
        ["tomato early blight", "tomato late blight", "potato early blight", "tomato leaf mold"],
        ["speed limit 100 sign", "speed limit 120 sign", "speed limit 20 sign", "stop sign"],
        ["Tomato___Early_blight", "Tomato___Late_blight", "SurfaceDefect01", "SurfaceDefect02"],
        ["no overtaking sign", "no overtaking by trucks sign", "no entry sign"],
        ["Geschwindigkeitsbegrenzung", "Geschwindigkeitsmessung"],
    ],
)
def test_shortened_names_stay_apart(qapp, names):
    metrics = Line().fontMetrics()
    for letters in (10, 12, 15):
        width = metrics.horizontalAdvance("n" * letters)
        shown = {shortened(name, metrics, width, "\n".join(names)) for name in names}
        assert len(shown) == len(names)
        assert max(map(metrics.horizontalAdvance, shown)) <= width + 1
