"""Which torch run.py installs. pip and nvidia-smi are pretended."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

GTX_1080, V100, RTX_4090, RTX_5090 = "6.1", "7.0", "8.9", "12.0"


class Machine:
    def __init__(self, run):
        self.run, self.calls = run, []
        self.cards, self.config, self.is_online, self.outbid = None, "", True, False

    def has(self, build):
        site = "Lib/site-packages" if os.name == "nt" else "lib/python3.11/site-packages"
        for name in ("torch", "torch-2.14.1.dist-info", "nvidia_cudnn_cu13-9.dist-info"):
            (self.run.ENVIRONMENT / site / name).mkdir(parents=True, exist_ok=True)
        text = f"__version__ = '2.14.1+{build}'"
        (self.run.ENVIRONMENT / site / "torch/version.py").write_text(text)

    def answer(self, command, **_):
        words = [*map(str, command)]
        if words[0] == "nvidia-smi":
            return SimpleNamespace(stdout=self.cards)
        verb, *rest = words[3:]
        self.calls.append([verb, *rest])
        index = rest[rest.index("--index-url") + 1] if "--index-url" in rest else ""
        suffix = f"+{index.rpartition('/')[2]}" if index else ""
        if verb == "download":
            for name in ("torch", "torchvision"):
                version = "3.0" if self.outbid else f"2.14.1{suffix}"
                Path(rest[rest.index("--dest") + 1], f"{name}-{version}-py3-none-any.whl").touch()
        if verb == "install" and (wheels := rest[2:]):
            self.has(Path(wheels[0]).name.split("-")[1].partition("+")[2] or self.run.USUAL_BUILD)
        versions = f"Available versions: 2.14.1{suffix}" if self.is_online else ""
        return SimpleNamespace(stdout={"config": self.config, "index": versions}.get(verb))

    @property
    def verbs(self):
        return [call[0] for call in self.calls]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("run", Path(__file__).parents[3] / "run.py")
    run = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(run)
    run.ENVIRONMENT, run.PYTHON, run.FITTED = tmp_path, tmp_path / "python", tmp_path / "fitted"
    run.USUAL_BUILD = "cu130"
    (tmp_path / "pip").touch()
    machine = Machine(run)
    monkeypatch.setattr(subprocess, "run", machine.answer)
    monkeypatch.setattr(shutil, "which", lambda name: machine.cards is not None)
    return machine


@pytest.mark.parametrize(
    ("cards", "build"),
    [
        (None, "cpu"),
        (f"{RTX_4090}, 580.65.06", "cu130"),
        (f"{RTX_5090}, 591.44", "cu130"),
        (f"{RTX_4090}, 550.144.03", "cu126"),
        (f"{GTX_1080}, 580.65.06", "cu126"),
        (f"{V100}, 580.65.06\n{RTX_4090}, 580.65.06", "cu126"),
        (f"{GTX_1080}, 580.65.06\n{RTX_5090}, 580.65.06", "cu130"),
        (f"{RTX_5090}, 570.86.10", "cpu"),
        ("3.5, 470.256.02", "cpu"),
        ("Failed to initialize NVML: Driver/library version mismatch", ""),
    ],
)
def test_the_build_fits_the_cards_and_the_driver(machine, cards, build):
    machine.cards = cards
    assert machine.run.fitting_build() == build


@pytest.mark.parametrize("present", [None, "cpu"])
def test_windows_gets_cuda_and_only_torch_comes_from_another_index(machine, present):
    machine.run.USUAL_BUILD, machine.cards = "cpu", f"{RTX_4090}, 591.44"
    if present:
        machine.has(present)
    machine.run.install_project("")
    assert machine.run.installed_build() == "cu130"
    assert "--index-url" not in machine.calls[-1]
    machine.calls.clear()
    machine.run.install_project("")
    assert not machine.calls


@pytest.mark.parametrize(
    ("config", "cards"),
    [
        ("global.index-url='https://mirror.invalid'", f"{V100}, 580.1"),
        (":env:.no-index='1'", f"{V100}, 580.1"),
        ("global.cert='x'\n:env:.find-links='/wheels'", None),
    ],
)
def test_the_users_own_sources_are_the_only_ones_asked(machine, config, cards):
    machine.config, machine.cards = config, cards
    machine.run.install_project("[dev]")
    assert machine.calls == [["config", "list"], ["install", "--editable", ".[dev]"]]


@pytest.mark.parametrize("trouble", [{"is_online": False}, {"outbid": True}])
def test_without_the_build_the_usual_one_is_installed(machine, trouble, capsys):
    vars(machine).update(trouble)
    machine.run.install_project("")
    assert machine.calls[-1] == ["install", "--editable", "."]
    assert "Cannot get the cpu build" in capsys.readouterr().err


@pytest.mark.parametrize(("present", "cards"), [("cu130", None), ("cu132", f"{V100}, 580.1")])
def test_a_working_or_chosen_torch_is_kept(machine, present, cards):
    machine.has(present)
    machine.cards = cards
    machine.run.install_project("")
    assert machine.verbs == ["install"]


def test_the_cure_replaces_a_wrong_build_and_its_libraries(machine):
    machine.has("cu130")
    machine.run.install_project("")
    machine.cards = f"{GTX_1080}, 580.65.06"
    machine.run.change_torch([])
    assert machine.verbs[-3:] == ["download", "uninstall", "install"]
    assert machine.calls[-2] == ["uninstall", "--yes", "torch", "nvidia_cudnn_cu13"]
    assert machine.run.installed_build() == "cu126"
    machine.run.change_torch(["cu130"])
    machine.run.install_project("[dev]")
    assert machine.run.installed_build() == "cu130"


@pytest.mark.parametrize(("name", "fault"), [("cu126", "nothing was changed"), ("gpu", "Name one")])
def test_a_cure_that_cannot_work_removes_nothing(machine, name, fault):
    machine.has("cu130")
    machine.is_online = False
    with pytest.raises(SystemExit, match=fault):
        machine.run.change_torch([name])
    assert "uninstall" not in machine.verbs
