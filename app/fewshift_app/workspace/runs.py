"""The library of saved runs."""

from PySide6.QtCore import QObject, Signal

from fewshift.models.spec import DEFAULT_METHOD
from fewshift.storage import runs
from fewshift.storage.runs import Run
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.prompts import Prompts


class Runs(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, jobs: Jobs, prompts: Prompts, model: ChosenModel) -> None:
        super().__init__(parent)
        self._jobs, self._prompts, self._model = jobs, prompts, model
        self.all: list[Run] = []

    def refresh(self) -> None:
        self._jobs.files.submit(Job("Listing runs", lambda _: runs.list_runs(), self._listed))

    def open(self, path: str) -> None:
        """Copy a run into the library, and use it."""
        self._jobs.files.submit(Job("Opening a run", lambda _: runs.import_run(path), self._opened))

    def rename(self, run: Run, name: str) -> None:
        self._jobs.files.submit(
            Job("Renaming", lambda _: runs.rename_run(run, name), self._renamed)
        )

    def delete(self, run: Run) -> None:
        if self.is_in_use(run):
            self._model.use_method(DEFAULT_METHOD)
        self._jobs.files.submit(Job("Deleting", lambda _: runs.delete_run(run), lambda _: None))
        self.refresh()

    def is_in_use(self, run: Run) -> bool:
        return self._model.run is not None and self._model.run.path == run.path

    def _listed(self, found: list[Run]) -> None:
        self.all = found
        self.changed.emit()

    def _opened(self, run: Run) -> None:
        self._model.use_run(run)
        self._prompts.tell(f"Now predicting with {run.name}.")
        self.refresh()

    def _renamed(self, run: Run) -> None:
        if self.is_in_use(run):
            self._model.run = run
            self._model.reload()
        self.refresh()
