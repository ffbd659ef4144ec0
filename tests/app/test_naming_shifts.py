"""Attributes in words, gaps, shortcuts and breaking changes, for photos with no attributes."""

import json
import shlex
import time
from pathlib import Path

import pytest
from PIL import Image, ImageFilter
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

import fewshift
from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag
from fewshift.episodes.episode import Episode
from fewshift.explain.check.breaks import Trials
from fewshift.features.changes import CHANGES
from fewshift.labelling.review import Review, with_photos
from fewshift_app.launch import main
from fewshift_app.views.drops import PhotosData
from fewshift_app.workspace.analyses.failures import Section
from helpers import draw_textures


def blur(paths):
    for path in paths:
        Image.open(path).filter(ImageFilter.GaussianBlur(2.5)).save(path)


def is_blurred(path):
    return Path(path).name.startswith("1-") and int(path[-5]) % 2 == 0


def section(user, name):
    page = user.page("Failures")
    user.press(name, page.tabs)
    return page.sections[name]


def copied(user):
    user.choose("Copy as command")
    return shlex.split(QGuiApplication.clipboard().text())[1:]


@pytest.fixture
def folders(tmp_path, stand_in_hub):
    """Twelve sharp examples, and an inbox of 42 photos of which half are blurred."""
    draw_textures(tmp_path / "examples", 4)
    blur(draw_textures(tmp_path / "inbox", 14, seed=1).rglob("*[02468].png"))
    return tmp_path


@pytest.fixture
def sorter(launch, folders):
    user = launch(folders / "examples")
    user.choose("New project")
    inbox = sorted(map(str, (folders / "inbox").rglob("*.png")))
    examples = fewshift.load_dataset(folders / "examples").photos_by_class()
    user.workspace.episode.take_back(Episode(examples))
    user.workspace.review.edit("label", with_photos(Review(), inbox, inbox))
    user.settle()
    return user


def test_own_photos_get_attributes_that_can_be_typed_corrected_and_undone(sorter, folders):
    workspace, mine = sorter.workspace, str(folders / "inbox/bars/1-0.png")
    workspace.tagging.tag([Photo(mine)], "soft")
    view = section(sorter, Section.ATTRIBUTES)
    card = view.cards[0]
    assert {is_blurred(photo.path) for photo in card.strips["blurred"].photos} == {True}
    sorter.press("Use as the attribute", card)
    assert workspace.data.tags[mine] == Tag("soft")
    assert workspace.data.tags[mine.replace("1-0", "1-2")] == Tag("blurred", True)
    sorter.press("See its mistakes", card)
    own = sorter.window.pages.current.own
    assert own.attributes.findItems("ordinary", Qt.MatchFlag.MatchExactly)
    assert own.origin.text() == "model-labelled"
    sorter.choose("Undo")
    assert workspace.data.tags == {mine: Tag("soft")}

    section(sorter, Section.ATTRIBUTES)
    sorter.type(view.field, "soft, crisp")
    assert "cannot read words" in view.note.text()
    workspace.tagging.tag([Photo(mine.replace("1-0", "1-1"))], "crisp")
    sorter.settle()
    before, moved = workspace.data.tags, view.cards[0].strips["soft"].photos[1]
    assert sum(map(is_blurred, view.cards[0].attribute.paths("soft"))) >= 19
    sorter.drop(view.cards[0].rows["crisp"], PhotosData([moved]))
    assert workspace.data.tags[moved.path] == Tag("crisp")
    assert moved.path in view.cards[0].attribute.paths("crisp")
    assert view.cards[0].use.text() == "Stop using it"
    sorter.choose("Undo")
    assert workspace.data.tags == before
    assert moved.path in view.cards[0].attribute.paths("soft")


