"""The open data set."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fewshift.data.dataset import Dataset
from fewshift.data.demo import demo_dataset
from fewshift.data.downloads import DOWNLOADS, download_dataset
from fewshift.data.loading import AmbiguousColumns, load_dataset
from fewshift.data.tags import Tags, with_tags
from fewshift.jobs import JobContext
from fewshift_app.prompts import Question
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part


class OpenDataset(Part):
    retagged = Signal()
    """`dataset` has the same photos with other attributes."""

    def _set_up(self) -> None:
        self.dataset: Dataset | None = None
        """With the tags applied."""
        self.untagged: Dataset | None = None
        self.tags: Tags = {}
        """By path, so they outlast a change of data set."""
        self.tags_in_use: Tags = {}
        """Those of the open data set's photos."""
        self.saved_tags: tuple[Path, Tags] | None = None
        """The last manifest exported, and what it holds."""
        self.source = ""
        """The absolute path that was opened, or ``demo``."""
        self.columns: Mapping[str, str] = {}
        """The user's answers about the open manifest."""

    @property
    def is_loading(self) -> bool:
        return self._jobs.find("data") is not None

    def open(self, path: str | Path, columns: Mapping[str, str] | None = None) -> None:
        chosen = columns or {}

        def ask(error: Exception) -> None:
            if isinstance(error, AmbiguousColumns):
                text = f"Which column of {error.path.name} holds each photo's {error.role}?"
                rows = {error.role: error.choices}
                self._prompts.asked.emit(
                    Question(
                        "Choose a column", text, rows, lambda a: self.open(path, {**chosen, **a})
                    )
                )

        work = partial(load_dataset, path, columns=chosen)
        self._load(f"Opening {Path(path).name}", work, str(Path(path).absolute()), chosen, ask)

    def reopen(self) -> None:
        if self.source == "demo":
            self.open_demo()
        elif self.source:
            self.open(self.source, self.columns)

    def open_demo(self) -> None:
        self._load("Opening the demo", demo_dataset, "demo", {})

    def download(self, name: str) -> None:
        title = f"Downloading {DOWNLOADS[name].title}"
        work = partial(download_dataset, name)
        if not self._jobs.find(title):
            self._jobs.downloads.submit(Job(title, work, self.open, key=title, can_retry=True))

    def set_tags(self, tags: Tags) -> None:
        self.tags = tags
        self._apply_tags()
        self.retagged.emit()

    def _apply_tags(self) -> None:
        dataset, tags = self.untagged, self.tags
        paths = dataset.paths if dataset and tags else ()
        self.tags_in_use = {path: tags[path] for path in paths if path in tags}
        self.dataset = with_tags(dataset, tags) if dataset and self.tags_in_use else dataset

    def close(self) -> None:
        self._jobs.files.drop("data")
        self._opened("", {}, None)

    def _load(
        self,
        title: str,
        work: Callable[[JobContext], Dataset],
        source: str,
        columns: Mapping[str, str],
        stopped: Callable[[Exception], None] | None = None,
    ) -> None:
        done = partial(self._opened, source, columns)
        self._jobs.files.submit(
            Job(title, work, done, key="data", stopped=stopped, explains=(AmbiguousColumns,))
        )

    def _opened(self, source: str, columns: Mapping[str, str], dataset: Dataset | None) -> None:
        if self.dataset is not None:
            self._prompts.withdraw()
        self.untagged, self.source, self.columns = dataset, source, columns
        self._apply_tags()
        self.changed.emit()
        if dataset and dataset.skipped:
            self._prompts.tell(
                f"{len(dataset.skipped):,} of the files in {dataset.name} could not be used.",
                {"See why": partial(self._prompts.go, "Data")},
            )
