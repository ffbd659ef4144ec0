"""Folders that are made once, whole, however many jobs ask for them at the same time."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from fewshift.jobs import JobContext


def make_once(target: Path, fill: Callable[[Path], None], context: JobContext) -> Path:
    """Return ``target``, first calling ``fill`` on an empty draft of it if it does not exist."""
    if target.is_dir():
        return target
    draft = target.with_name(f".{target.name}.work")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            context.check()
    try:
        if not target.is_dir():
            shutil.rmtree(draft, ignore_errors=True)  # Left by a process that was killed.
            draft.mkdir()
            fill(draft)
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()
    return target
