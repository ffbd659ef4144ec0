from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QGuiApplication, QImage

import fewshift
from fewshift_app.views.drops import PhotosData
from fewshift_app.widgets.wording import native
from fewshift_app.workspace.project.commands import command_line


def episode_editor(user, name):
    settings = user.page("Episode").settings
    user.unfold(settings.drawing)
    return settings.episode_form.editors[name]


@pytest.mark.parametrize("precision", ["Automatic", "fp32"])
def test_the_demo_tells_one_of_its_own_mistakes_and_a_click_cures_it(launch, precision):
    user = launch()
    user.choose(precision, user.window.header.device)
    page, scoring = user.page("Episode"), user.workspace.scoring
    mistake = page.guide.example
    assert (mistake.correct, mistake.attribute_in_support) == (False, False)
    assert f"{mistake.photo.attribute} one for “{mistake.nearest}”" in page.guide.story.text()
    user.press("See why, and cure it")
    user.bot.mouseClick(page.advice.offers[0], Qt.MouseButton.LeftButton)
    user.settle()
    assert scoring.of(mistake.photo).correct


def test_the_demo_is_scored_offline_with_no_click_and_its_backbone_scores_nothing_else(
    launch, small_folder
):
    user = launch()
    page = user.page("Episode")
    same, shifted = (page.queries.groups[key].grid for key in (True, False))

    def wrong(grid):
        return sum(grid.caption_of(place).verdict == "Wrong" for place in range(len(grid.photos)))

    assert "Fewshift" in user.window.windowTitle()
    assert wrong(shifted) > wrong(same)
    user.drop(page.queries.area, next(small_folder.rglob("*.jpg")))
    assert user.workspace.scoring.predictions is None
    user.press("Download SigLIP 2 (1.5 GB)")
    assert "Could not download" in page.problem.notice.text
    assert "Retry" in page.problem.notice.actions
    user.choose("Undo")
    assert user.workspace.scoring.is_current


def test_scores_and_the_copied_command_match_the_api(user, shapes_folder):
    user.type(episode_editor(user, "shots"), "2")
    assert set(user.supports.values()) == {2}
    user.press("Score 2,000 episodes")
    expected = fewshift.evaluate(shapes_folder, shots=2)
    assert user.workspace.evaluator.result.estimates == expected.estimates
    user.choose("Copy as command")
    assert QGuiApplication.clipboard().text().endswith("--method protonet --shots 2")


def test_settings_that_the_data_cannot_meet_change_nothing(user):
    before = user.workspace.episode.current
    ways = episode_editor(user, "ways")
    user.type(ways, "9")
    assert "Use 5 ways" in user.window.banner.notice.text
    assert (user.workspace.episode.current, ways.value()) == (before, 5)


def test_stepping_and_picking_by_hand_change_the_episode(user):
    first = user.workspace.episode.current
    user.press(f"Next episode ({native('Ctrl+Right')})")
    assert user.workspace.episode.current != first
    user.unfold(user.page("Episode").settings.drawing)
    user.press("Pick classes by hand…")
    table = user.dialog.table
    for place in (2, 3, 4):
        table.topLevelItem(place).setCheckState(0, Qt.CheckState.Unchecked)
    table.itemWidget(table.topLevelItem(0), 1).setCurrentIndex(2)
    wanted = table.itemWidget(table.topLevelItem(0), 1).currentText()
    user.press("Show episode")
    assert list(user.supports) == ["apple", "car"]
    assert user.workspace.episode.current.supports["apple"][0].attribute == wanted


def test_a_classifier_is_built_from_drops_with_no_data_set(user, small_folder):
    page = user.page("Episode")
    user.choose("Close the data set")
    user.drop(page.supports.slot, small_folder / "apple", small_folder / "car")
    assert user.supports == {"apple": 8, "car": 8}
    user.drop(page.queries.area, next((small_folder / "cat").rglob("*.jpg")))
    assert page.queries.groups[None].grid.caption_of(0).tag.endswith("%")

    user.click_photo(page.supports.rows["apple"].grid, 0)
    user.drop(page.supports.rows["car"], PhotosData(user.workspace.selection.photos))
    assert user.supports == {"apple": 7, "car": 9}
    user.bot.keyClick(page.supports.rows["car"].grid, Qt.Key.Key_Delete)
    assert user.supports == {"apple": 7, "car": 8}
    user.bot.mouseDClick(page.supports.rows["car"], Qt.MouseButton.LeftButton)
    user.type(user.dialog.editors["Name"], "<b>van</b>")
    assert user.workspace.scoring.predictions.classes == ("apple", "<b>van</b>")
    for _ in range(3):
        user.choose("Undo")
    assert user.supports == {"apple": 8, "car": 8}


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_bare_pixels_become_a_query(user, home, way):
    image = QImage(40, 30, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.red)
    if way == "drop":
        data = QMimeData()
        data.setImageData(image)
        user.drop(user.page("Episode").queries.area, data)
    else:
        QGuiApplication.clipboard().setImage(image)
        user.choose("Paste photos")
    assert Path(user.workspace.scoring.predictions.rows[-1].photo.path).is_relative_to(home)


def test_a_photo_shows_its_scores_and_opens_at_full_size(user):
    grid = user.page("Episode").queries.groups[False].grid
    user.click_photo(grid, 1)
    assert "not in its supports" in user.window.pages.inspector.facts.text()
    user.bot.keyClick(grid, Qt.Key.Key_Return)
    assert user.dialog.view.path == grid.photos[1].path


def test_all_classes_and_unequal_queries_are_set_beside_the_other_settings(user):
    sampling = user.workspace.sampling
    user.type(episode_editor(user, "ways"), "3")
    episode_editor(user, "all_classes").click()
    user.settle()
    assert episode_editor(user, "ways").value() == len(sampling.plan.classes) == len(user.supports)
    user.type(episode_editor(user, "dirichlet"), "0.5")
    labels = [query.label for query in user.workspace.episode.current.queries]
    assert len({labels.count(name) for name in user.supports}) > 1
    command = command_line(["evaluate"], user.workspace.data, settings=sampling.settings)
    assert command.endswith("--dirichlet 0.5 --all-classes")
    user.type(episode_editor(user, "ways"), "4")
    assert (sampling.plan.ways, episode_editor(user, "all_classes").isChecked()) == (4, False)
