"""The library of saved runs."""

from fewshift.models import runs
from fewshift.models.runs import Run
from fewshift.models.spec import DEFAULT_METHOD
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.session import OpenDataset


class Runs(Part):
    def __init__(self, jobs: Jobs, data: OpenDataset, model: ChosenModel) -> None:
        super().__init__(jobs)
        self._data, self._model = data, model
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

    def newest_by_method(self) -> list[Run]:
        """Of those trained on the open data set, oldest first."""
        dataset, newest = self._data.dataset, dict[str, Run]()
        for run in self.all:
            if dataset and run.dataset == dataset.name:
                newest.setdefault(run.method, run)
        return [*reversed(newest.values())]

    def is_in_use(self, run: Run) -> bool:
        return self._model.run is not None and self._model.run.path == run.path

    def _listed(self, found: list[Run]) -> None:
        self.all = found
        self.changed.emit()

    def _opened(self, run: Run) -> None:
        self._model.use_run(run)
        self._prompts.tell(f"Now predicting with {run.title}.")
        self.refresh()

    def _renamed(self, run: Run) -> None:
        if self.is_in_use(run):
            self._model.use(self._model.spec, run)
        self.refresh()
