"""The examples in the docs, run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

from fewshift import methods
from fewshift.api.inputs import read_supports
from fewshift.data.images import find_images
from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review
from fewshift.projects.project import Desk, Project, save_project
from fewshift_app.launch import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def photos(small_folder, stand_in_hub, tmp_path, monkeypatch):
    """The folders that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in methods.method_names():
        methods.method_class(name)
    monkeypatch.setattr(methods, "_registered", dict(methods._registered))
    for path in small_folder.glob("*/*/*.jpg"):
        target = Path("examples", path.parent.parent.name, f"{path.parent.name}{path.name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    shutil.copytree(next(small_folder.glob("cat/*")), "inbox")


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_commands(page):
    lines = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    commands = [words[2:] if words[0] == "python3" else words[1:] for words in lines]
    return [main(words) for words in commands if words not in ([], ["test"])]


def run_python(page, monkeypatch):
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    exec("\n".join(blocks(page, "python")), vars(script))


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("api.md", " ± "),
        ("adding-a-method.md", " ± "),
        ("data.md", "class/"),
        ("labelling.md", "% right"),
    ],
)
def test_python_examples_run(page, printed, capsys, monkeypatch):
    shutil.copytree("examples", "photos")
    run_python(page, monkeypatch)
    assert printed in capsys.readouterr().out


def test_the_project_example_sorts_the_photos(monkeypatch):
    inbox = PathList(find_images([Path("inbox").absolute()]))
    episode = Episode(read_supports("examples", QUIET)[0])
    project = Project(desk=Desk(episode), review=Review(photos=inbox))
    save_project(project, Path("shop", "project.fewshift"))
    run_python("projects.md", monkeypatch)
    assert len(Path("labels.csv").read_bytes().splitlines()) == 1 + len(inbox)
    assert len(find_images(["sorted"])) == len(inbox)


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "attributes.md",
        "checking.md",
        "commands.md",
        "methods.md",
        "reliability.md",
        "tutorial-researcher.md",
    ],
)
def test_command_examples_run(page):
    assert set(run_commands(page)) == {0}


def test_the_exported_model_works_without_fewshift_or_torch():
    assert run_commands("auto.md") == [0, 0]
    assert run_commands("shipping.md") == [0]
    script = (
        "import sys; sys.modules.update(fewshift=None, torch=None)\n"
        + blocks("shipping.md", "python")[0]
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("cat ")


def test_links_between_pages_lead_somewhere():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
                }
