"""Runs from earlier releases, from strangers, and saved and loaded at random."""

import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import fewshift
from fewshift import FewshiftError
from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag
from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET, CurvePoint
from fewshift.labelling.review import Review
from fewshift.models import runs
from fewshift.models.encoded import encode_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import Desk, Project, open_project, save_project
from fewshift.words.lookup import Words

FIXTURES = Path(__file__).parents[2] / "fixtures"
RUN = FIXTURES / "run-format-1"
seeded = settings(
    derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def classify(tmp_path):
    """Logits for striped images, whose pixels no library's version can change."""
    paths = []
    for number in range(6):
        stripes = np.indices((32, 32))[number % 2] // (2 + number) % 2
        paths.append(tmp_path / f"{number}.png")
        Image.fromarray((stripes[..., None] * [250, 40 * number, 90]).astype("u1")).save(paths[-1])
    apple, cat, *queries = (Photo(str(path)) for path in paths)
    episode = Episode({"apple": (apple,), "cat": (cat,)}, tuple(queries))
    return lambda run: encode_episode(load_model(ModelSpec(run=str(run))), episode, QUIET).logits(
        QUIET
    )


def test_a_format_1_run_scores_as_it_did(classify):
    expected = json.loads((FIXTURES / "run-format-1-logits.json").read_text())
    np.testing.assert_allclose(classify(RUN), expected, rtol=0.03)
    assert fewshift.open_run(RUN).curves()[-1].values.keys() == {"validation"}


@pytest.mark.parametrize(
    "changes",
    [
        {"backbone.name": "../../outside"},
        {"backbone.architecture": "hf-hub:stranger/model"},
        {"backbone.weights": "", "backbone.repository": "stranger/model"},
        {"backbone.size": 10**6},
        {"backbone.crop_from": 10**6},
        {"backbone.mean": "abc"},
        {"shape.channels": 10**9},
        {"shape.side": -1},
        {"shape.extra": 1},
        {"method": "..os"},
        {"method": ["mcd"]},
        {"settings": "none"},
        {"settings.steps": 10**30},
        {"classes": {}},
        {"created": None},
        {"words.files": [7]},
        {"path": "elsewhere"},
    ],
    ids=str,
)
def test_a_hostile_run_is_refused_before_it_can_act(classify, tmp_path, monkeypatch, changes):
    folder = shutil.copytree(RUN, tmp_path / "run")
    record = json.loads((folder / "run.json").read_text())
    for name, value in changes.items():
        outer, _, inner = name.rpartition(".")
        (record[outer] if outer else record)[inner] = value
    (folder / "run.json").write_text(json.dumps(record))
    monkeypatch.setattr("fewshift.storage.hub._download", lambda *_: pytest.fail("A download"))
    with pytest.raises(FewshiftError):
        classify(folder)


def test_a_run_cannot_point_at_weights_outside_its_folder(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    text = (folder / "run.json").read_text().replace(runs.BACKBONE_FILE, "../../other.pt")
    (folder / "run.json").write_text(text)
    assert Path(fewshift.open_run(folder).backbone.weights).parent == folder


@pytest.mark.parametrize(
    "model", [{"backbone": "hf-hub:stranger/model"}, {"method": "..os"}, {"backbone": 7}], ids=str
)
def test_a_project_cannot_choose_what_is_imported_or_downloaded(tmp_path, monkeypatch, model):
    save_project(Project(model=ModelSpec(**model)), tmp_path / "project.fewshift")
    monkeypatch.setattr("fewshift.storage.hub._download", lambda *_: pytest.fail("A download"))
    with pytest.raises(FewshiftError, match=r"There is no|damaged"):
        load_model(open_project(tmp_path).model)


def test_a_projects_names_and_paths_cannot_write_outside_its_copy(tmp_path, small_folder):
    photo = next(small_folder.rglob("*.jpg"))
    roundabout = Photo(str(photo.parent / ".." / photo.parent.name / photo.name))
    project = Project("../../name", Desk(Episode({"../../class": (roundabout,)})))
    fewshift.pack_project(project, tmp_path / "a" / "b" / "copy")
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) == 2
    assert all(path.is_relative_to(tmp_path / "a" / "b" / "copy") for path in written)


def test_a_copy_of_a_project_takes_no_file_that_is_not_a_photo(tmp_path):
    (private := tmp_path / "home" / "key").parent.mkdir()
    private.write_text("not for sharing")
    project = Project(desk=Desk(Episode({"a": (Photo(str(private)),)})))
    assert fewshift.pack_project(project, tmp_path / "copy") == [str(private)]
    assert [path.name for path in (tmp_path / "copy").rglob("*.*")] == ["project.fewshift"]


@pytest.mark.parametrize("text", ["[" * 10**5, '{"format": "1"}', "null", '{"format": 1}'], ids=len)
@pytest.mark.parametrize(
    ("name", "read"), [("run.json", runs.open_run), ("p.fewshift", open_project)]
)
def test_json_of_another_kind_is_refused_by_name(tmp_path, name, read, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(FewshiftError, match=f"{name} is .*damaged"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 0},
        {"recipe": "paper", "settings": {"image_size": 2}},
        {"ways": 2.5},
        {"episodes": "many"},
        {"settings": {"steps": 10**7}},
        {"recipe": "paper", "settings": {"episode_epochs": 10**4, "episodes_per_epoch": 10**6}},
    ],
    ids=str,
)
def test_absurd_settings_are_refused_before_any_work(shapes, home, options):
    with pytest.raises(FewshiftError, match="must be"):
        fewshift.train(shapes, **options)
    assert not list(home.glob("cache/features/*"))


