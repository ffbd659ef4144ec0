"""The library of saved runs."""

from fewshift.models import runs
from fewshift.models.runs import Run
from fewshift.models.spec import DEFAULT_METHOD
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part


class Runs(Part):
    def _set_up(self) -> None:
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
            self._workspace.model.use_method(DEFAULT_METHOD)
        self._jobs.files.submit(Job("Deleting", lambda _: runs.delete_run(run), lambda _: None))
        self.refresh()

    def newest_by_method(self) -> list[Run]:
        """Of those trained on the open data set, oldest first."""
        dataset, newest = self._workspace.data.dataset, dict[str, Run]()
        for run in self.all:
            if dataset and run.dataset == dataset.name:
                newest.setdefault(run.method, run)
        return [*reversed(newest.values())]

    def is_in_use(self, run: Run) -> bool:
        return self._workspace.model.run is not None and self._workspace.model.run.path == run.path

    def _listed(self, found: list[Run]) -> None:
        self.all = found
        self.changed.emit()

    def _opened(self, run: Run) -> None:
        self._workspace.model.use_run(run)
        self._prompts.tell(f"Now predicting with {run.name}.")
        self.refresh()

    def _renamed(self, run: Run) -> None:
        if self.is_in_use(run):
            self._workspace.model.run = run
            self._workspace.model.reload()
        self.refresh()
