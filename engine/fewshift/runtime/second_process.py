"""A second process, for work that would freeze a window even from a worker thread.

Some libraries hold Python's lock for seconds, and tracing takes over the torch modules of every
thread. For a job that serves no window, the work just runs.
"""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from fewshift.jobs import JobContext

T = TypeVar("T")

_IDLE_SECONDS = 120


class SecondProcess:
    """The process starts on first use, and keeps its caches until it has been idle a while."""

    def __init__(self) -> None:
        self._pool: Any = None

    def run(self, work: Callable[[], T], context: JobContext) -> T:
        """``work`` must pickle."""
        if not context.serves_window:
            return work()
        from joblib.externals.loky import ProcessPoolExecutor

        self._pool = self._pool or ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)
        result: T = context.result_of(self._pool.submit(work))
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._pool:
            is_cut_short = error_type is not None
            self._pool.shutdown(wait=is_cut_short, kill_workers=is_cut_short)
