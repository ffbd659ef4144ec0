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
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [main(shlex.split(line)[1:]) for line in lines]


@pytest.mark.parametrize("page", ["api.md", "adding-a-method.md"])
def test_python_examples_run(page, capsys, monkeypatch):
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    exec("\n".join(blocks(page, "python")), vars(script))
    assert " ± " in capsys.readouterr().out


def test_command_examples_run():
    assert set(run_commands("commands.md")) == {0}


def test_the_exported_model_works_without_fewshift_or_torch():
    assert run_commands("auto.md") == [0, 0]
    script = (
        "import sys; sys.modules.update(fewshift=None, torch=None)\n"
        + blocks("auto.md", "python")[0]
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
