"""Photos that have appeared in the project's folders since they were dropped."""

from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QTimer

from fewshift.labelling.review import with_batch
from fewshift.projects.arrivals import new_photos
from fewshift.projects.reconciling import Reconciled
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.project.reconciler import Reconciler
from fewshift_app.workspace.session import EditedReview

_QUIET_MS = 1500
"""A camera card arrives file by file."""
_MOST_WATCHED = 20


class Arrivals(Part):
    def __init__(
        self, jobs: Jobs, review: EditedReview, projects: Projects, reconciler: Reconciler
    ) -> None:
        super().__init__(jobs)
        self._review, self._projects, self._reconciler = review, projects, reconciler
        self._found: tuple[str, ...] = ()
        self._sources: tuple[str, ...] = ()
        self._watcher = QFileSystemWatcher(self)
        self._soon = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._watcher.directoryChanged.connect(self._wait)
        self._soon.timeout.connect(self.look)
        review.changed.connect(self._follow_sources)
        projects.opened.connect(self._start_over)

    @property
    def waiting(self) -> list[str]:
        """The new photos that the project does not hold yet."""
        return [path for path in self._found if path not in self._review.current.photos]

    def look(self) -> None:
        """Photos that only moved are followed first, so that they do not pass for new."""
        self._reconciler.check(self._search)

    def take_in(self) -> None:
        if waiting := self.waiting:
            self._review.edit("adding new photos", with_batch(self._review.current, waiting))

    def _wait(self) -> None:
        self._soon.start()

    def _search(self, _: Reconciled) -> None:
        project = self._projects.current
        if project.review.sources:
            self._jobs.checks.submit(
                Job(
                    "Looking for new photos",
                    lambda context: tuple(new_photos(project, context)),
                    self._show,
                    key=self,
                    edits_project=True,
                )
            )

    def _show(self, found: tuple[str, ...]) -> None:
        if found != self._found:
            self._found = found
            self.changed.emit()

    def _start_over(self) -> None:
        self._show(())
        self.look()

    def _follow_sources(self) -> None:
        if (sources := self._review.current.sources) == self._sources:
            return
        self._sources = sources
        self._jobs.checks.drop(self)
        self._show(tuple(p for p in self._found if any(map(Path(p).is_relative_to, sources))))
        for folder in self._watcher.directories():
            self._watcher.removePath(folder)
        for source in sources[:_MOST_WATCHED]:
            if Path(source).is_dir():
                self._watcher.addPath(source)
