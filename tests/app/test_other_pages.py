import shutil

import numpy as np
from PySide6.QtCore import Qt

from fewshift.studies import STUDIES
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.theme import DARK, colours


def test_a_dropped_folder_shows_counts_and_skipped_files(user, small_folder, tmp_path):
    folder = shutil.copytree(small_folder, tmp_path / "my photos")
    (folder / "cat" / "empty.jpg").touch()
    user.drop(user.window, folder)
    page = user.page("Data")
    assert page.subtitle.text() == "24 photos · 3 classes · 2 attributes"
    page.counts.setCurrentItem(page.counts.topLevelItem(2))
    assert {photo.label for photo in page.grid.photos} == {"car"}
    user.press("1 file skipped")
    assert "empty" in page.skipped.topLevelItem(0).text(1)


def test_ambiguous_columns_are_asked_about(user, small_folder, tmp_path):
    rows = [f"{path},{path.parent.name},{path.parts[-3]}" for path in small_folder.rglob("*.jpg")]
    (tmp_path / "list.csv").write_text("\n".join(["path,tint,thing", *rows]))
    user.drop(user.window, tmp_path / "list.csv")
    user.dialog.editors["class"].setCurrentText("thing")
    user.press("Continue")
    assert user.workspace.data.dataset.classes == ("apple", "car", "cat")


def test_a_grid_scrolls_to_the_end_of_half_a_million_photos(user):
    grid = user.page("Data").grid
    grid.set_photos(LazyPhotos(np.arange(500_000) % 7, user.workspace.data.dataset.photo))
    user.settle()
    grid.scrollToBottom()
    user.click_photo(grid, 499_999)
    assert user.workspace.selection.current == grid.photos[499_999]


def test_a_click_on_the_map_selects_the_photo(user):
    page = user.page("Map")
    points = page.scatter.points
    query = points.kinds.tolist().index("query")
    spot = page.scatter.position_of(query)
    user.bot.mouseClick(page.scatter.plot.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    assert user.workspace.selection.current == points.photos[query]
    user.press("Data set", page)
    user.press("Attribute", page)
    assert set(page.legend.key) - {""} == set(user.workspace.data.dataset.attributes)
    assert "photo" in page.scatter.points.kinds


def test_a_study_shows_its_table(user):
    page = user.page("Studies")
    user.press("Run")
    result = user.workspace.studies.result(page.study.name)
    assert page.table.topLevelItemCount() == len(result.table.rows) > 0


def test_an_unexpected_error_is_shown_and_logged(user, home, monkeypatch):
    monkeypatch.setattr("fewshift.models.evaluation.evaluate_model", lambda *_: 1 / 0)
    user.press("Score 2,000 episodes")
    assert "ZeroDivisionError" in user.dialog.details
    assert user.dialog.details in (home / "errors.log").read_text()
    user.crashes.clear()


def test_the_theme_is_remembered(user, launch, shapes_folder):
    user.choose("Dark")
    user.window.close()
    user.choose("Light")
    launch(shapes_folder)
    assert colours() == DARK


def test_a_study_shows_its_figure_which_opens_at_full_size(user):
    page = user.page("Studies")
    page.list.setCurrentRow(list(STUDIES).index("mcd-tsne"))
    user.settle()
    user.type(page.form.editors["steps"], "2")
    user.press("Run")
    user.wait(lambda: user.workspace.thumbnails.get(page.figure.path, 128) is not None)
    assert not user.workspace.thumbnails.get(page.figure.path, 128).isNull()
    user.bot.mouseClick(page.figure, Qt.MouseButton.LeftButton)
    assert user.dialog.view.path == str(user.workspace.studies.result("mcd-tsne").figure)


def test_a_paper_study_is_shortened_and_estimated_before_it_runs(user):
    page = user.page("Studies")
    page.list.setCurrentRow(list(STUDIES).index("tffcn-comparison"))
    user.press("Paper", page.choices)
    short = {"pretrain_epochs": 1, "distill_epochs": 1, "episode_epochs": 1}
    for name, value in (short | {"episodes_per_epoch": 2, "shots": 2}).items():
        user.type(page.form.editors[name], str(value))
    user.wait(lambda: page.estimate.notice and "Self-distillation" in page.estimate.notice.text)
    user.press("Run")
    result = user.workspace.studies.result("tffcn-comparison")
    assert result.table.columns == ["Method", "2-shot Accuracy"]
    assert "weights: from scratch" in result.table.plain()


def test_hovering_over_a_point_shows_its_photo(user):
    scatter = user.page("Map").panes[0].scatter
    point = int(np.flatnonzero(scatter.points.kinds == "query")[0])
    user.bot.mouseMove(scatter.plot.viewport(), scatter.position_of(point))
    user.wait(scatter.card.isVisible)
    assert scatter.preview.path == scatter.points.photos[point].path


def test_an_undone_drop_is_redone(user, small_folder):
    episode, area = user.workspace.episode, user.page("Episode").queries.area
    before = episode.current
    user.drop(area, next(small_folder.rglob("*.jpg")))
    after = episode.current
    user.choose("Undo")
    assert episode.current == before != after
    user.choose("Redo")
    assert episode.current == after
