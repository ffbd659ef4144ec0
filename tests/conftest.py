"""Every test runs offline, in a scratch home, on photos that it draws itself."""

import os
import sys
import tempfile
from pathlib import Path

# Set before the Hub's client is imported, which reads them once.
_HUB = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_CACHE=_HUB.name, HF_HUB_OFFLINE="1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:  # Workers that each take every core slow all tenfold.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if sys.platform == "darwin":  # MPS cannot serve two threads, or a hosted runner at all.
    os.environ.setdefault("FEWSHIFT_DEVICE", "cpu")

import pytest  # noqa: E402
import torch  # noqa: E402

from fewshift import methods, plugins  # noqa: E402
from fewshift.data.demo import GLYPHS  # noqa: E402
from fewshift.data.loading import load_dataset  # noqa: E402
from fewshift.features import backbones  # noqa: E402
from fewshift.runtime import devices, gpu_workers  # noqa: E402
from helpers import draw_folder, draw_shapes, use_stand_ins  # noqa: E402


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FEWSHIFT_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_window_has_chosen_a_device(monkeypatch):
    monkeypatch.setattr(devices, "_pinned", None)
    monkeypatch.setattr(gpu_workers, "_is_quitting", False)


@pytest.fixture
def documented_plugin(tmp_path, monkeypatch):
    """The docs' first method, as a file. What the test then registers is forgotten after it."""
    for name in methods.method_names():
        methods.method_class(name)
    monkeypatch.setattr(sys, "path", [*sys.path])
    tables = (methods._registered, backbones.BACKBONES, backbones._records, plugins.LOADED)
    saved = [(table, dict(table)) for table in tables]
    page = (Path(__file__).parents[1] / "docs" / "adding-a-method.md").read_text(encoding="utf-8")
    file = tmp_path.resolve() / "softkmeans.py"
    file.write_text(page.split("```python\n")[1].split("```")[0], encoding="utf-8")
    yield file
    for table, entries in saved:
        for name in table.keys() - entries.keys():
            del table[name]


@pytest.fixture
def in_fp32(monkeypatch):
    """As on a CPU without bf16."""
    monkeypatch.setattr(devices, "fast_dtype", lambda device: torch.float32)


@pytest.fixture
def stand_in_hub(monkeypatch):
    use_stand_ins(monkeypatch)


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("data") / "shapes")


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    """``class/colour/`` with no split: apple, car and cat, with 2 colours × 4 photos each."""
    return draw_folder(
        tmp_path_factory.mktemp("data") / "small", dict([*GLYPHS["test"].items()][:3])
    )


@pytest.fixture
def shapes(shapes_folder, stand_in_hub):
    return load_dataset(shapes_folder)
