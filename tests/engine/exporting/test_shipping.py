import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import fewshift
from fewshift import Cancelled, FewshiftError
from fewshift.data.dataset import Photo
from fewshift.data.names import spreadsheet_text
from fewshift.data.reader import Classifier
from fewshift.episodes.episode import Episode
from fewshift.exporting import sorter
from fewshift.exporting.companions import with_companions
from fewshift.exporting.facts import Exported
from fewshift.exporting.student import LinearHead
from fewshift.heads.inputs import View
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review
from fewshift.projects.library import lock_project
from fewshift.projects.project import Desk, Project, save_project
from fewshift.projects.reconciling import reconcile
from fewshift_app.launch import main
from helpers import Watcher

NAMES = {"apple": "=apple", "car": "../car", "cat": "<b>cat</b>"}


@pytest.fixture
def shop(small_folder, stand_in_hub, tmp_path):
    """A project with one support and two answers a class, a rejected photo, and 15 to sort."""
    inbox = shutil.copytree(small_folder, tmp_path / "inbox")
    paths = {NAMES[f.name]: sorted(map(str, f.rglob("*.jpg"))) for f in sorted(inbox.iterdir())}
    Image.new("RGB", (64, 64), "white").save(inbox / "blank.png")
    photos = PathList([*(p for held in paths.values() for p in held), str(inbox / "blank.png")])
    answers = {path: name for name, held in paths.items() for path in held[3:5]}
    review = Review((str(inbox),), photos, answers | {photos[-1]: None})
    episode = Episode({name: (Photo(held[0], name),) for name, held in paths.items()})
    project = Project(desk=Desk(episode, is_edited=True), review=review, strictness=0.4)
    save_project(reconcile(project).project, tmp_path / "shop" / "project.fewshift")
    return tmp_path / "shop"


def test_a_project_predicts_as_its_label_page_does_though_locked_and_moved(shop, capsys):
    before = fewshift.predict(project=shop)
    labeller = fewshift.Labeller(
        [*fewshift.open_project(shop).review.photos],
        support={
            k: v[0].path for k, v in fewshift.open_project(shop).desk.episode.supports.items()
        },
        strictness=0.4,
    )
    for path, label in fewshift.open_project(shop).review.answers.items():
        labeller.answer(path, label)
    for row in labeller.predictions().rows:
        assert before.by_path[row.photo.path].confidence == pytest.approx(row.confidence, abs=1e-4)
    assert before.rows[-1].label is None

    inbox, saved = shop.parent / "inbox", (shop / "project.fewshift").read_bytes()
    (inbox / "cat").rename(inbox / "kittens")
    with lock_project(shop / "project.fewshift"):
        assert main(["predict", "--project", str(shop), str(inbox / "apple"), "--json"]) == 0
    for row in json.loads(capsys.readouterr().out)["predictions"]:
        assert row["confidence"] == pytest.approx(before.by_path[row["path"]].confidence, abs=1e-4)
    assert (shop / "project.fewshift").read_bytes() == saved
    strict = fewshift.predict(inbox / "apple", project=shop, strictness=1)
    assert {row.label for row in strict.rows if not row.is_support} == {None}


def test_a_class_with_only_a_name_is_kept_in_predictions(shop):
    project = fewshift.open_project(shop)
    episode = Episode({**project.desk.episode.supports, "van": ()})
    found = fewshift.predict(project=replace(project, desk=Desk(episode)))
    assert found.classes == (*NAMES.values(), "van")
    assert found.probabilities.shape == (25, 4)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"project": "."}, "not a project"),
        ({"project": ".", "support": "."}, "either"),
        ({}, "either"),
    ],
)
def test_a_wrong_source_is_explained(keywords, message, small_folder):
    with pytest.raises(FewshiftError, match=message):
        fewshift.predict(paths=small_folder, **keywords)


