"""Loading torch and the methods, which takes seconds, after the window has appeared."""

import ctypes
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from fewshift.jobs import JobContext
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base.jobs import Jobs
from fewshift_app.workspace.base.part import Part

if TYPE_CHECKING:
    from fewshift.runtime.devices import DeviceInfo
    from fewshift.training.descriptions import MethodInfo

_Loaded = tuple[list["MethodInfo"], "DeviceInfo"]


class Engine(Part):
    """Nothing may import torch until `ready`: threads that import it together can deadlock."""

    ready = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.methods: dict[str, MethodInfo] = {}
        self.device: DeviceInfo | None = None

    @property
    def is_ready(self) -> bool:
        return self.device is not None

    def load(self) -> None:
        """Once the data set has opened and its episode is drawn, so that photos show first."""
        self._jobs.files.changed.connect(self._import_when_idle)
        self._import_when_idle()

    def _import_when_idle(self) -> None:
        if not self._jobs.files.jobs:
            self._jobs.files.changed.disconnect(self._import_when_idle)
            self._jobs.predictions.submit(Job("Starting the engine", _load, self._loaded))

    def _loaded(self, loaded: _Loaded) -> None:
        methods, self.device = loaded
        self.methods = {method.name: method for method in methods}
        self.ready.emit()


def _open_torch_libraries() -> None:
    """An import opens them while it holds Python's lock, which freezes the window for 0.3 s."""
    spec = find_spec("torch")
    if sys.platform == "linux" and spec and spec.origin:
        for name, scope in (("torch_global_deps", os.RTLD_GLOBAL), ("torch", os.RTLD_LOCAL)):
            library = Path(spec.origin).parent / "lib" / f"lib{name}.so"
            ctypes.CDLL(None).dlopen(os.fsencode(library), os.RTLD_NOW | scope)


def _load(_: JobContext) -> _Loaded:
    _open_torch_libraries()
    from fewshift.runtime.devices import describe_device
    from fewshift.training.descriptions import describe_methods

    for module in (
        "fewshift.api.benchmarking",
        "fewshift.api.photos",
        "pyqtgraph",
        "fewshift.studies.run",
    ):
        import_module(module)
    return describe_methods(), describe_device()
