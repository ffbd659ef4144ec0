"""A value that is computed off the GUI thread when a page asks for it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import SignalInstance

from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job, JobQueue

T = TypeVar("T")


class Derived(Generic[T]):
    """Remembers the answer for one subject, and emits ``changed`` when that arrives or fails."""

    def __init__(self, queue: JobQueue, title: str, changed: SignalInstance) -> None:
        self._queue, self._title, self._changed = queue, title, changed
        self._subject: object = None
        self._value: T | None = None
        self.problem: Notice | None = None

    def get(self, subject: object, work: Callable[[JobContext], T]) -> T | None:
        """None until ``work`` has answered for ``subject``."""
        if subject != self._subject:
            self._subject, self._value, self.problem = subject, None, None
            self._queue.submit(
                Job(
                    self._title,
                    work,
                    self._arrived,
                    key=self._title,
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
            )
        return self._value

    def forget(self) -> None:
        self._subject = self._value = self.problem = None
        self._queue.drop(self._title)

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
