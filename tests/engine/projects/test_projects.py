import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import fewshift
from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag
from fewshift.episodes.episode import Episode
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review, confirmed
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import PROJECT_FILE, Desk, Project, paths_of, save_project
from fewshift.projects.reconciling import reconcile

FIXTURE = Path(__file__).parents[2] / "fixtures" / "project-format-1"


def test_a_format_1_project_opens_and_saves_as_it_was(tmp_path):
    folder = Path(shutil.copytree(FIXTURE, tmp_path / "moved"))
    project = fewshift.open_project(folder)
    cat = str(folder / "photos" / "cat.png")
    assert (project.name, project.strictness, project.model.method) == ("Pets", 0.25, "auto")
    assert project.desk.episode.supports["cat"] == (Photo(cat, "cat", "black"),)
    assert list(project.review.answers.values()) == ["dog", None]
    assert project.tags == {cat: Tag("black")}
    save_project(project, folder / PROJECT_FILE)
    assert fewshift.open_project(folder) == project
    assert tmp_path.name not in (folder / PROJECT_FILE).read_text()


def test_a_format_2_project_opens_with_its_digests_and_its_replaced_picture(tmp_path):
    folder = Path(shutil.copytree(FIXTURE.with_name("project-format-2"), tmp_path / "moved"))
    project = fewshift.open_project(folder)
    one, two = project.review.photos
    assert reconcile(project).project == project
    assert confirmed(project.review, project.desk.episode) == {one: "dog"}
    shutil.copyfile(FIXTURE / "photos" / "two.png", two)
    assert reconcile(project).project.review.answers == {one: "dog", two: None}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "newer"),
        ({"format": 2}, "damaged"),
        ({"review": {"photos": []}}, "damaged"),
        ({"desk": None}, "damaged"),
        ({"name": 3}, "damaged"),
        ({"strictness": 7}, "damaged"),
        ({"settings": {"shots": -1}}, "damaged"),
    ],
)
def test_a_newer_or_damaged_project_is_refused_by_name(tmp_path, change, cause):
    file = tmp_path / PROJECT_FILE
    file.write_text(json.dumps(json.loads((FIXTURE / PROJECT_FILE).read_text()) | change))
    with pytest.raises(fewshift.FewshiftError, match=f"{PROJECT_FILE} .*{cause}"):
        fewshift.open_project(tmp_path)


def test_a_packed_project_needs_nothing_that_was_left_behind(tmp_path, shapes_folder, stand_in_hub):
    data = fewshift.load_dataset(shutil.copytree(shapes_folder, tmp_path / "data"))
    run = fewshift.train(data, method="tffcn", settings={"steps": 2})
    first, last = data.photo(0), data.photo(len(data) - 1)
    gone = str(tmp_path / "gone" / "1.jpg")
    project = Project(
        desk=Desk(Episode({first.label: (first,), last.label: (last,)}), is_edited=True),
        review=Review(photos=PathList((*data.paths[1:9], gone)), answers={gone: first.label}),
        data=str(data.source),
        model=ModelSpec(run=str(run.path)),
    )
    before = fewshift.label_project(project)
    assert fewshift.pack_project(project, tmp_path / "copy") == [gone]
    for folder in (data.source, run.path):
        shutil.rmtree(folder)
    moved = (tmp_path / "copy").rename(tmp_path / "moved")
    project = fewshift.open_project(moved)
    assert {path for path in paths_of(project) if not Path(path).exists()} <= {gone}
    assert fewshift.load_dataset(project.data).class_counts() == data.class_counts()
    after = fewshift.label_project(project)
    assert [replace(row, path="") for row in after] == [replace(row, path="") for row in before]


def test_the_documented_example_labels_a_project(tmp_path, monkeypatch, stand_in_hub):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURE, "shop")
    page = (FIXTURE.parents[2] / "docs" / "projects.md").read_text(encoding="utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert Path("labels.csv").read_text().count("confirmed") == 2
    assert {path.parent.name for path in Path("sorted").glob("*/*")} == {"dog", "unknown"}