def test_training_and_scoring_open_no_socket(shapes, monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("The network was used"))
    assert fewshift.evaluate(shapes, method="mcd", settings={"steps": 1}, episodes=3).score > 0


names = st.text(max_size=8)
numbers = st.floats(allow_nan=False)


@seeded
@given(
    name=names,
    classes=st.lists(names, max_size=4),
    substitutes=st.dictionaries(names, names, max_size=3),
    score=numbers,
    curves=st.lists(st.builds(CurvePoint, names, st.integers(0), st.dictionaries(names, numbers))),
)
def test_a_run_reads_back_as_written(tmp_path_factory, name, classes, substitutes, score, curves):
    copy = runs.copy_run(fewshift.open_run(RUN), tmp_path_factory.mktemp("run"))
    splits = dict.fromkeys(("train", "val", "test"), classes)
    words = Words((), substitutes)
    run = replace(copy, name=name, classes=splits, words=words, validation_score=score)
    runs.write_record(run, run.path)
    runs.write_curves(curves, run.path)
    assert (fewshift.open_run(run.path), run.curves()) == (run, curves)


@seeded
@given(data=st.data())
def test_a_project_reads_back_as_written(tmp_path, data):
    folders = st.sampled_from([tmp_path, tmp_path / "inside", tmp_path.parent / "outside"])
    file_names = st.text("aé\u0301 #猫\udc80", min_size=1, max_size=4)
    paths = st.builds(lambda folder, name: str(folder / f"{name}.jpg"), folders, file_names)
    photos = st.lists(st.builds(Photo, paths, names, names), max_size=3).map(tuple)
    episodes = st.builds(Episode, st.dictionaries(names, photos, max_size=3), photos)
    project = data.draw(
        st.builds(
            Project,
            name=names,
            desk=st.builds(Desk, episodes, set_aside=st.tuples(episodes)),
            review=st.builds(Review, answers=st.dictionaries(paths, st.none() | names)),
            tags=st.dictionaries(paths, st.builds(Tag, names, st.booleans())),
            strictness=st.floats(0, 1),
        )
    )
    save_project(project, tmp_path / "project.fewshift")
    opened = open_project(tmp_path)
    assert opened == project
    assert list(opened.desk.episode.supports) == list(project.desk.episode.supports)
