"""The open data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fewshift import demo_dataset
from fewshift.data.dataset import Dataset
from fewshift.data.downloads import DOWNLOADS, download_dataset
from fewshift.data.loading import AmbiguousColumns, NoClasses, load_dataset
from fewshift.data.tags import Tags, with_tags, write_manifest
from fewshift.jobs import JobContext
from fewshift_app.prompts import PageId, Question
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part


@dataclass(frozen=True)
class Source:
    """Where a data set comes from: an absolute path, or the demo."""

    path: str = ""
    is_demo: bool = False
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The user's answers about a manifest."""


def is_plain(dataset: Dataset) -> bool:
    """Whether it has no attributes and no split, like a user's class folders."""
    return not (dataset.attributes or dataset.benchmark or dataset.has_splits)


class OpenDataset(Part):
    retagged = Signal()
    """`dataset` has the same photos with other attributes."""
    unsorted = Signal(str)
    """This folder was to be opened, but it holds photos to sort."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.dataset: Dataset | None = None
        """With the tags applied."""
        self.untagged: Dataset | None = None
        self.tags: Tags = {}
        """By path, so they outlast a change of data set."""
        self.tags_in_use: Tags = {}
        """Those of the open data set's photos."""
        self.saved_tags: tuple[Path, Tags] | None = None
        """The last manifest exported, and what it holds."""
        self.source = Source()

    @property
    def is_loading(self) -> bool:
        return self._jobs.find(self) is not None

    def open(self, path: str | Path, columns: Mapping[str, str] | None = None) -> None:
        self.load(Source(str(Path(path).absolute()), columns=columns or {}))

    def open_demo(self) -> None:
        self.load(Source(is_demo=True))

    def reopen(self) -> None:
        self.load(self.source)

    def load(self, source: Source, unless: Callable[[Dataset], bool] = lambda _: False) -> None:
        """A folder that meets ``unless``, or that has no classes, is announced as `unsorted`."""

        def done(dataset: Dataset) -> None:
            if unless(dataset):
                self.unsorted.emit(source.path)
            else:
                self._opened(source, dataset)

        def work(context: JobContext) -> Dataset:
            if source.is_demo:
                return demo_dataset(context)
            return load_dataset(source.path, context, columns=source.columns)

        if source != Source():
            title = f"Opening {'the demo' if source.is_demo else Path(source.path).name}"
            ask = partial(self._not_opened, source)
            explains = (
                (AmbiguousColumns, NoClasses) if Path(source.path).is_dir() else (AmbiguousColumns,)
            )
            self._jobs.files.submit(
                Job(title, work, done, key=self, stopped=ask, explains=explains)
            )

    def download(self, name: str) -> None:
        title = f"Downloading {DOWNLOADS[name].title}"
        work = partial(download_dataset, name)
        if not self._jobs.find(name):
            self._jobs.downloads.submit(Job(title, work, self.open, key=name, can_retry=True))

    def set_tags(self, tags: Tags) -> None:
        self.tags = tags
        self._apply_tags()
        self.retagged.emit()

    def export_tags(self, target: Path) -> None:
        dataset, tags = self.untagged, self.tags_in_use

        def done(_: None) -> None:
            self.saved_tags = (target, tags)
            self._prompts.tell(f"Saved {target}.")

        if dataset:
            self._jobs.files.submit(
                Job("Saving the manifest", lambda _: write_manifest(dataset, tags, target), done)
            )

    def _apply_tags(self) -> None:
        dataset, tags = self.untagged, self.tags
        paths = dataset.paths if dataset and tags else ()
        self.tags_in_use = {path: tags[path] for path in paths if path in tags}
        self.dataset = with_tags(dataset, tags) if dataset and self.tags_in_use else dataset

    def close(self) -> None:
        self._jobs.files.drop(self)
        self._opened(Source(), None)

    def _not_opened(self, source: Source, error: Exception) -> None:
        def answered(columns: dict[str, str]) -> None:
            self.open(source.path, {**source.columns, **columns})

        if isinstance(error, AmbiguousColumns):
            text = f"Which column of {error.path.name} holds each photo's {error.role}?"
            rows = {error.role: error.choices}
            self._prompts.asked.emit(Question("Choose a column", text, rows, answered))
        elif isinstance(error, NoClasses) and Path(source.path).is_dir():
            self.unsorted.emit(source.path)

    def _opened(self, source: Source, dataset: Dataset | None) -> None:
        if self.dataset is not None:
            self._prompts.withdraw()
        self.untagged, self.source = dataset, source
        self._apply_tags()
        self.changed.emit()
        if dataset and dataset.skipped:
            self._prompts.tell(
                f"{len(dataset.skipped):,} of the files in {dataset.name} could not be used.",
                {"See why": partial(self._prompts.go, PageId.DATA)},
            )
