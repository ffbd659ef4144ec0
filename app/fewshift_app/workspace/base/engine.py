"""Loading torch and the methods, which takes seconds, after the window has appeared."""

import ctypes
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from fewshift.errors import FewshiftError
from fewshift.features.backbones import BACKBONES
from fewshift.jobs import JobContext
from fewshift.plugins import LOADED, load_installed, load_plugin
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base.jobs import Jobs
from fewshift_app.workspace.base.part import Part

if TYPE_CHECKING:
    from fewshift.runtime.devices import DeviceInfo
    from fewshift.training.descriptions import MethodInfo

_Loaded = tuple[list["MethodInfo"], "DeviceInfo", list[str]]
"""With the message of each plugin that failed."""


class Engine(Part):
    """Nothing may import torch until `ready`: threads that import it together can deadlock.

    It has `changed` when a later plugin has been loaded.
    """

    ready = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.methods: dict[str, MethodInfo] = {}
        self.device: DeviceInfo | None = None
        self._plugins: list[str] = []
        """Those to load as it starts."""

    @property
    def is_ready(self) -> bool:
        return self.device is not None

    def load(self, plugins: Sequence[str] = ()) -> None:
        """Once the data set has opened and its episode is drawn, so that photos show first."""
        self._plugins += plugins
        self._jobs.files.changed.connect(self._import_when_idle)
        self._import_when_idle()

    def _import_when_idle(self) -> None:
        if not self._jobs.files.jobs:
            self._jobs.files.changed.disconnect(self._import_when_idle)
            files, self._plugins = self._plugins, []
            done = partial(self._loaded, files)
            self._jobs.predictions.submit(Job("Starting the engine", partial(_load, files), done))

    def load_plugins(self, files: Sequence[str]) -> None:
        if not self.is_ready:
            self._plugins += files
        elif files:
            self._prompts.withdraw()
            done = partial(self._loaded, files)
            self._jobs.predictions.submit(Job("Loading the plugin", partial(_add, files), done))

    def _loaded(self, files: Sequence[str], loaded: _Loaded) -> None:
        was_ready = self.is_ready
        methods, self.device, faults = loaded
        self.methods = {method.name: method for method in methods}
        (self.changed if was_ready else self.ready).emit()
        if faults:
            retry = {"Load again": partial(self.load_plugins, files)} if files else {}
            self._prompts.refuse(" ".join(faults), retry)
        elif was_ready:
            self._prompts.tell(" ".join(map(self._news, files)))
        late, self._plugins = self._plugins, []
        self.load_plugins(late)

    def _news(self, file: str) -> str:
        plugin = LOADED[str(Path(file).expanduser().resolve())]
        menus = {
            "Method": [self.methods[name].title for name in plugin.methods],
            "Backbone": [BACKBONES[name].title for name in plugin.backbones],
        }
        added = [f"{', '.join(names)} in the {menu} menu" for menu, names in menus.items() if names]
        return f"Loaded {Path(file).name}: {'; '.join(added)}."


def _open_torch_libraries() -> None:
    """An import opens them while it holds Python's lock, which freezes the window for 0.3 s."""
    spec = find_spec("torch")
    if sys.platform == "linux" and spec and spec.origin:
        for name, scope in (("torch_global_deps", os.RTLD_GLOBAL), ("torch", os.RTLD_LOCAL)):
            library = Path(spec.origin).parent / "lib" / f"lib{name}.so"
            ctypes.CDLL(None).dlopen(os.fsencode(library), os.RTLD_NOW | scope)


def _load(plugins: Sequence[str], context: JobContext) -> _Loaded:
    _open_torch_libraries()
    for module in (
        "fewshift.api.benchmarking",
        "fewshift.api.photos",
        "pyqtgraph",
        "fewshift.studies.run",
    ):
        import_module(module)
    installed = load_installed()
    methods, device, faults = _add(plugins, context)
    return methods, device, [*installed, *faults]


def _add(plugins: Sequence[str], _: JobContext) -> _Loaded:
    from fewshift.runtime.devices import describe_device
    from fewshift.training.descriptions import describe_methods

    faults = []
    for file in plugins:
        try:
            load_plugin(file)
        except FewshiftError as error:
            faults.append(str(error))
    return describe_methods(), describe_device(), faults
