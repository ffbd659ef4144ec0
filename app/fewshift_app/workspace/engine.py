"""Loading torch and the methods, which takes seconds, after the window has appeared."""

from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fewshift.jobs import JobContext
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.jobs import Jobs

if TYPE_CHECKING:
    from fewshift.catalogue import MethodInfo
    from fewshift.devices import DeviceInfo

_Loaded = tuple[list["MethodInfo"], "DeviceInfo"]


class Engine(QObject):
    """Nothing may import torch until `ready`: threads that import it together can deadlock."""

    ready = Signal()

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self.methods: dict[str, MethodInfo] = {}
        self.device: DeviceInfo | None = None

    @property
    def is_ready(self) -> bool:
        return self.device is not None

    def load(self) -> None:
        # The files worker gets here once the first data set has opened.
        self._jobs.files.submit(Job("Starting", lambda _: None, self._import, stopped=self._import))

    def _import(self, _: object) -> None:
        self._jobs.live.submit(Job("Starting the engine", _load, self._loaded))

    def _loaded(self, loaded: _Loaded) -> None:
        methods, self.device = loaded
        self.methods = {method.name: method for method in methods}
        self.ready.emit()


def _load(_: JobContext) -> _Loaded:
    from fewshift.catalogue import describe_methods
    from fewshift.devices import describe_device

    for module in ("fewshift.api", "pyqtgraph", "matplotlib.path"):
        import_module(module)
    return describe_methods(), describe_device()
