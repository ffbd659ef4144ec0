"""What the parts that work in the background start from."""

from collections.abc import Callable
from typing import Generic, TypeVar, cast

from PySide6.QtCore import QObject, Signal, SignalInstance

from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import Event, JobContext, Partial
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job, JobQueue
from fewshift_app.workspace.base.jobs import Jobs

T = TypeVar("T")


class Part(QObject):
    """Holds some state, has the only methods that change it, and says when it has."""

    changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._jobs, self._prompts = jobs, jobs.prompts

    def _start(
        self,
        queue: JobQueue,
        title: str,
        work: Callable[[JobContext], T],
        done: Callable[[T], object],
    ) -> None:
        """Run the part's main job, in place of the last one on ``queue``."""
        queue.submit(Job(title, work, done, self, self._heard, self._stopped, (FewshiftError,)))

    def _heard(self, event: Event) -> None:
        """Takes the main job's notes and partial results."""

    def _stopped(self, error: Exception) -> None:
        """Shows the user why the main job ended early."""


class Derived(Generic[T]):
    """Remembers the answer for one subject, and emits ``changed`` when that arrives or fails."""

    def __init__(self, queue: JobQueue, title: str, changed: SignalInstance) -> None:
        self._queue, self._title, self._changed = queue, title, changed
        self._subject: object = None
        self._value: T | None = None
        self.so_far: T | None = None
        """The latest `Partial` answer."""
        self.problem: Notice | None = None

    def get(self, subject: object, work: Callable[[JobContext], T]) -> T | None:
        """None until ``work`` has answered for ``subject``."""
        if subject != self._subject:
            self._subject, self._value, self.problem = subject, None, None
            self.so_far, explains = None, (FewshiftError,)
            self._queue.submit(
                Job(self._title, work, self._arrived, self, self._heard, self._stopped, explains)
            )
        return self._value

    def forget(self) -> None:
        self._subject = self._value = self.so_far = self.problem = None
        self._queue.drop(self)

    def _heard(self, event: Event) -> None:
        if isinstance(event, Partial):
            self.so_far = cast(T, event.value)
            self._changed.emit()

    def _arrived(self, value: T) -> None:
        self._value = value
        self._changed.emit()

    def _stopped(self, error: Exception) -> None:
        text = "Cancelled." if isinstance(error, Cancelled) else str(error)
        self.problem = Notice(text, {"Try again": self._retry})
        self._changed.emit()

    def _retry(self) -> None:
        self.forget()
        self._changed.emit()