def test_a_small_model_sorts_a_folder_without_fewshift(shop, tmp_path):
    out, inbox = tmp_path / "out" / "it's.onnx", tmp_path / "inbox"
    exported = fewshift.export(out, project=shop, small=True)
    assert exported.examples == dict.fromkeys(NAMES.values(), 3)
    assert exported.held_out == 9
    assert exported.estimated.low <= exported.estimated.value <= exported.estimated.high
    session = onnxruntime.InferenceSession(out)
    assert [put.name for put in (*session.get_inputs(), *session.get_outputs())] == [
        "image", "probabilities", "confidence", "unknown", "label"
    ]  # fmt: skip
    assert Classifier(out).classify(inbox / "blank.png").label is None
    report = Path(exported.report).read_text(encoding="utf-8")
    assert "&lt;b&gt;cat" in report
    assert "<b>cat" not in report
    assert str(tmp_path) not in report
    assert bytes(tmp_path) not in out.read_bytes()

    (inbox / "broken.jpg").write_text("no picture")
    originals = {path: path.read_bytes() for path in inbox.rglob("*.*")}
    bare = "import runpy, sys; sys.modules.update(fewshift=None, torch=None); del sys.argv[0]; "
    bare += "runpy.run_path(sys.argv[0], run_name='__main__')"
    command = [sys.executable, "-c", bare, exported.sorter, inbox, tmp_path / "sorted"]
    subprocess.run(command, cwd=out.parent, check=True)
    rows = [*csv.DictReader((tmp_path / "sorted/labels.csv").read_text("utf-8-sig").splitlines())]
    assert [Path(row["path"]).name for row in rows if row["problem"]] == ["broken.jpg"]
    copies = {Path(row["copy"]): Path(row["path"]) for row in rows if row["copy"]}
    assert len(copies) == 25
    assert all(copy.read_bytes() == originals[path] for copy, path in copies.items())
    assert {copy.parent.parent for copy in copies} == {tmp_path / "sorted"}
    truth = [spreadsheet_text(NAMES.get(Path(row["path"]).parent.parent.name, "")) for row in rows]
    assert np.mean([row["class"] == name for row, name in zip(rows, truth, strict=True)]) > 0.8
    assert subprocess.run(command, cwd=out.parent).returncode == 2
    assert {path: path.read_bytes() for path in inbox.rglob("*.*")} == originals


def test_cancelling_a_small_model_writes_nothing(shop, tmp_path):
    context = Watcher(lambda event: getattr(event, "stage", "").startswith("Teaching"))
    with pytest.raises(Cancelled):
        fewshift.export(tmp_path / "out" / "a.onnx", project=shop, small=True, context=context)
    assert not [*tmp_path.glob("out/*")]


@pytest.mark.parametrize("width", [6, 60])
def test_left_out_scores_do_not_know_their_photo(width):
    vectors = torch.randn(40, width, generator=torch.Generator().manual_seed(0))
    chances = torch.eye(2).repeat(20, 1)
    head = LinearHead(vectors, chances, [View()], vectors[None, :0][:0])
    right = [(s.argmax(1) == chances.argmax(1)).sum() for s in (head.left_out, head(vectors))]
    assert right[0] < min(26, right[1])


def test_only_untouched_companions_are_replaced(tmp_path):
    model = tmp_path / "m.onnx"
    facts = Exported(("a", "b"), 0, 0, 0, examples={"a": 9, "b": 2}, confusion=((7, 2), (0, 2)))
    (tmp_path / "m_sort.py").write_text("mine")
    first = with_companions(facts, model)
    assert (Path(first.sorter).name, (tmp_path / "m_sort.py").read_text()) == (
        "m_sort_2.py",
        "mine",
    )
    report = Path(first.report)
    assert "“a” was taken for “b” in 2 of 9" in report.read_text(encoding="utf-8")
    assert with_companions(replace(facts, megabytes=77), model).report == first.report
    edited = report.read_bytes().replace(b"77 MB", b"78 MB")
    report.write_bytes(edited)
    assert with_companions(facts, model).report != first.report
    assert report.read_bytes() == edited


def test_class_folders_are_distinct_and_valid_everywhere():
    names = sorter.folder_names(["Unknown", "a/b", "A:b", "..", "CON", "labels.csv"])
    assert [*names.values()] == [
        "unknown", "Unknown (2)", "a_b", "A_b (2)", "_", "CON_", "labels.csv (2)"
    ]  # fmt: skip
    for text in ("=1", " -2", "'@a", "a=b", ""):
        assert sorter.as_text(text) == spreadsheet_text(text)
