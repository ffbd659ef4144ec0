import csv
import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fewshift
from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.jobs import Partial
from fewshift.labelling.audit import audit_estimate, draw_audit, end_audit
from fewshift.labelling.guesses import GUESS, Guesses, guess_labels
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import (
    Review,
    answer_photos,
    postpone,
    rejected,
    review_queue,
    taught_episode,
)
from fewshift.labelling.table import Labelled
from fewshift.models.classify import classify_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from helpers import Watcher

PATHS = PathList("abcdefghij")
GUESSES = Guesses(["cat"], PATHS, np.zeros(len(PATHS), GUESS))
EPISODE = Episode({"cat": (), "dog": ()})


def test_guesses_arrive_in_parts_and_equal_predictions_least_certain_first(
    small_folder, stand_in_hub
):
    paths = sorted(map(str, small_folder.rglob("*.jpg")))
    episode = Episode({"apple": (Photo(paths[0]),), "cat": (Photo(paths[-1]),)})
    model, watcher = load_model(ModelSpec("auto")), Watcher()
    guesses = guess_labels(model, episode, PathList([*paths, "gone.jpg"]), 0.5, watcher)
    whole = classify_episode(model, replace(episode, queries=tuple(map(Photo, paths))))
    assert [guesses[path].label for path in paths] == [row.label for row in whole.rows]
    confidences = [row.confidence for row in guesses.values()]
    assert confidences == sorted(confidences)
    assert list(guesses.unreadable) == ["gone.jpg"]
    assert sum(isinstance(event, Partial) for event in watcher.events)


def test_every_answer_teaches_and_skipped_photos_go_last():
    state = (postpone(Review(photos=PATHS), "d"), EPISODE)
    for path, label in (("a", "cat"), ("b", "dog"), ("c", None)):
        state = answer_photos(*state, [path], label)
    taught = taught_episode(*state)
    assert taught.supports == {"cat": (Photo("a", "cat"),), "dog": (Photo("b", "dog"),)}
    assert rejected(*state) == ["c"]
    assert [*review_queue(*state, GUESSES)] == [*"efghij", "d"]
    assert answer_photos(state[0], taught, "ab", None)[1] == EPISODE


def test_an_audit_draws_every_unconfirmed_photo_equally_often():
    review = Review(photos=PATHS, answers={"a": "cat", "b": None}, postponed=("c",))
    drawn = Counter(
        path for seed in range(2000) for path in draw_audit(review, EPISODE, GUESSES, 2, seed).audit
    )
    assert set(drawn) == set(PATHS[2:])
    assert all(420 < count < 580 for count in drawn.values())


def test_an_audit_judges_the_earlier_prediction_and_ignores_answers_out_of_turn():
    state = (draw_audit(Review(photos=PATHS), EPISODE, GUESSES, 5, seed=0), EPISODE)
    first, second, _, fourth, _ = state[0].audit
    for path, label in ((first, "cat"), (second, "dog"), (fourth, "cat")):
        state = answer_photos(*state, [path], label)
    estimate = audit_estimate(*state)
    assert (estimate.right, estimate.checked) == (1, 2)
    assert estimate.interval == pytest.approx((9.45, 90.55), abs=0.01)
    assert list(end_audit(*state).audit) == [first, second]


def test_the_csv_tells_confirmed_from_predicted_and_keeps_names_as_text(tmp_path):
    rows = [Labelled("a", "=1+1", "confirmed"), Labelled("b", None, "predicted", 0.25, "é, x")]
    fewshift.write_labels(rows, tmp_path / "labels.csv")
    assert [*csv.reader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines())][1:] == [
        ["a", "'=1+1", "confirmed", "", ""],
        ["b", "", "predicted", "0.250", "é, x"],
    ]


@pytest.fixture
def rows(tmp_path):
    """Each photo has the same file name and other content."""
    labels = ["../x", "a/b", "a\\b", "CON", "Cat", "cat", "cat", "..", "é" * 300, "unknown", None]
    paths = [tmp_path / "photos" / str(number) / "1.jpg" for number in range(len(labels))]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(path.parent.name)
    return [Labelled(str(p), label, "predicted") for p, label in zip(paths, labels, strict=True)]


