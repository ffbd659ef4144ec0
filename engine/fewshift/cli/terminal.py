"""A job's progress and notes on standard error."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fewshift.jobs import CurvePoint, Event, JobContext, Note, Progress


class _Display:
    def __init__(self) -> None:
        self._bar: Any = None
        self._stage = ""
        self._said: set[str] = set()

    def show(self, event: Event) -> None:
        from tqdm import tqdm

        if isinstance(event, Note) and event.text not in self._said:
            self._said.add(event.text)
            tqdm.write(event.text, file=sys.stderr)
        elif isinstance(event, Progress):
            if event.stage != self._stage or event.done < self._bar.n:
                self.close()
                self._stage = event.stage
                self._bar = tqdm(
                    desc=event.stage,
                    initial=event.done,
                    unit="",
                    leave=False,
                    delay=0.5,
                    mininterval=0.1 if sys.stderr.isatty() else 10,
                )
            self._bar.total = event.total or None
            self._bar.update(event.done - self._bar.n)
        elif (
            isinstance(event, CurvePoint) and self._bar is not None and "validation" in event.values
        ):
            self._bar.set_postfix_str(f"validation {event.values['validation']:.1f}", refresh=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def terminal_context() -> Iterator[JobContext]:
    """Ctrl+C cancels at the next safe point, so that training can resume. A second one quits."""
    display = _Display()
    context = JobContext(display.show)

    def interrupt(*_: object) -> None:
        context.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, interrupt) if in_main_thread else None
    try:
        yield context
    finally:
        display.close()
        if previous is not None:
            signal.signal(signal.SIGINT, previous)
