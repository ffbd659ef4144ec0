"""Methods and backbones from the user's own files."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import fewshift
from fewshift import FewshiftError, JobContext, methods, plugins
from fewshift.heads.conformance import check_method
from fewshift.models.spec import ModelSpec
from fewshift.projects.project import Project, save_project
from fewshift.runtime.second_process import SecondProcess
from fewshift_app.launch import main
from helpers import Watcher, soft_kmeans_by_loop

pytestmark = pytest.mark.usefixtures("documented_plugin", "stand_in_hub")

BACKBONE = """
import pathlib, torch, fewshift
from fewshift.features.backbones import BackboneRecord
from parts import GAIN

class Net(torch.nn.Conv2d):
    def forward(self, images):
        return GAIN * super().forward(images).view(len(images), -1)

fewshift.register_backbone(BackboneRecord(
    name="mine", title="Mine", size=16, build=lambda backbone: Net(3, 2, 8, 8),
    weights=pathlib.Path(__file__).with_suffix(".pt"),
))
"""
TRAINED = """
import torch
from fewshift.heads.method import Method
from fewshift.heads.settings import TrainedParams
from fewshift.methods import register
from parts import GAIN

@register
class Learned(Method):
    name, Params = "learned", TrainedParams

    def __init__(self, params, shape):
        super().__init__(params, shape)
        self.scale = torch.nn.Parameter(torch.ones(()))

    def score(self, supports, members, queries):
        return -GAIN * self.scale * torch.cdist(queries, members @ supports)
