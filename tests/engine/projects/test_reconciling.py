"""Labels belong to pictures, wherever their files go."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fewshift
from fewshift.data import index
from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag
from fewshift.episodes.edits import add_photos
from fewshift.episodes.episode import Episode
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review, answer_photos, confirmed, with_photos
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import PROJECT_FILE, Desk, Project, save_project
from fewshift.projects.reconciling import as_retouched, reconcile

ANSWERS = {"0.png": "cat", "1.png": "dog", "2.png": None}


def draw(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (16, 16, 3), np.uint8)).save(path)
    return str(path)


def names(paths):
    return [Path(path).name for path in paths]


def answers(project):
    given = confirmed(project.review, project.desk.episode)
    return dict(zip(names(given), given.values(), strict=True))


def reopened(project, folder):
    save_project(project, folder / "project" / PROJECT_FILE)
    return fewshift.open_project(folder / "project")


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "media" / "disk"


@pytest.fixture
def project(disk, tmp_path):
    """Five photos to label, of which three are answered, and 1.png was a correction."""
    inbox = PathList(draw(disk / "inbox" / f"{n}.png", n) for n in range(5))
    supports = {
        name: (Photo(draw(disk / "examples" / name / "a.png", seed), name),)
        for seed, name in enumerate(("cat", "dog", "eel"), 10)
    }
    review, episode = Review((str(disk / "inbox"),), inbox), Episode(supports)
    for path, label in zip(inbox, ANSWERS.values(), strict=False):
        review, episode = answer_photos(review, episode, [path], label)
        if label not in ("cat", None):  # As released projects hold their corrections.
            episode = add_photos(episode, [Photo(path)], label)
    made = Project(
        desk=Desk(episode, is_edited=True),
        review=review,
        tags={inbox[3]: Tag("red")},
        model=ModelSpec("protonet"),
    )
    return reopened(reconcile(made).project, tmp_path)


def test_new_pictures_under_old_names_are_asked_again_until_the_old_ones_return(
    project, disk, tmp_path, stand_in_hub
):
    for number in range(5):
        draw(disk / "inbox" / f"{number}.png", 100 + number)
    assert [row.status for row in fewshift.label_project(project)] == ["predicted"] * 5
    second = reconcile(project).project
    assert not second.tags.keys() & set(second.review.photos)
    review, _ = answer_photos(second.review, Episode(), second.review.photos[:1], "eel")
    second = reopened(replace(second, review=review), tmp_path)

    for number in range(5):
        draw(disk / "inbox" / f"{number}.png", number)
    first = reopened(reconcile(second).project, tmp_path)
    assert (answers(first), first.desk, first.tags) == (ANSWERS, project.desk, project.tags)
    draw(disk / "inbox" / "0.png", 100)
    assert answers(reconcile(first).project)["0.png"] == "eel"


def test_saving_does_not_take_a_new_picture_for_the_answered_one(project, disk, tmp_path):
    draw(disk / "inbox" / "0.png", 100)
    assert "0.png" not in answers(reconcile(reopened(project, tmp_path)).project)


def test_a_retouched_picture_can_keep_its_label(project, disk):
    draw(disk / "inbox" / "1.png", 100)
    checked = reconcile(project)
    kept = reconcile(as_retouched(checked.project, checked.replaced).project).project
    assert (answers(kept), kept.desk) == (ANSWERS, project.desk)


def test_answers_follow_swapped_and_renamed_files(project, disk):
    for old, new in (("0", "x"), ("1", "0"), ("x", "1"), ("2", "z")):
        (disk / "inbox" / f"{old}.png").rename(disk / "inbox" / f"{new}.png")
    after = reconcile(project).project
    assert answers(after) == {"1.png": "cat", "0.png": "dog", "z.png": None}
    assert names(after.review.photos) == ["0.png", "1.png", "z.png", "3.png", "4.png"]
    assert names(photo.path for photo in after.desk.episode.supports["dog"]) == ["a.png", "0.png"]


@pytest.mark.parametrize("how", ["renamed", "dropped", "located"])
def test_everything_follows_a_moved_folder(project, disk, tmp_path, how):
    new = disk / "sorted out" if how == "renamed" else tmp_path / "far" / "away"
    new.parent.mkdir(exist_ok=True)
    (disk / "inbox").rename(new)
    if how == "dropped":
        review = with_photos(project.review, [str(new)], map(str, new.iterdir()))
        project = replace(project, review=review)
    checked = reconcile(project, folders=[str(tmp_path / "far")] if how == "located" else [])
    after = checked.project
    assert after.review.photos == tuple(str(new / f"{number}.png") for number in range(5))
    assert (answers(after), after.review.sources, checked.missing) == (ANSWERS, (str(new),), ())
    assert after.tags == {str(new / "3.png"): Tag("red")}
    assert after.desk.episode.supports["dog"][1].path == str(new / "1.png")


def test_an_unplugged_drive_loses_nothing(project, disk, tmp_path):
    (tmp_path / "drawer").mkdir()
    disk.rename(tmp_path / "drawer" / "disk")
    away = reconcile(project)
    assert len(away.missing) == 8
    saved = reopened(away.project, tmp_path)
    (tmp_path / "drawer" / "disk").rename(disk)
    assert reconcile(saved).project == project


def test_copies_of_a_picture_share_an_answer_and_move_one_for_one(project, disk):
    twin = str(shutil.copy(disk / "inbox" / "0.png", disk / "inbox" / "twin.png"))
    project = reconcile(replace(project, review=with_photos(project.review, [], [twin]))).project
    assert answers(project) == ANSWERS | {"twin.png": "cat"}
    differing = replace(project.review, answers={**project.review.answers, twin: "eel"})
    (disk / "inbox").rename(disk / "other")
    after = reconcile(replace(project, review=differing)).project
    assert (answers(after), len(after.review.photos)) == (ANSWERS | {"twin.png": "eel"}, 6)


def test_a_moved_data_set_takes_its_tags_along(small_folder, tmp_path):
    data = fewshift.load_dataset(shutil.copytree(small_folder, tmp_path / "a" / "data"))
    project = reopened(Project(data=str(data.source), tags={data.paths[5]: Tag("x")}), tmp_path)
    (tmp_path / "b").mkdir()
    moved = fewshift.load_dataset(data.source.rename(tmp_path / "b" / "set"))
    after = reconcile(project, files=moved.paths).project
    assert (after.data, after.tags) == (str(moved.source), {moved.paths[5]: Tag("x")})


def test_a_renamed_class_folder_changes_no_label(project, disk, stand_in_hub):
    before = fewshift.label_project(project)
    (disk / "examples" / "eel").rename(disk / "examples" / "eels")
    assert fewshift.label_project(project) == before


@pytest.mark.parametrize(
    "spoil", [Path.unlink, lambda path: path.write_text("x"), lambda path: draw(path, 100)]
)
def test_a_class_without_its_examples_stops_the_labelling(project, disk, stand_in_hub, spoil):
    spoil(disk / "examples" / "eel" / "a.png")
    with pytest.raises(fewshift.FewshiftError, match="class eel can be read"):
        fewshift.label_project(project)


@pytest.mark.parametrize("form", ["folder", "loaded", "paths"])
def test_predict_and_export_refuse_a_class_that_cannot_be_read(
    project, disk, tmp_path, stand_in_hub, form
):
    folder = disk / "examples"
    support = {
        "folder": folder,
        "loaded": fewshift.load_dataset(folder),
        "paths": {path.name: path for path in folder.iterdir()},
    }[form]
    (folder / "eel" / "a.png").write_text("x")
    for job, target in ((fewshift.predict, disk / "inbox"), (fewshift.export, tmp_path / "a.onnx")):
        with pytest.raises(fewshift.FewshiftError, match="class eel can be read"):
            job(support, target, method="protonet")


def test_examples_from_a_zip_outlast_the_cache(project, disk, tmp_path, home, stand_in_hub):
    archive = shutil.make_archive(str(tmp_path / "examples"), "zip", disk / "examples")
    episode = Episode(fewshift.load_dataset(archive).examples())
    project = reopened(replace(project, desk=Desk(episode, is_edited=True)), tmp_path)
    before = fewshift.label_project(project)
    shutil.rmtree(home / "cache" / "archives-v1")  # This process holds it against clearing.
    assert fewshift.label_project(project) == before


def test_unchanged_files_are_not_read(project, monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 10)
    reconcile(project)
    monkeypatch.setattr(index, "open_file", lambda path: pytest.fail(f"{path} was read"))
    checked = reconcile(project)
    assert (checked.project, bool(checked.moves)) == (project, False)


def as_format_1(folder):
    record = json.loads((folder / "project" / PROJECT_FILE).read_text())
    del record["pictures"], record["review"]["digests"]
    (folder / "project" / PROJECT_FILE).write_text(json.dumps(record | {"format": 1}))
    return folder / "project"


def test_a_format_1_project_learns_its_pictures_from_the_cache(
    project, disk, tmp_path, home, monkeypatch
):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 10)
    reconcile(project)
    next(home.glob("cache/files-v*.sqlite")).rename(home / "cache" / "files-v2.sqlite")
    draw(disk / "inbox" / "0.png", 100)
    after = reconcile(fewshift.open_project(as_format_1(tmp_path))).project
    assert answers(after) == {"1.png": "dog", "2.png": None}


def test_a_format_1_project_with_no_cache_is_located_by_names(project, disk, tmp_path, home):
    shutil.rmtree(home / "cache")
    os.renames(disk, tmp_path / "new" / "place")
    old = fewshift.open_project(as_format_1(tmp_path))
    checked = reconcile(old, folders=[str(tmp_path / "new")], by_name=True)
    assert (answers(checked.project), checked.missing) == (ANSWERS, ())
    assert Path(checked.project.desk.episode.supports["eel"][0].path).parent.name == "eel"