def test_awkward_classes_and_clashing_names_each_get_their_own_place(tmp_path, rows):
    out = tmp_path / "out"
    plan = fewshift.plan_copies(rows, out)
    assert not out.exists()
    fewshift.copy_photos(plan)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "photos"]
    assert {path.name for path in out.iterdir()} == {
        ".fewshift-copies.json",
        *("_x", "a_b", "a_b (2)", "_CON", "Cat", "cat (2)", "_", "é" * 60),
        *("unknown", "unknown (2)"),
    }
    assert sorted(int(path.read_text()) for path in out.glob("*/*.jpg")) == [*range(len(rows))]
    assert fewshift.copy_photos(fewshift.plan_copies(rows, out)) == 0


def test_a_copy_overwrites_nothing_even_if_it_appears_after_the_preview(tmp_path, rows):
    plan = fewshift.plan_copies(rows[4:5], tmp_path / "out")
    other = plan.copies[0].target
    other.parent.mkdir(parents=True)
    other.write_text("mine")
    with pytest.raises(fewshift.FewshiftError, match="since the preview"):
        fewshift.copy_photos(plan)
    fewshift.copy_photos(fewshift.plan_copies(rows[4:5], tmp_path / "out"))
    assert {p.name: p.read_text() for p in other.parent.iterdir()} == {
        "1.jpg": "mine",
        "1 (2).jpg": "4",
    }


@pytest.mark.parametrize("place", ["photos", "photos/new", "photos/4", "."])
def test_nothing_is_copied_among_the_originals(tmp_path, rows, place):
    named = [replace(rows[4], label="photos")]
    with pytest.raises(fewshift.FewshiftError, match="original photos"):
        fewshift.plan_copies(named, tmp_path / place, [str(tmp_path / "photos")])


@pytest.mark.skipif(os.name == "nt", reason="Making links needs special rights.")
def test_a_linked_class_folder_is_not_followed_and_missing_photos_are_left_out(tmp_path, rows):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "Cat").symlink_to(tmp_path / "elsewhere")
    shutil.rmtree(Path(rows[3].path).parent)
    plan = fewshift.plan_copies(rows[3:5], tmp_path / "out")
    assert ([c.target.parent.name for c in plan.copies], plan.left_out) == (
        ["Cat (2)"],
        (rows[3].path,),
    )


def sorted_into(out, rows):
    fewshift.copy_photos(fewshift.plan_copies(rows, out))
    return {path.relative_to(out).as_posix(): path.read_text() for path in out.glob("*/*")}


def test_a_corrected_photo_leaves_its_old_class_folder(tmp_path, rows):
    first, second = (replace(row, label="cat") for row in rows[:2])
    sorted_into(tmp_path / "out", [first, replace(second, label=None)])
    out = (tmp_path / "out").rename(tmp_path / "renamed")
    assert sorted_into(out, [replace(first, label="dog"), second]) == {
        "dog/1.jpg": "0",
        "cat/1 (2).jpg": "1",
    }
    assert not (out / "unknown").exists()


def test_only_fewshifts_own_unchanged_copies_are_moved(tmp_path, rows):
    out, labels = tmp_path / "out", ("edited", "theirs", "other")
    (out / "theirs").mkdir(parents=True)
    shutil.copy2(rows[1].path, out / "theirs")
    sorted_into(out, [replace(row, label=name) for row, name in zip(rows, labels, strict=False)])
    plan = fewshift.plan_copies([replace(row, label="dog") for row in rows[:2]], out)
    assert [*plan.outdated] == [out / "edited" / "1.jpg"]
    (out / "edited" / "1.jpg").write_text("mine now")
    fewshift.copy_photos(plan)
    assert [(out / name / "1.jpg").read_text() for name in labels] == ["mine now", "1", "2"]
