"""What the examples lack, their shortcuts, what would break them, and teaching a change."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter, ImageOps

import fewshift
from fewshift.api.inputs import read_supports
from fewshift.data.reader import Classifier
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.explain.check import find_coverage
from fewshift.explain.check.breaks import Trials
from fewshift.features.changes import CHANGES
from fewshift.jobs import QUIET
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import Desk, Project, save_project
from fewshift_app.launch import main
from helpers import draw_textures

PLANTED = {
    "dark": lambda image: image.point(lambda level: level // 2),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(1.5)),
    "reddish": lambda image: image.convert("RGB", (1.3, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0)),
    "framed": lambda image: ImageOps.expand(ImageOps.crop(image, 6), 6, "white"),
    "size": lambda image: image.resize((400, 400), Image.Resampling.NEAREST),
}


@pytest.fixture(autouse=True)
def folders(tmp_path, stand_in_hub, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw_textures(Path("examples"), 5)
    draw_textures(Path("inbox"), 15, seed=1)


def inbox():
    return sorted(map(str, Path("inbox").rglob("*.png")))


def redraw(paths, change):
    for path in paths:
        change(Image.open(path)).save(path)


def teaching(unlabelled=()):
    return Teaching(Episode(read_supports("examples", QUIET)[0]), OtherPhotos(unlabelled), 0.5)


def coverage(unlabelled=()):
    return find_coverage(load_model(ModelSpec("auto")), teaching(unlabelled), QUIET)


def test_nothing_is_claimed_of_examples_that_are_like_the_folder():
    found = coverage(inbox())
    assert (found.gaps, found.shortcuts) == ([], [])
    assert "45 unlabelled" in found.no_gaps


@pytest.mark.parametrize("name", ["dark", "blurred", "reddish"])
def test_a_shift_that_the_examples_lack_is_the_first_gap(name):
    redraw(planted := inbox()[::3], PLANTED[name])
    gap = coverage(inbox()).gaps[0]
    assert gap.name == name
    assert name in gap.sentence
    assert set(gap.paths[:10]) <= set(planted)
    assert len(gap.closers) >= 3
    assert {photo.path for photo in gap.closers} <= set(planted)


@pytest.mark.parametrize("has_folder", [False, True])
@pytest.mark.parametrize("name", ["dark", "blurred", "framed", "size"])
def test_a_shortcut_is_reported_with_the_photos_that_break_it(name, has_folder):
    redraw(Path("examples/rails").iterdir(), PLANTED[name])
    (found,) = coverage(inbox() if has_folder else ()).shortcuts
    assert found.label == "rails"
    assert found.name == name or name == "size"
    assert {photo.label for photo in found.others} == {"bars", "slopes"}
    assert all(photo.path in inbox() for photo in found.breakers)


def test_one_camera_for_one_class_is_a_shortcut():
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Pinhole 2"
    for path in Path("examples/bars").iterdir():
        Image.open(path).save(path, exif=exif)
    (found,) = coverage().shortcuts
    assert (found.label, found.name) == ("bars", "camera")
    assert "Pinhole 2" in found.sentence


def test_the_command_ranks_the_changes_and_writes_the_report(capsys):
    Path("examples/bars").rename("examples/<b>")
    redraw(inbox()[::3], PLANTED["dark"])
    line = ["check", "--support", "examples", "--unlabelled", "inbox"]
    assert main([*line, "--json", "--save", "check.html"]) == 0
    record = json.loads(capsys.readouterr().out)
    drops = [change["drop"] for change in record["changes"]]
    assert {change["name"] for change in record["changes"]} == CHANGES.keys()
    assert drops == sorted(drops, reverse=True)
    assert drops[0] > 20
    assert record["accuracy"] > 80
    assert record["gaps"][0]["paths"][0] in inbox()[::3]
    page = Path("check.html").read_text(encoding="utf-8")
    assert record["gaps"][0]["sentence"] in page
    assert "&lt;b&gt;" in page
    assert "<b><b>" not in page
    assert main(line) == 0
    assert f"--robust-to {record['changes'][0]['name']}" in capsys.readouterr().out


def test_one_photo_a_class_is_never_scored_against_itself():
    for path in Path("examples").glob("*/0-[1-4].png"):
        path.write_bytes(path.with_name("0-0.png").read_bytes())
    check = fewshift.check("examples", unlabelled="examples")
    assert (check.accuracy, check.changes) == (None, [])


def test_the_slider_starts_from_the_photo_and_ends_changed():
    trials = Trials(load_model(ModelSpec("auto")), teaching(), QUIET)
    steps = trials.steps("darker", trials.photos[0], QUIET)
    assert steps[0].prediction.correct
    assert steps[0].prediction.photo == trials.photos[0]
    assert steps[-1].pixels.mean() == pytest.approx(steps[0].pixels.mean() / 4, abs=1)


@pytest.mark.parametrize("small", [False, True])
def test_a_taught_change_reaches_predictions_projects_and_exports(small):
    def right(labels):
        return np.mean([Path(p).parent.name == x for p, x in zip(inbox(), labels, strict=True)])

    def predicted(*arguments, **options):
        return right(row.label for row in fewshift.predict(*arguments, inbox(), **options).rows)

    model = ModelSpec("auto", robust_to=("darker",))
    save_project(Project(desk=Desk(teaching().episode), model=model), Path("shop/project.fewshift"))
    assert predicted(project="shop") >= predicted("examples") - 0.03
    redraw(inbox(), lambda image: CHANGES["darker"].draw(image, 1))
    taught = predicted(project="shop")
    assert taught == predicted("examples", robust_to="darker") > predicted("examples") + 0.2
    fewshift.export("model.onnx", project="shop", small=small)
    shipped = Classifier("model.onnx")
    assert right(shipped.classify(path).label for path in inbox()) > taught - 0.1


def test_the_gain_and_cost_of_a_taught_change_are_measured():
    check = fewshift.check("examples", robust_to=["darker"])
    (cure,) = check.cures
    assert cure.gain > 20
    assert cure.cost <= 0
    assert "unchanged ones stay" in cure.sentence


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robust_to": "wet"}, "No change is called"),
        ({"robust_to": "grey", "method": "protonet"}, "Use the method auto"),
    ],
)
def test_a_change_that_cannot_be_taught_is_refused(options, message):
    with pytest.raises(fewshift.FewshiftError, match=message):
        fewshift.predict("examples", "inbox", **options)
