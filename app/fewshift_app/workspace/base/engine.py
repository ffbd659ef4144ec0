"""Loading torch and the methods, which takes seconds, after the window has appeared."""

import ctypes
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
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
from fewshift_app.workspace.base.preferences import Preferences

if TYPE_CHECKING:
    from fewshift.runtime.devices import DeviceInfo
    from fewshift.training.descriptions import MethodInfo

_Loaded = tuple[list["MethodInfo"], dict[str, "DeviceInfo"], list[str]]
"""With the devices by name, and the message of each plugin that failed."""


class Engine(Part):
    """Nothing may import torch until `ready`: threads that import it together can deadlock.

    It has `changed` when a later plugin has been loaded.
    """

    ready = Signal()
    device_chosen = Signal()
    fell_back = Signal()
    """The CPU has taken over from a GPU worker. Loaded models and running jobs stay valid."""
    _gpu_failed = Signal(str)

    def __init__(self, jobs: Jobs, preferences: Preferences) -> None:
        super().__init__(jobs)
        self._preferences = preferences
        self.methods: dict[str, MethodInfo] = {}
        self.devices: dict[str, DeviceInfo] = {}
        """What each choice means, ``auto`` first."""
        self.choice = "auto"
        self.device: DeviceInfo | None = None
        """The one in use."""
        self._gpu_failed.connect(self._fall_back)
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

    def choose_device(self, name: str) -> None:
        """For the jobs that start from now on, and for the next launch."""
        self._preferences.prefer_device(name)
        self._prompts.withdraw()
        self._use(name)
        self.device_chosen.emit()

    def close(self) -> None:
        if self.is_ready:
            from fewshift.runtime import gpu_workers

            gpu_workers.close()

    def _use(self, name: str) -> None:
        from fewshift.runtime import gpu_workers

        self.choice, self.device = name, self.devices[name]
        gpu_workers.use(self.device.name, self._gpu_failed.emit)

    def _use_remembered(self) -> list[str]:
        wanted = self._preferences.device
        self._use(wanted if wanted in self.devices else "auto")
        if wanted == self.choice:
            return []
        using = self.devices[self.choice].title
        return [f"The device {wanted} is not available, so Fewshift computes on the {using}."]

    def _fall_back(self, reason: str) -> None:
        title = self.devices[self.choice].title
        problem = f"The work goes on with the CPU, since the {title} failed: {reason.rstrip('.')}."
        retry = partial(self.choose_device, self.choice)
        self.choice, self.device = "cpu", replace(self.devices["cpu"], problem=problem)
        self.fell_back.emit()
        self._prompts.refuse(problem, {"Use the GPU again": retry})

    def _loaded(self, files: Sequence[str], loaded: _Loaded) -> None:
        was_ready = self.is_ready
        methods, self.devices, faults = loaded
        if was_ready:
            self._use(self.choice)  # A worker would keep the code of a plugin's old backbone.
        else:
            faults += self._use_remembered()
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
    methods, devices, faults = _add(plugins, context)
    return methods, devices, [*installed, *faults]


def _add(plugins: Sequence[str], _: JobContext) -> _Loaded:
    from fewshift.training.descriptions import describe_methods

    faults = []
    for file in plugins:
        try:
            load_plugin(file)
        except FewshiftError as error:
            faults.append(str(error))
    return describe_methods(), _devices(), faults


def _devices() -> dict[str, "DeviceInfo"]:
    from fewshift.runtime.devices import describe_device, usable_devices

    devices = {name: describe_device(name) for name in usable_devices()}
    try:
        automatic = describe_device()
    except FewshiftError as error:
        automatic = replace(devices["cpu"], problem=f"FEWSHIFT_DEVICE cannot be followed. {error}")
    return {"auto": automatic, **devices}
