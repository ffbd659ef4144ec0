"""The loop from end to end, on patches of colour whose names a small text tower can read."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor
from safetensors.torch import save_file

import fewshift
from fewshift.episodes.episode import Episode
from fewshift.features import backbones
from fewshift.labelling.loop import answer_question, next_question, question_queue, refit
from fewshift.labelling.review import (
    Forecast,
    Review,
    postpone,
    with_batch,
    with_classes,
    with_photos,
)
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.projects.arrivals import new_photos
from fewshift.projects.project import Desk, Project, save_project
from fewshift.projects.reconciling import reconcile

COLOURS = ["red", "lime", "blue", "yellow"]
NO_NAMES = {"settings": {"names": False}}


class Swatches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.colours = torch.nn.Parameter(torch.cartesian_prod(*[torch.linspace(0, 1, 4)] * 3))

    def forward(self, images):
        apart = images.mean((2, 3))[:, None] - self.colours
        return (-8 * apart.square().sum(2)).softmax(1)[..., None, None]


def read_names(phrases, context):
    levels = [ImageColor.getrgb(p if p in COLOURS else "grey") for p in phrases]
    return Swatches()(torch.tensor(levels)[..., None, None] / 255).flatten(1)


@pytest.fixture(autouse=True)
def swatches(tmp_path, in_fp32):
    saved = [(table, dict(table)) for table in (backbones.BACKBONES, backbones._records)]
    save_file(Swatches().state_dict(), tmp_path / "weights.safetensors")
    record = backbones.BackboneRecord(
        name="swatches",
        title="Swatches",
        size=32,
        build=lambda backbone: Swatches(),
        weights=tmp_path / "weights.safetensors",
        mean=(0, 0, 0),
        std=(1, 1, 1),
        text_tower=backbones.TextTower(read_names),
    )
    fewshift.register_backbone(record)
    yield
    for table, entries in saved:
        table.clear()
        table.update(entries)


@pytest.fixture
def truth(tmp_path):
    """The colour of each photo in one flat folder."""
    generator, colours = np.random.default_rng(0), {}
    (tmp_path / "inbox").mkdir()
    for number, colour in enumerate(generator.permutation(COLOURS * 12).tolist()):
        levels = ImageColor.getrgb(colour) + generator.normal(0, 12, 3)
        path = tmp_path / "inbox" / f"cat.{number}.png"
        pixels = generator.normal(0.8 * levels + 25, 10, (32, 32, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
        colours[str(path)] = colour
    return colours


def start(paths, *classes, **options):
    return fewshift.Labeller(paths, *classes, backbone="swatches", **options)


def of(truth, colour):
    return [path for path in truth if truth[path] == colour]


def ask(labeller, truth, count):
    asked = []
    for _ in range(count):
        asked.append(labeller.next())
        labeller.answer(asked[-1], truth[asked[-1]])
    return asked


def nearest(labeller):
    return {row.photo.path: row.nearest for row in labeller.predictions().rows}


def test_with_nothing_known_each_group_is_asked_about_whatever_the_order(truth, tmp_path):
    labeller = start(tmp_path / "inbox")
    assert {(row.label, row.nearest) for row in labeller.predictions().rows} == {(None, "")}
    assert labeller.estimate() is None
    asked = ask(labeller, truth, 4)
    assert {truth[path] for path in asked} == set(COLOURS)
    assert ask(start([*reversed(truth)]), truth, 4) == asked
    assert nearest(labeller) == {path: truth[path] for path in truth if path not in asked}


def test_names_alone_give_the_first_guesses_and_stand_in_for_missing_examples(truth):
    assert nearest(start([*truth], COLOURS)) == truth
    assert set(nearest(start([*truth], COLOURS, **NO_NAMES)).values()) == {""}
    labeller = start([*truth], COLOURS, support={name: of(truth, name)[:2] for name in COLOURS[:2]})
    predictions = labeller.predictions()
    assert len(predictions.rows) == len(truth) - 4
    assert all(row.nearest == truth[row.photo.path] for row in predictions.rows)
    assert predictions.probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert {truth[path] for path in ask(labeller, truth, 2)} == set(COLOURS[2:])


@pytest.mark.parametrize("method", ["auto", "protonet"])
def test_every_readable_photo_is_asked_once(truth, tmp_path, method):
    (tmp_path / "broken.png").write_text("not a photo")
    few = [*truth][:6]
    labeller = start([*few, tmp_path / "broken.png"], method=method)
    assert sorted(ask(labeller, truth, 6)) == sorted(few)
    assert (labeller.next(), labeller.predictions().rows, labeller.estimate()) == (None, (), None)
    assert [Path(item.path).name for item in labeller.predictions().skipped] == ["broken.png"]


def test_predictions_equal_those_of_predict_and_of_the_saved_project(truth, tmp_path):
    labeller = start([*truth], COLOURS)
    ask(labeller, truth, 8)
    rows, answers = labeller.predictions().rows, labeller.answers
    support = {name: of(answers, name) for name in COLOURS}
    others = [row.photo.path for row in rows]
    direct = fewshift.predict(support, others, unlabelled=[*truth], backbone="swatches").rows
    review = replace(with_photos(Review(), (), truth), answers=answers)
    desk = Desk(with_classes(Episode(), COLOURS), is_edited=True)
    project = Project(desk=desk, review=review, model=ModelSpec("auto", backbone="swatches"))
    saved = [row for row in fewshift.label_project(project) if row.status == "predicted"]
    for same in (direct, saved):
        assert [row.label for row in same] == [row.label for row in rows]
        assert [r.confidence for r in same] == pytest.approx([r.confidence for r in rows], abs=1e-3)


@pytest.mark.parametrize("shown", [0, 1, 3])
def test_none_of_these_teaches_at_any_stage(truth, shown):
    labeller = start([*truth], COLOURS[:3])
    for name in COLOURS[:shown]:
        labeller.confirm(of(truth, name)[:4], name)
    labeller.confirm(of(truth, "yellow")[:2], None)
    unknown = {row.photo.path for row in labeller.predictions().rows if row.label is None}
    assert unknown >= set(of(truth, "yellow")[2:])
    assert len(unknown) < 20
    if shown == 3:
        assert {truth[path] for path in labeller.new_class()} == {"yellow"}


def test_a_wrong_answer_is_offered_for_a_second_look_once(truth):
    labeller = start([*truth])
    for name in COLOURS:
        labeller.confirm(of(truth, name), name)
    assert labeller.suspects() == ()
    labeller.confirm(wrong := of(truth, "red")[:1], "blue")
    assert labeller.suspects() == ((wrong[0], "blue", "red"),)
    labeller.answer(wrong[0], "blue")
    assert labeller.suspects() == ()


def test_class_folders_are_answers_and_paths_stay_as_given(truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in COLOURS[:2]:
        Path("inbox", name).mkdir()
        shutil.move(of(truth, name)[0], Path("inbox", name, "a.png"))
    labeller = start("inbox")
    assert labeller.answers == {str(Path("inbox", name, "a.png")): name for name in COLOURS[:2]}
    path = labeller.next()
    assert Path(path).parent == Path("inbox")
    labeller.answer(Path(path).absolute(), " red ")
    assert (labeller.answers[path], sorted(labeller.classes)) == ("red", ["lime", "red"])


def test_bad_input_is_explained_and_changes_nothing(truth):
    labeller, path = start([*truth], COLOURS), next(iter(truth))
    for cause, call in {
        "not among the photos": lambda: labeller.confirm([path, "other.png"], "red"),
        "not a class name": lambda: labeller.answer(path, " "),
        "list of names": lambda: start([path], "red"),
        "no images": lambda: start([]),
    }.items():
        with pytest.raises(fewshift.FewshiftError, match=cause):
            call()
    assert labeller.answers == {}


def test_an_old_fit_keeps_giving_varied_questions_and_follows_filter_skip_and_undo(truth):
    review, episode = with_photos(Review(), (), truth), with_classes(Episode(), COLOURS)
    fit = refit(load_model(ModelSpec("auto", backbone="swatches")), review, episode, 0.5)
    state, asked = (review, episode), []
    for _ in COLOURS:
        asked.append(next_question(fit, *state))
        state = answer_question(fit, *state, asked[-1], truth[asked[-1]])
    assert {truth[path] for path in asked} == set(COLOURS)
    assert [forecast.label for forecast in state[0].forecasts.values()] == [*map(truth.get, asked)]
    assert fit.guesses.second(asked[0]) in set(COLOURS) - {truth[asked[0]]}
    assert [truth[next_question(fit, *state, only={name})] for name in COLOURS] == COLOURS
    skipped = postpone(review, asked[0])
    assert next_question(fit, skipped, episode) == asked[1]
    assert question_queue(fit, skipped, episode)[-1] == asked[0]


def test_new_files_are_a_saved_batch_that_makes_the_audit_stale(truth, tmp_path):
    first, *others, late = truth
    shutil.move(late, tmp_path / "late.png")
    review = with_photos(Review(audit={others[0]: "red"}), [str(tmp_path / "inbox")], ())
    assert not review.is_audit_stale
    review = replace(with_photos(review, (), [first, *others]), is_audit_stale=False)
    project = reconcile(Project(review=review)).project
    shutil.move(first, tmp_path / "inbox" / "renamed.png")
    (tmp_path / "inbox" / "half.png").write_text("still being written")
    assert new_photos(project) == []
    shutil.move(tmp_path / "late.png", late)
    review = with_batch(review, new_photos(project))
    assert (review.batch, review.is_audit_stale) == ((late,), True)
    review = replace(review, forecasts={late: Forecast("red", 0.5, 0.75)}, rechecked=(late,))
    save_project(replace(project, review=review), tmp_path / "project.fewshift")
    assert fewshift.open_project(tmp_path).review == review


def test_the_loop_is_imported_without_torch():
    script = "import sys, fewshift.api.labeller, fewshift.projects.labels; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
