"""The progress of a training, in a hidden file beside its future run, for a window to follow.

The file is JSON lines: the format's version, and then one event a line.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fewshift.errors import FewshiftError, explaining
from fewshift.jobs import CurvePoint, Event, JobContext, Progress
from fewshift.models.runs import Run, is_run, open_run
from fewshift.storage.locks import TRAINING_SUFFIX, remove_leftovers, temporary

FORMAT_VERSION = 1
_HEADER = json.dumps({"format": FORMAT_VERSION}).encode() + b"\n"
_EVENTS = {kind.__name__: kind for kind in (CurvePoint, Progress)}
_SECONDS_BETWEEN_LOOKS = 0.2


def is_training(run: Path) -> bool:
    return bool(run.name) and _file(run).is_file() and not is_run(run)


def trainings_in(folder: Path) -> list[Path]:
    """The runs that are to appear there."""
    files = sorted(folder.glob(f".*{TRAINING_SUFFIX}"))
    return [folder / file.name[1:].removesuffix(TRAINING_SUFFIX) for file in files]


@contextmanager
def published(run: Path) -> Iterator[Callable[[Event], None]]:
    file, progress_at = _file(run), 0.0

    def publish(event: Event) -> None:
        nonlocal progress_at
        if isinstance(event, Progress) and time.monotonic() - progress_at > _SECONDS_BETWEEN_LOOKS:
            progress_at = time.monotonic()
        elif not isinstance(event, CurvePoint):
            return
        with suppress(OSError):  # Nobody may be watching, so it must not stop the training.
            lines.write(json.dumps([type(event).__name__, asdict(event)]).encode() + b"\n")

    with ExitStack() as stack:
        with explaining(f"write {run}"):
            file.parent.mkdir(parents=True, exist_ok=True)
            remove_leftovers()  # Done later, it would take this lock for a killed training's.
            try:
                lock = stack.enter_context(_lock(run, timeout=1))
            except Timeout:
                raise FewshiftError(
                    f"Another training is writing {run}. Choose a new folder, or wait for it."
                ) from None
            for path in (Path(lock.lock_file), file):
                stack.enter_context(temporary(path))
            lines = stack.enter_context(file.open("wb", buffering=0))
            lines.write(_HEADER)
        yield publish


def follow_training(run: Path, context: JobContext) -> Run:
    """Report another process's training as this job's own, and return its run."""
    file, position = _file(run), 0
    while not is_run(run):
        context.check()
        # Opened each time, since Windows cannot remove a file that is open.
        with suppress(FileNotFoundError), file.open("rb") as lines:
            position = position if position <= file.stat().st_size else 0  # It began again.
            lines.seek(position)
            for line in lines:
                if line.endswith(b"\n"):
                    _report(line, position == 0, file, context)
                    position += len(line)
        if not _is_running(run) and not is_run(run):
            raise FewshiftError(
                f"The training of {run.name} stopped early. Run its command again to continue."
            )
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    return open_run(run)


def _report(line: bytes, is_first: bool, file: Path, context: JobContext) -> None:
    if is_first and line != _HEADER:
        raise FewshiftError(f"{file} is not from this version of Fewshift.")
    with suppress(ValueError, KeyError, TypeError):
        kind, values = json.loads(line)
        context.report(_EVENTS[kind](**values))


def _is_running(run: Path) -> bool:
    if not _file(run).exists():
        return False
    with suppress(OSError), _lock(run, timeout=0):  # Held, or in a folder that is read-only here.
        return False
    return True


def _lock(run: Path, timeout: float) -> BaseFileLock:
    return FileLock(f"{_file(run)}.lock", timeout=timeout)


def _file(run: Path) -> Path:
    run = run.absolute()
    return run.with_name(f".{run.name}{TRAINING_SUFFIX}")
