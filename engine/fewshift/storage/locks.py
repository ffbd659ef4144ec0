"""What each running process is writing or reading, so that the others leave it alone.

A process locks one file for as long as it lives, and marks each claim with a small file that
carries the same token. The system frees the lock however the process ends.
"""

import os
import re
import shutil
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import xxhash
from filelock import BaseFileLock, FileLock, Timeout

from fewshift.jobs import JobContext
from fewshift.storage.home import data_folder

TRAINING_SUFFIX = ".fewshift-training"
_DRAFT_NAME = re.compile(rf"\.[0-9a-f]{{12}}\.partial|.*{re.escape(TRAINING_SUFFIX)}(\.lock)?$")
_starting = threading.Lock()
_own: dict[tuple[int, Path], BaseFileLock] = {}


def draft_beside(target: Path) -> AbstractContextManager[Path]:
    """A free hidden path, which is `temporary`."""
    return temporary(target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}"))


@contextmanager
def temporary(draft: Path) -> Iterator[Path]:
    """What is left there is removed now or, after a kill or if it is open, by a later run."""
    marks = []
    with suppress(OSError):  # A full home folder must not stop a save to another disk.
        marks.append(_new_mark("draft"))
        marks[0].write_bytes(os.fsencode(draft.absolute()))
    try:
        yield draft
    finally:
        if remove(draft):
            for mark in marks:
                remove(mark)


def hold(path: Path, owner: object | None = None) -> None:
    """Keep a cache entry from being cleared while ``owner`` exists, or else this process.

    It also counts as the entry's latest use.
    """
    with suppress(OSError):
        mark = _new_mark(hold_key(path), once=owner is None)
        with gate():
            mark.touch()
        if owner is not None:
            weakref.finalize(owner, _release, mark, os.getpid())
        os.utime(path)


def hold_key(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode(f"{path.parent.name}/{path.name}"))


def held_keys() -> set[str]:
    """True until `gate` is released."""
    marks = [mark.name.split(".") for mark in _folder().iterdir()]
    living = set(filter(_is_alive, {mark[0] for mark in marks} - {"gate"}))
    return {mark[-1] for mark in marks if mark[0] in living}


def gate() -> BaseFileLock:
    """Nobody takes a new hold while this is locked."""
    return FileLock(_folder() / "gate.lock", poll_interval=0.002)


@contextmanager
def taking_turns(lock_file: Path, stage: str, context: JobContext) -> Iterator[None]:
    """Wait, under the name ``stage``, for any other job that is inside the same lock."""
    lock = FileLock(lock_file)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            context.progress(stage)
    try:
        yield
    finally:
        lock.release()


def remove_leftovers() -> None:
    """Remove the drafts and the claims of processes that have ended."""
    with gate():
        marks = list(_folder().iterdir())
        tokens = {mark.name.partition(".")[0] for mark in marks} - {"gate"}
        ended = {token for token in tokens if not _is_alive(token)}
    for mark in marks:
        if mark.name.partition(".")[0] in ended:
            with suppress(OSError, ValueError):
                draft = Path(os.fsdecode(mark.read_bytes()))
                if _DRAFT_NAME.match(draft.name):
                    remove(draft)
            remove(mark)


def remove(path: Path) -> bool:
    """Whether it is gone. Windows keeps a file that any program has open."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
    return not os.path.lexists(path)


def _folder() -> Path:
    return data_folder("claims-v1")


def _new_mark(kind: str, *, once: bool = False) -> Path:
    key = os.getpid(), _folder()
    with _starting:
        if key not in _own:
            lock = FileLock(_folder() / f"{uuid.uuid4().hex}.lock", thread_local=False)
            with gate():
                lock.acquire()
            _own.clear()
            _own[key] = lock
            remove_leftovers()
        lock_file = Path(_own[key].lock_file)
    return lock_file.with_suffix(f".{'always' if once else uuid.uuid4().hex[:12]}.{kind}")


def _is_alive(token: str) -> bool:
    lock = FileLock(_folder() / f"{token}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return True
    lock.release()
    return False


def _release(mark: Path, process: int) -> None:
    if process == os.getpid():  # A forked child leaves its parent's holds in place.
        remove(mark)
