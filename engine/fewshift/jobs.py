"""How a running job reports, and how it learns that it should stop.

A job is a plain function with a ``context`` argument. The command line and the window differ
only in the listener that they give the context.
"""

import threading
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from fewshift.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """``done`` of ``total`` units of a stage are finished; a total of 0 means unknown."""

    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class CurvePoint:
    """Training values at one step: each loss term and ``total``, or ``validation``."""

    stage: str
    step: int
    values: Mapping[str, float]


@dataclass(frozen=True)
class Note:
    """Something that the user should know, such as how classes were split."""

    text: str


@dataclass(frozen=True)
class Partial:
    """An unfinished result that is already worth showing, of the type that the job returns."""

    value: object


Event = Progress | CurvePoint | Note | Partial


class JobContext:
    """Passes a job's events to a listener, on the job's own thread."""

    def __init__(self, listener: Callable[[Event], None] | None = None) -> None:
        self._listener = listener
        self._cancelled = threading.Event()
        self.agreed_downloads: Container[str] | None = None
        """If set, the only repositories of the Hub that the job may download from."""

    def cancel(self) -> None:
        """Ask the job to stop at its next report. Safe from any thread."""
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def report(self, event: Event) -> None:
        self.check()
        if self._listener is not None:
            self._listener(event)

    def also_telling(self, listener: Callable[[Event], None]) -> "JobContext":
        """A context for part of this job, whose events reach ``listener`` first."""

        def tell(event: Event) -> None:
            listener(event)
            self.report(event)

        part = JobContext(tell)
        part._cancelled, part.agreed_downloads = self._cancelled, self.agreed_downloads
        return part

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.report(Progress(stage, done, total))

    def note(self, text: str) -> None:
        self.report(Note(text))


class _Quiet(JobContext):
    def cancel(self) -> None:
        raise TypeError("The default context is shared; pass a JobContext of your own to cancel.")


QUIET: JobContext = _Quiet()
