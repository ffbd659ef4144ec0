"""The open project, which saves itself."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import BaseFileLock
from PySide6.QtCore import QTimer, Signal

from fewshift import pack_project
from fewshift.data.names import clean_name, listing
from fewshift.errors import FewshiftError
from fewshift.projects import library
from fewshift.projects.moves import Moves
from fewshift.projects.project import Project, open_project, project_file, save_project
from fewshift.storage.stamps import stamp_of
from fewshift_app.prompts import PageId
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel, LiveScoring, Sampling
from fewshift_app.workspace.session import (
    EditedEpisode,
    EditedReview,
    KnownPictures,
    OpenDataset,
    Source,
)

_SAVE_AFTER_MS = 500


class Projects(Part):
    opened = Signal()
    _failed = Signal(object)

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        review: EditedReview,
        pictures: KnownPictures,
        model: ChosenModel,
        sampling: Sampling,
        scoring: LiveScoring,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._review, self._model = data, episode, review, model
        self._pictures, self._sampling, self._scoring = pictures, sampling, scoring
        self.file = library.new_project_file()
        self._lock: BaseFileLock | None = None
        self._own = Project()
        """Holds what no other part does: the name, the page, and data that may fail to open."""
        self._saved: Project | None = None
        self._writer = ThreadPoolExecutor(1)
        self._soon = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._soon.timeout.connect(self._save_in_background)
        self._failed.connect(self._report)
        data.changed.connect(self._follow_data)
        parts = (episode, review, pictures, model, sampling, scoring)
        for signal in (data.retagged, *(part.changed for part in parts)):
            signal.connect(self._touch)

    @property
    def current(self) -> Project:
        return replace(
            self._own,
            desk=self._episode.desk,
            review=self._review.current,
            tags=self._data.tags,
            settings=self._sampling.settings,
            model=self._model.spec,
            changes_on_hold=() if self._model.can_be_taught else self._model.robust_to,
            is_method_chosen=self._model.is_chosen,
            plugins=self._model.plugins,
            strictness=self._scoring.strictness,
            pictures=self._pictures.current,
        )

    def resume(self) -> None:
        """Take up the last project. The first launch has none, and shows the demo."""
        if last := next(iter(library.recent_projects()), None):
            try:
                self._open(last)
            except FewshiftError as error:
                self._prompts.refuse(f"{error} This window holds a new project.")
        else:
            self._data.open_demo()
        self.begin()

    def begin(self) -> None:
        """Start a project unless one is open, in place of the last if that holds no work."""
        for last in [*library.recent_projects()][: 0 if self._lock else 1]:
            with suppress(FewshiftError):
                lock, project = _locked(last)
                if project.has_work:
                    lock.release()
                else:
                    self._move_to(last, lock)
        self._lock = self._lock or library.lock_project(self.file)

    def open(self, path: str | Path) -> None:
        try:
            if project_file(Path(path)) != self.file and self.save():
                self._open(project_file(Path(path)))
        except FewshiftError as error:
            self._prompts.refuse(str(error))

    def new(self) -> None:
        if not self.save():
            return
        if self.current.has_work:
            file = library.new_project_file()
            self._move_to(file, library.lock_project(file))
        self._restore(Project())

    def follow(self, moves: Moves) -> None:
        """Give every part its photos' new paths."""
        own = self._own
        self._review.follow(moves)
        self._episode.follow(moves)
        if not self._data.tags.keys().isdisjoint(moves.paths):
            self._data.set_tags(moves.tags(self._data.tags))
        if (data := moves.path(own.data)) != own.data:
            self._own = replace(own, data=data)
            source = Source(data, columns=own.columns)
            self._sampling.resume(self._sampling.settings, source)
            self._data.load(source)

    def rename(self, name: str) -> None:
        self._own = replace(self._own, name=clean_name(name))
        self._touch()

    def note_page(self, page: PageId) -> None:
        self._own = replace(self._own, page=page.value)
        self._touch()

    def save_copy(self, target: Path) -> None:
        def done(missing: list[str]) -> None:
            lacking = (
                f" It lacks {listing(missing, 2)}, which could not be found." if missing else ""
            )
            self._prompts.tell(f"Saved a copy with its photos in {target}.{lacking}")

        project = replace(self.current, name=self.current.title)
        work = partial(pack_project, project, target)
        self._jobs.analysis.submit(Job("Saving a copy", work, done))

    def save(self) -> bool:
        """Save now. False, with a notice, if that fails."""
        self._soon.stop()
        if error := self._write().exception():
            self._report(error)
        return error is None

    def close(self) -> None:
        self.save()
        self._move_to(self.file, None)

    def _open(self, file: Path) -> None:
        lock, project = _locked(file)
        self._move_to(file, lock)
        self._restore(project)

    def _move_to(self, file: Path, lock: BaseFileLock | None) -> None:
        if self._lock:
            self._lock.release()
        self.file, self._lock, self._saved = file, lock, None

    def _restore(self, project: Project) -> None:
        self._jobs.forget_project()
        self._data.close()
        self._prompts.withdraw()
        self._pictures.restore(project.pictures)
        self._data.set_tags(project.tags)
        self._review.restore(project.review)
        self._episode.restore(project.desk)
        self._model.restore(project)
        self._scoring.set_strictness(project.strictness)
        source = Source(project.data, project.has_demo, project.columns)
        self._sampling.resume(project.settings, source)
        self._own = project
        self._data.load(source)
        self._prompts.go(PageId(project.page))
        self._touch()
        self.opened.emit()

    def _follow_data(self) -> None:
        source = self._data.source
        self._own = replace(
            self._own, data=source.path, has_demo=source.is_demo, columns=source.columns
        )
        self._touch()

    def _touch(self) -> None:
        if not self._soon.isActive():
            self._soon.start()
        self.changed.emit()

    def _write(self) -> Future[None]:
        file, project, may_write = self.file, self.current, self._lock is not None

        def write() -> None:
            is_blank = not (project.has_work or project.data or project.has_demo or file.exists())
            if may_write and project != self._saved and not is_blank:
                save_project(project, file)
                library.remember_project(file, project.title)
                self._saved = project

        return self._writer.submit(write)

    def _save_in_background(self) -> None:
        def finished(write: Future[None]) -> None:
            if error := write.exception():
                self._failed.emit(error)

        self._write().add_done_callback(finished)

    def _report(self, error: BaseException) -> None:
        self._prompts.refuse(
            f"The project could not be saved in {self.file.parent}: {error}", {"Retry": self.save}
        )


def _locked(file: Path) -> tuple[BaseFileLock, Project]:
    """A project that is refused does not even get a lock file."""
    stamp = stamp_of(str(file)) if file.is_file() else ""
    project = open_project(file)
    lock = library.lock_project(file)
    # Another window may have saved it and let go in the meantime.
    return lock, project if stamp_of(str(file)) == stamp else open_project(file)