"""


def write_plugin(folder, source, gain=1):
    folder.mkdir(exist_ok=True)
    (folder / "parts.py").write_text(f"GAIN = {gain}\n")
    (folder / "mine.py").write_text(source)
    if not (folder / "mine.pt").exists():
        torch.manual_seed(0)
        torch.save(torch.nn.Conv2d(3, 2, 8, 8).state_dict(), folder / "mine.pt")
    return folder.resolve() / "mine.py"


def test_the_documented_method_scores_as_a_plain_loop(documented_plugin, shapes, capsys):
    assert len([*filter(None, documented_plugin.read_text().splitlines())]) <= 20
    flags = ["--method=softkmeans", "--protocol=standard", "--shots=2", "--episodes=30", "--json"]
    assert main(["evaluate", str(shapes.source), "--plugin", str(documented_plugin), *flags]) == 0
    printed = json.loads(capsys.readouterr().out)["accuracy"]
    episodes = fewshift.evaluate(shapes, protocol="standard", shots=2, episodes=30).episodes
    assert printed == pytest.approx(
        soft_kmeans_by_loop(fewshift.embed(shapes.paths).features, episodes)
    )
    check_method(methods.method_class("softkmeans"))


def test_the_flag_repeats_on_both_sides_of_a_command(documented_plugin, tmp_path, capsys):
    chatty = write_plugin(tmp_path / "a", BACKBONE + "print('hello')")
    assert (
        main(["--plugin", str(chatty), "list", "--plugin", str(documented_plugin), "--json"]) == 0
    )
    listed = json.loads(capsys.readouterr().out)
    assert "softkmeans" in listed["methods"]
    assert "mine" in listed["backbones"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("import torch", "import torch(", "line 1: SyntaxError"),
        ("import torch", "import no_such_library", "line 1: ModuleNotFoundError"),
        ("import torch", "raise SystemExit(3)", "line 1: SystemExit"),
        ('"softkmeans"', '"protonet"', "line 7: 'protonet' is taken"),
        ("name, title", "nme, title", "line 7: Give SoftKMeans a name"),
        ("(Method)", "", "line 7: Derive SoftKMeans"),
        ("training=False", "train=False", "line 15: TypeError"),
        ("members @ supports", "supports @ members", "softkmeans.py, line 18: RuntimeError"),
        ("@register", "", "registers nothing"),
    ],
)
def test_a_fault_is_named_with_its_line(
    documented_plugin, small_folder, capsys, old, new, expected
):
    documented_plugin.write_text(documented_plugin.read_text().replace(old, new))
    flags = ["--plugin", str(documented_plugin), "--method=softkmeans", "--episodes=2"]
    assert main(["evaluate", str(small_folder), *flags]) == 2
    message = capsys.readouterr().err
    assert expected in message
    assert "softkmeans.py" in message


def test_a_missing_plugin_is_a_mistake(capsys):
    assert main(["list", "--plugin", "absent.py"]) == 2
    assert "absent.py does not exist" in capsys.readouterr().err


def test_features_follow_an_edit_to_a_file_beside_the_plugin(tmp_path, small_folder):
    def features(folder, gain):
        fewshift.load_plugin(write_plugin(tmp_path / folder, BACKBONE, gain))
        watcher = Watcher()
        rows = fewshift.embed(small_folder, backbone="mine", context=watcher).features
        return rows, any("Extracting" in getattr(e, "stage", "") for e in watcher.events)

    first, was_computed = features("a", 1)
    assert was_computed
    assert not features("a", 1)[1]
    assert np.allclose(features("a", 16)[0], 16 * first, atol=1e-3)
    assert np.allclose(features("b", 0.5)[0], first / 2, atol=1e-3)


def test_training_follows_an_edit_and_a_saved_run_notes_it(tmp_path, shapes):
    options = {"method": "learned", "settings": {"steps": 2}}
    fewshift.load_plugin(write_plugin(tmp_path, TRAINED))
    run = fewshift.train(shapes, **options)
    runs = []
    for gain in (1, 1, 100):
        fewshift.load_plugin(write_plugin(tmp_path, TRAINED, gain))
        runs.append(fewshift.evaluate(shapes, episodes=2, **options).provenance["run"])
    assert runs[0] == runs[1] != runs[2]
    watcher = Watcher()
    fewshift.evaluate(shapes, model=run, episodes=2, context=watcher)
    assert "mine.py has been edited since" in watcher.notes


def test_a_run_or_a_project_names_its_plugin_and_never_loads_it(
    documented_plugin, shapes, tmp_path
):
    fewshift.load_plugin(documented_plugin)
    run = fewshift.train(shapes, method="softkmeans")
    project = Project(model=ModelSpec("softkmeans"), plugins=(str(documented_plugin),))
    save_project(project, tmp_path / "project.fewshift")
    del methods._registered["softkmeans"], plugins.LOADED[str(documented_plugin)]
    with pytest.raises(FewshiftError, match=r"softkmeans\.py, which is not loaded"):
        fewshift.evaluate(shapes, model=run.path)
    with pytest.raises(FewshiftError, match=r"softkmeans\.py, which is not loaded"):
        fewshift.predict(shapes.paths[0], project=tmp_path / "project.fewshift")
    assert "softkmeans" not in fewshift.method_names()
    fewshift.load_plugin(shutil.copy(documented_plugin, tmp_path / "moved.py"))
    assert fewshift.evaluate(shapes, model=run.path, episodes=2).score > 0


def test_an_installed_package_is_found_and_a_broken_one_passed_over(
    documented_plugin, tmp_path, monkeypatch, capsys
):
    site = tmp_path / "site-packages"
    for folder in ("kit-1.dist-info", "kit"):
        (site / folder).mkdir(parents=True)
    (site / "kit-1.dist-info/METADATA").write_text("Name: kit\nVersion: 1\n")
    points = "[fewshift.plugins]\nbad = kit.bad\ngood = kit.good\n"
    (site / "kit-1.dist-info/entry_points.txt").write_text(points)
    (site / "kit/bad.py").write_text("\n1 / 0")
    shutil.copy(documented_plugin, site / "kit/good.py")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(plugins, "_installed_faults", None)
    assert "softkmeans" in fewshift.method_names()
    assert main(["list"]) == 0
    assert "bad.py, line 2: ZeroDivisionError" in capsys.readouterr().err
    del sys.modules["kit"], sys.modules["kit.good"]


def test_a_second_process_gets_the_code_as_it_was_loaded(documented_plugin):
    fewshift.load_plugin(documented_plugin)
    Path(documented_plugin).unlink()
    method, context = methods.method_class("softkmeans"), JobContext()
    context.serves_window = True
    with SecondProcess() as process:
        assert process.run(lambda: method.needs(None).training, context) is False
