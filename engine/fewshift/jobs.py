"""How a running job reports, and how it learns that it should stop.

A job is a plain function with a ``context`` argument. The command line and the window differ
only in the listener that they give the context.
"""

import threading
from collections.abc import Callable, Container, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from fewshift.errors import Cancelled

T = TypeVar("T")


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


_watched: ContextVar["JobContext | None"] = ContextVar("watched", default=None)


def check_cancelled() -> None:
    """For long work inside a method, which is given no context."""
    if context := _watched.get():
        context.check()


class JobContext:
    """Passes a job's events to a listener, on the job's own thread, and lets it be cancelled.

    Parameters
    ----------
    listener : callable, optional
        Hears each `Progress`, `CurvePoint`, `Note` and `Partial`.
    serves_window : bool, default False
        Whether other threads must stay responsive. Work that would hold Python's lock for
        seconds, such as exporting, then runs in a second process.

    Examples
    --------
    >>> data = fewshift.demo_dataset(fewshift.JobContext(print))
    """

    def __init__(
        self, listener: Callable[[Event], None] | None = None, *, serves_window: bool = False
    ) -> None:
        self.serves_window = serves_window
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

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Let `check_cancelled` in this block answer for this job."""
        token = _watched.set(self)
        try:
            yield
        finally:
            _watched.reset(token)

    def wait_for(self, work: Callable[[], T]) -> T:
        """Run ``work``, which cannot be interrupted, on a thread that Cancel does not wait for.

        Quitting does: a thread that is cut off inside torch aborts the process.
        """
        pool = ThreadPoolExecutor(1)
        future = pool.submit(work)
        pool.shutdown(wait=False)
        return self.result_of(future)

    def result_of(self, future: Future[T]) -> T:
        while not wait([future], timeout=0.1).done:
            self.check()
        return future.result()

    def part(self, listener: Callable[[Event], None] | None = None) -> "JobContext":
        """A context that stops with this job, but whose events go to ``listener`` alone."""
        return _Part(self, listener)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.report(Progress(stage, done, total))

    def note(self, text: str) -> None:
        self.report(Note(text))


class _Part(JobContext):
    def __init__(self, job: JobContext, listener: Callable[[Event], None] | None) -> None:
        super().__init__(listener, serves_window=job.serves_window)
        self._job, self.agreed_downloads = job, job.agreed_downloads

    def check(self) -> None:
        self._job.check()


class _Quiet(JobContext):
    def __repr__(self) -> str:
        return "QUIET"

    def cancel(self) -> None:
        raise TypeError("The default context is shared; pass a JobContext of your own to cancel.")


QUIET: JobContext = _Quiet()
