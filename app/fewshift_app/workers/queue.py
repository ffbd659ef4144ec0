"""Jobs that run one after another on a thread, and answer on the GUI thread."""

import time
from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from fewshift.errors import Cancelled, explained
from fewshift.jobs import Event, JobContext, Partial, Progress
from fewshift.storage.hub import DownloadNotAgreed
from fewshift_app.workers.garbage import return_freed_memory

T = TypeVar("T")

_HEAVY_JOB_SECONDS = 0.25
_STACK_BYTES = 8 * 2**20  # macOS gives threads too little for torch.
_DRAIN_MS = 66


@dataclass(eq=False)
class Job(Generic[T]):
    """``work`` runs on a worker. Every other callback runs on the GUI thread."""

    title: str
    work: Callable[[JobContext], T]
    done: Callable[[T], object]
    key: str = ""
    """A newer job with the same key supersedes this one, which then never answers."""
    heard: Callable[[Event], object] | None = None
    """Takes every event but progress."""
    stopped: Callable[[Exception], object] | None = None
    """Takes the error, or `Cancelled`."""
    explains: tuple[type[Exception], ...] = ()
    """The errors that ``stopped`` shows to the user itself."""
    can_retry: bool = False

    progress: Progress | None = field(default=None, init=False)
    submitted: float = field(default_factory=time.monotonic, init=False)
    is_cancelled: bool = field(default=False, init=False)
    is_superseded: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.events: deque[Event] = deque()
        self.context = JobContext(self.events.append, serves_window=True)
        self._pace_since = (0.0, 0)

    def cancel(self) -> None:
        self.is_cancelled = True
        self.context.cancel()

    def advance(self, progress: Progress) -> None:
        last, self.progress = self.progress, progress
        if last is None or last.stage != progress.stage or not 0 < last.done <= progress.done:
            self._pace_since = (time.monotonic(), progress.done)

    @property
    def seconds_left(self) -> float | None:
        """Of the current stage, once its pace is known."""
        since, first = self._pace_since
        elapsed = time.monotonic() - since
        if not self.progress or not first < self.progress.done <= self.progress.total:
            return None
        pace = elapsed / (self.progress.done - first)
        return pace * (self.progress.total - self.progress.done) if elapsed > 1 else None


class _Worker(QThread):
    answered = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.inbox: SimpleQueue[Job[Any] | None] = SimpleQueue()
        self.setStackSize(_STACK_BYTES)

    def run(self) -> None:
        for job in iter(self.inbox.get, None):
            started = time.monotonic()
            self.answered.emit(_outcome(job))
            if time.monotonic() - started > _HEAVY_JOB_SECONDS:
                return_freed_memory()


def _outcome(job: Job[Any]) -> tuple[Any, Exception | None]:
    try:
        job.context.check()
        return job.work(job.context), None
    except Exception as error:
        return None, explained(error)


class JobQueue(QObject):
    changed = Signal()
    progressed = Signal()
    failed = Signal(object, object)
    """The job, and an error that it does not explain itself."""

    download_needed = Signal(object, object)
    """The job and the error. It waits to be submitted again, or told that it stopped."""

    def __init__(self, parent: QObject, agreed_downloads: Container[str]) -> None:
        super().__init__(parent)
        self._agreed_downloads = agreed_downloads
        self.jobs: list[Job[Any]] = []
        """The first is running."""
        self._worker = _Worker(self)
        self._worker.answered.connect(self._finish)
        self._timer = QTimer(self, interval=_DRAIN_MS)
        self._timer.timeout.connect(self._drain)
        self._is_closed = False

    def submit(self, job: Job[Any]) -> None:
        if self._is_closed:
            return
        self.drop(job.key)
        job.context.agreed_downloads = self._agreed_downloads
        self.jobs.append(job)
        if len(self.jobs) == 1:
            self._start()
        self.changed.emit()

    def drop(self, key: str) -> None:
        """Supersede the jobs that have ``key``."""
        for job in [job for job in self.jobs if key and job.key == key]:
            job.is_superseded = True
            self.cancel(job)

    def cancel(self, job: Job[Any]) -> None:
        job.cancel()
        if job in self.jobs[1:]:
            self.jobs.remove(job)
            self._answer(job, None, Cancelled())
        self.changed.emit()

    def close(self) -> None:
        self._is_closed = True
        for job in self.jobs:
            job.is_superseded = True
            job.cancel()
        self._worker.inbox.put(None)

    def wait(self) -> None:
        self._worker.wait()

    def _start(self) -> None:
        self._worker.inbox.put(self.jobs[0])
        self._worker.start()
        self._timer.start()

    def _drain(self) -> None:
        job = self.jobs[0]
        events = [job.events.popleft() for _ in range(len(job.events))]
        partials = [event for event in events if isinstance(event, Partial)]
        for event in events:
            if isinstance(event, Progress):
                job.advance(event)
            elif isinstance(event, Partial) and event is not partials[-1]:
                continue
            elif job.heard and not job.is_superseded:
                job.heard(event)
        self.progressed.emit()

    def _finish(self, outcome: tuple[Any, Exception | None]) -> None:
        self._timer.stop()
        self._drain()
        job = self.jobs.pop(0)
        if self._is_closed:
            return
        if self.jobs:
            self._start()
        try:
            self._answer(job, *outcome)
        finally:
            self.changed.emit()

    def _answer(self, job: Job[Any], result: Any, error: Exception | None) -> None:
        if job.is_superseded:
            return
        if error is None:
            job.done(result)
            return
        if isinstance(error, DownloadNotAgreed) and DownloadNotAgreed not in job.explains:
            self.download_needed.emit(job, error)
            return
        if job.stopped:
            job.stopped(error)
        if not isinstance(error, (Cancelled, *job.explains)):
            self.failed.emit(job, error)