def test_a_data_sets_attribute_fills_the_heatmap_the_command_and_the_report(
    launch, folders, pick, capsys
):
    user = launch(folders / "examples")
    user.workspace.data.open(folders / "inbox")
    user.settle()
    user.workspace.sampling.change({"episodes": 50, "ways": 3, "queries": 2})
    user.press("Use as the attribute", section(user, Section.ATTRIBUTES).cards[0])
    user.press("See its mistakes")
    page = user.window.pages.current
    assert {square.row for square in page.errors.matrix.squares} == {"blurred", "ordinary"}
    assert {"--groups", "--attribute"} <= {*(line := copied(user))}
    assert main([*line, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["hm"] == user.workspace.evaluator.result.score
    pick(folders / "report.html")
    user.choose("Whole report", page.export)
    assert "Model-labelled attribute" in (folders / "report.html").read_text(encoding="utf-8")


def test_a_gaps_photos_become_the_next_questions_and_get_no_guessed_label(sorter):
    workspace, card = sorter.workspace, section(sorter, Section.GAPS).cards[0]
    assert "blurred" in card.sentence.text()
    closers = [photo.path for photo in card.to_label]
    sorter.press(card.act.text(), card)
    assert not workspace.review.current.answers
    assert sorter.window.pages.current.question.isVisible()
    assert [*workspace.labelling.queue()[: len(closers)]] == closers
    for path in closers:
        assert is_blurred(path)
        assert workspace.labelling.current() == path
        workspace.labelling.answer(path, Path(path).parent.name)
    assert not workspace.labelling.wanted()


def test_an_episodes_gap_is_closed_under_true_labels(launch, folders):
    user = launch(folders / "examples")
    user.workspace.data.open(folders / "inbox")
    user.settle()
    user.workspace.model.use_method("auto")
    held = user.workspace.data.dataset.photos_by_class().items()
    sharp = {name: [p for p in photos if not is_blurred(p.path)][:4] for name, photos in held}
    user.workspace.episode.show("picking", Episode({n: (*p,) for n, p in sharp.items()}), 0)
    card = section(user, Section.GAPS).cards[0]
    user.press(card.act.text(), card)
    supports = user.workspace.episode.current.supports
    added = [(name, photo.path) for name, photos in supports.items() for photo in photos[4:]]
    assert added
    assert all(is_blurred(path) and Path(path).parent.name == name for name, path in added)


def test_a_change_is_ranked_shown_taught_kept_and_undone(sorter, launch, folders, pick):
    workspace, view = sorter.workspace, section(sorter, Section.BREAKS)
    tried, worst = workspace.breaking.tried(), view.shown
    assert len(tried.breaks) == len(CHANGES)
    assert worst.drop == max(found.drop for found in tried.breaks.values()) > 0
    assert view.side.photos.photos[0] == worst.broken[0]
    changed = view.preview.picture.image
    sorter.bot.keyClick(view.preview.slider, Qt.Key.Key_Home)
    assert view.preview.picture.caption.verdict == "Right"
    assert view.preview.picture.image != changed

    workspace.labelling.answer(str(folders / "inbox/bars/1-1.png"), "bars")
    sorter.settle()
    assert workspace.breaking.tried() is tried
    assert "have changed since" in view.status.text()

    sorter.press("Make it robust to this")
    assert workspace.breaking.tried().cures[worst.name].sentence in view.cure.text()
    sorter.press("Mistakes")
    sorter.choose("Undo")
    assert workspace.model.loaded.robust_to == ()
    sorter.choose("Redo")
    workspace.model.use_backbone("dinov2")
    sorter.settle()
    assert workspace.model.loaded.robust_to == (worst.name,)
    assert fewshift.open_project(copied(sorter)[-1]).model.robust_to == (worst.name,)
    pick(folders / "check.html")
    sorter.choose("Check report", sorter.window.pages.current.export)
    assert "It was taught this change" in (folders / "check.html").read_text(encoding="utf-8")

    workspace.model.use_method("protonet")
    sorter.page("Episode")
    assert workspace.model.loaded.robust_to == ()
    sorter.window.close()
    again = launch()
    again.workspace.breaking.teach("grey")
    again.settle()
    again.press("Use Auto, and teach it")
    assert {*again.workspace.model.loaded.robust_to} == {"grey", worst.name}


def test_the_trials_stop_and_resume_while_labelling_goes_on(sorter, monkeypatch):
    measure, held = Trials.measure, ["warmer"]

    def slow(trials, change, context):
        while change in held:
            time.sleep(0.02)
            context.check()
        return measure(trials, change, context)

    monkeypatch.setattr(Trials, "measure", slow)
    workspace, page = sorter.workspace, sorter.page("Failures")
    sorter.press(Section.BREAKS, settle=False)
    sorter.wait(lambda: (tried := workspace.breaking.tried()) and len(tried.breaks) == 2)
    view = page.sections[Section.BREAKS]
    workspace.labelling.retry()
    sorter.wait(lambda: workspace.labelling.is_complete and "2 of 11" in view.status.text())
    sorter.press("Stop", view)
    first = workspace.breaking.tried().breaks["darker"]
    held[0] = "blurred"
    sorter.press("Resume", view, settle=False)
    sorter.wait(lambda: len(workspace.breaking.tried().breaks) == 4)
    assert workspace.breaking.tried().breaks["darker"] is first


def test_a_finding_is_cured_in_one_click_and_photos_are_dragged_from_the_data_set(launch):
    user = launch()
    workspace, card = user.workspace, user.page("Failures").findings.cards[0]
    failed = card.photos.photos[0]
    assert failed.attribute in card.advice.text()
    user.press("Add two", card)
    episode = workspace.episode.current
    assert [photo.attribute for photo in episode.supports[failed.label][1:]] == [
        failed.attribute
    ] * 2
    assert failed in episode.queries
    assert workspace.scoring.of(failed).correct
    user.choose("Undo")
    page = user.window.pages.current
    assert page.advice.offers[0].accessibleName() == f"Add to {failed.label}"

    user.press("Browse the data set")
    first, second, *_ = photos = [*page.browser.grid.photos]
    assert {(p.label, p.attribute) for p in photos} == {(failed.label, failed.attribute)}
    assert failed not in photos
    user.drop(page.supports.rows[failed.label], PhotosData([first]))
    user.click_photo(page.browser.grid, 0)
    user.settle()
    user.press("Add as supports")
    user.page("Data")
    user.drop(user.window.pages.buttons["Episode"], PhotosData([photos[2]]))
    assert workspace.episode.current.supports[failed.label][1:] == (first, second, photos[2])
    assert page.isVisible()
