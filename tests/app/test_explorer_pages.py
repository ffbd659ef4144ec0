"""Finding a failure, seeing why it happens, fixing it, and comparing models."""

import csv
import json
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QLabel

from fewshift.models.spec import ModelSpec
from fewshift.reports.matrices import Matrix, Square
from fewshift_app.launch import main
from fewshift_app.views.support_views import CloudView
from fewshift_app.widgets.wording import native

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def save_as(monkeypatch, tmp_path):
    """The file dialog takes the suggested name, in a scratch folder, and each format in turn."""
    asked = Counter()

    def answer(_, title, suggestion, filters):
        formats = filters.split(";;")
        asked[title] += 1
        return str(tmp_path / Path(suggestion).name), formats[asked[title] % len(formats)]

    monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
    return tmp_path


def export_everything(user, button):
    button.menu().aboutToShow.emit()
    for action in button.menu().actions():
        for _ in action.text().split(","):
            action.trigger()
    user.settle()


def copied_command_prints(user, capsys):
    user.choose("Copy as command")
    assert main([*shlex.split(QGuiApplication.clipboard().text())[1:], "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def click_square(user, heatmap, row, column):
    table = heatmap.table
    index = table.model().index(table.squares.rows.index(row), table.squares.columns.index(column))
    user.bot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())
    user.settle()


def train(user, method):
    user.workspace.training.choose(ModelSpec(method, settings={"steps": 2}))
    user.workspace.training.start()
    user.settle()


def verdicts(page):
    grids = [group.grid for group in page.queries.groups.values()]
    return {p.path: grid.caption_of(i).verdict for grid in grids for i, p in enumerate(grid.photos)}


def test_the_demos_top_finding_leads_to_its_episode_and_one_photo_cures_it(launch):
    user = launch()
    card = user.page("Failures").findings.cards[0]
    assert card.sentence.text().startswith("With only")
    failed = card.photos.photos[0]
    user.press("Open its episode", card)
    page, inspector = user.window.pages.current, user.window.pages.inspector
    assert (user.workspace.selection.current, verdicts(page)[failed.path]) == (failed, "Wrong")
    assert "cover only" in page.advice.note.text()
    assert inspector.view.heat.max() == 1
    assert (len(inspector.reasons.bars.scores), len(inspector.reasons.nearest.photos)) == (5, 3)

    user.bot.mouseClick(page.advice.offers[0], LEFT)
    user.settle()
    assert verdicts(page)[failed.path] == "Now right"
    user.choose("Undo")
    assert verdicts(page)[failed.path] == "Now wrong"
    user.press(f"Next episode ({native('Ctrl+Right')})")
    assert not user.workspace.scoring.flips


def test_with_no_finding_the_page_says_so_and_leads_to_the_worst_group(user, monkeypatch):
    monkeypatch.setattr("fewshift_app.workspace.analyses.failures.find_weak_pairs", lambda _: [])
    findings = user.page("Failures").findings
    worst = user.workspace.failures.analysis().breakdown.worst_group
    assert findings.verdict.text().startswith("No attribute pair stands out")
    user.press("Open its episode")
    photo = user.workspace.selection.current
    assert (photo.label, photo.attribute) == (worst.label, worst.query_attribute)
    assert user.workspace.scoring.of(photo).correct is False


def test_failures_match_the_copied_command_and_export(user, capsys, save_as):
    page = user.page("Failures")
    printed = copied_command_prints(user, capsys)
    assert (
        page.scores.itemAt(2)
        .widget()
        .accessibleName()
        .endswith(f"{printed['hm']:.1f} ± {printed['ci95_photos']:.1f}")
    )
    assert {(s.row, s.column): s.tally for s in page.errors.matrix.squares} == {
        (c["support_attribute"], c["query_attribute"]): f"{c['errors']:,} of {c['queries']:,}"
        for c in printed["cells"]
    }
    export_everything(user, page.export)
    assert {path.suffix for path in save_as.iterdir()} == {
        *(".csv", ".md", ".tex", ".svg", ".png", ".pdf", ".html")
    }


def test_every_number_leads_to_its_photos_and_each_failure_to_its_episode(user):
    page = user.page("Failures")
    square = max(page.errors.matrix.squares, key=lambda square: square.value)
    click_square(user, page.errors, square.row, square.column)
    assert page.tally.text().startswith(square.tally)
    assert {photo.attribute for photo in page.photos.photos} == {square.column}
    user.bot.mouseClick(page.scores.itemAt(1).widget(), LEFT)
    user.settle()
    assert "of 10,000 queries" in page.tally.text()

    mix_up = max(page.confusion.matrix.squares, key=lambda square: square.importance)
    click_square(user, page.confusion, mix_up.row, mix_up.column)
    user.click_photo(page.photos, 1)
    user.settle()
    answer = user.workspace.scoring.of(user.workspace.selection.current)
    assert (answer.photo.label, answer.nearest) == (mix_up.row, mix_up.column)


def test_a_heatmap_of_115_attributes_is_sorted_searched_and_zoomed(user):
    heatmap = user.page("Failures").errors
    squares = [Square(f"a{i}", f"a{(i + 1) % 115}", i / 2, "1 of 2", i) for i in range(115)]
    heatmap.present(Matrix("errors", "", ("Rows", "Columns"), "", squares))
    shown = heatmap.table.squares
    assert "a114" in shown.rows[:2]
    user.press("A–Z", heatmap)
    assert shown.rows[:3] == ["a0", "a1", "a2"]
    for _ in range(6):
        user.press("Zoom out", heatmap)
    assert heatmap.table.horizontalHeader().length() < heatmap.table.width()
    user.type(heatmap.search, "A77")
    assert (shown.rows, shown.columns) == (["a77", "a76"], ["a77", "a78"])


def test_a_plain_folder_gets_groups_and_tags_that_undo_and_export(
    launch, stand_in_hub, small_folder, save_as, capsys
):
    for path in small_folder.glob("*/*/*.jpg"):
        (folder := save_as / "plain" / path.parts[-3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{path.parent.name}{path.name}")
    user = launch(save_as / "plain")
    page = user.page("Failures")
    user.press("Score episodes")
    user.press("Group by dominant colour")
    result = user.workspace.evaluator.result
    assert "24 photos model-labelled" in page.origin.text()
    assert copied_command_prints(user, capsys)["hm"] == result.score

    data = user.page("Data")
    user.click_photo(data.grid, 0)
    user.choose("Tag the selected photos", data.attributes)
    user.type(user.dialog.editors["Name"], "bruised")
    assert data.grid.photos[0].attribute == "bruised"
    user.choose("Export tags", data.attributes)
    with (save_as / "tagged-manifest.csv").open(encoding="utf-8-sig") as file:
        assert [row["labelled by"] for row in csv.DictReader(file)] == ["user"] + ["model"] * 23
    for _ in range(2):
        user.choose("Undo")
    assert not user.workspace.data.dataset.attributes
    assert not any(query.attribute for query in user.workspace.episode.current.queries)


def test_supports_swap_in_one_step_and_a_stray_one_is_flagged(user):
    page, episode = user.page("Episode"), user.workspace.episode
    (name, [before]), (other, _), *_ = episode.current.supports.items()
    dataset = user.workspace.data.dataset
    wanted = next(a for a in dataset.attributes if a != before.attribute)
    user.choose(wanted, page.supports.rows[name].options)
    assert episode.current.supports[name][0].attribute == wanted
    user.choose("Undo")
    assert episode.current.supports[name] == (before,)

    for label in episode.current.supports:
        episode.move([*map(dataset.photo, dataset.rows_of([label])[::6])], label)
    episode.move([dataset.photo(dataset.rows_of([other])[1])], name)
    user.settle()
    grid = page.supports.rows[name].grid
    assert [grid.caption_of(place).verdict for place in (-2, -1)] == ["", "Harms"]
    user.press(f"Remove from {name}")
    assert grid.caption_of(-1).verdict == ""


def test_mcd_shows_attention_with_gates_and_tffcn_its_generated_features(user):
    page = user.page("Episode")
    train(user, "mcd")
    user.press("Attention")
    assert sum("gate 0." in text.text() for text in user.dialog.findChildren(QLabel)) == 10
    user.press("Close", user.dialog)
    train(user, "tffcn")
    user.click_photo(next(iter(page.supports.rows.values())).grid, 0)
    user.settle()
    [cloud] = user.window.pages.inspector.findChildren(CloudView)
    assert cloud.cloud.photos == (user.workspace.selection.current,)
    assert cloud.nearest
    assert not cloud.grab().isNull()


def test_a_lasso_fills_the_grid_and_selects_on_both_maps(user, save_as):
    page = user.page("Map")
    user.choose(user.workspace.engine.methods["protonet"].title, page.beside)
    user.press("Lasso", page)
    scatter, other = (pane.scatter for pane in page.panes)
    xs = np.array([scatter.position_of(i).x() for i in range(len(scatter.points.photos))])
    edge, view = int(xs.min() + xs.max()) // 2, scatter.plot.viewport()
    corners = [(edge, 2), (edge, view.height() - 2), (2, view.height() - 2), (2, 2)]
    user.bot.mousePress(view, LEFT, pos=QPoint(2, 2))
    for corner in corners:
        user.bot.wait(20)
        user.bot.mouseMove(view, QPoint(*corner))
    user.bot.mouseRelease(view, LEFT, pos=QPoint(2, 2))
    user.settle()
    left = {p for p, x in zip(scatter.points.photos, xs, strict=True) if p.path and x < edge}
    assert set(page.grid.photos) == left != set()
    assert {other.points.photos[i] for i in np.flatnonzero(other.chosen)} == left

    assert not scatter.thumbnails.drawn
    scatter.view.scaleBy((0.4, 0.4), center=tuple(scatter.points.xy[-1].tolist()))
    user.wait(lambda: scatter.thumbnails.drawn)
    export_everything(user, page.export)
    assert {"map.svg", "map.png", "points.csv"} <= {path.name for path in save_as.iterdir()}


def test_arrow_keys_walk_the_map_and_its_names_keep_clear_of_the_points(launch):
    user = launch()
    scatter = user.page("Map").panes[0].scatter
    scatter.plot.grab()
    spots = [QPointF(scatter.position_of(i)) for i in range(len(scatter.points.xy))]
    assert len(scatter.names.frames) == len(user.supports)
    assert not any(frame.contains(spot) for frame in scatter.names.frames for spot in spots)

    user.window.activateWindow()
    scatter.plot.setFocus()
    user.wait(scatter.plot.hasFocus)

    def press(key):
        user.bot.keyClick(scatter.plot, key)
        return scatter.position_of(scatter.chosen.argmax())

    first = press(Qt.Key.Key_Right)
    assert user.workspace.selection.current
    second = press(Qt.Key.Key_Right)
    assert second.x() > first.x()
    assert press(Qt.Key.Key_Up).y() < second.y()


def test_compare_trains_first_matches_its_command_and_opens_a_disagreement(user, capsys, save_as):
    page = user.page("Compare")
    user.type(page.entries.form.editors["steps"], "2")
    user.press("Compare", page)
    printed, results = copied_command_prints(user, capsys), page.results
    difference = results.table.topLevelItem(2).text(results.table.columnCount() - 1)
    assert difference == f"{printed['difference']:z.1f} ± {printed['ci95_photos']:.1f}"
    assert results.table.topLevelItem(1).text(0) == "ProtoNet with whitening"
    assert results.verdict.text() == printed["verdicts"][0]
    assert page.subtitle.text().startswith("5-way 1-shot on ")
    assert [title[:3] for title in results.validation.lines] == ["MCD"]
    export_everything(user, page.export)
    assert (save_as / "training-curves.svg").exists()

    user.click_photo(results.lost, 0)
    user.settle()
    assert user.workspace.model.loaded.method.name == "mcd"
    assert user.workspace.scoring.of(user.workspace.selection.current).correct is False


def test_compare_trains_a_run_again_over_seeds_and_on_other_data(
    user, capsys, save_as, monkeypatch, shapes_folder, small_folder
):
    user.workspace.training.choose(ModelSpec("protonet", settings={"whiten": True}))
    user.workspace.training.start()
    page = user.page("Compare")
    user.type(page.design.form.editors["seeds"], "2")
    entries = user.workspace.comparing.entries
    assert (entries[1].run, entries[1].settings) == ("", {"whiten": True})
    user.workspace.comparing.choose(entries)
    user.workspace.data.open(small_folder)
    user.workspace.sampling.change({"episodes": 50})
    page = user.page("Compare")
    user.type(page.design.form.editors["by_shots"], "1, lots")
    assert "whole number" in page.design.problem.text()
    user.type(page.design.form.editors["by_shots"], "1, 2")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(shapes_folder))
    user.choose("A folder", page.design.train_on)
    user.press("Compare", page)
    printed, results = copied_command_prints(user, capsys), page.results
    texts = [results.table.topLevelItem(1).text(n) for n in range(results.table.columnCount())]
    assert {"shapes", f"{printed['difference']:z.1f} ± {printed['sd']:.1f}"} <= set(texts)
    assert results.by_shots.headerItem().text(results.by_shots.columnCount() - 1) == "2-shot"

    user.bot.keyClick(results.seed, Qt.Key.Key_Down)
    user.settle()
    worth = [float(detail.text().split()[0].replace("−", "-")) for _, detail in results.headings]
    assert sum(worth) == pytest.approx(printed["seeds"][1]["difference"], abs=0.11)
    export_everything(user, page.export)
    assert {"scores.tex", "scores-figure.pdf", "shots-figure.pdf"} <= {
        path.name for path in save_as.iterdir()
    }


def test_compare_lists_the_newest_run_of_each_method_until_the_user_chooses(user):
    for method in ("mcd", "tffcn"):
        train(user, method)
    user.press("Compare it")
    user.press("Compare", user.window.pages.current)
    comparison = user.workspace.comparing.outcome.comparison
    titles = [result.title.removesuffix(" (untrained)") for result in comparison.evaluations]
    assert titles == ["ProtoNet", "MCD on shapes", "TFFCN on shapes"]
    user.workspace.comparing.choose([ModelSpec("protonet"), ModelSpec("tfh")])
    train(user, "protonet")
    assert len(user.workspace.comparing.entries) == 2
