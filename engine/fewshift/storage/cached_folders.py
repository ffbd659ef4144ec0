"""Folders that are made once, whole, however many jobs ask for them at the same time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from fewshift.jobs import JobContext
from fewshift.storage.atomic import discard, staged
from fewshift.storage.cache import trim_cache
from fewshift.storage.checksums import is_intact, write_checksum
from fewshift.storage.locks import hold, taking_turns

Fill = Callable[[Path], None]


def make_once(target: Path, fill: Fill, context: JobContext) -> Path:
    """Return ``target``, first calling ``fill`` on an empty draft of it if it does not exist."""
    if not target.is_dir():
        with _turn(target, context):
            if not target.is_dir():
                with staged(target) as draft:
                    draft.mkdir()
                    fill(draft)
    return target


def cached_folder(
    target: Path,
    fill: Fill,
    context: JobContext,
    *,
    origin: Path | None = None,
    owner: object | None = None,
) -> Path:
    """`make_once` for the cache: damage makes it afresh, and it stays while ``owner`` exists.

    Without an owner it stays while this process lives. It also stays once ``origin`` is gone.
    """
    hold(target, owner)
    if not is_intact(target):
        with _turn(target, context):
            if not is_intact(target):
                with staged(target, flush=False) as draft:  # A power cut fails the checksum.
                    draft.mkdir()
                    fill(draft)
                    write_checksum(draft, str(origin or ""))
                    discard(target)
        trim_cache()
    return target


def _turn(target: Path, context: JobContext) -> AbstractContextManager[None]:
    lock_file = target.with_name(f".{target.name}.lock")
    return taking_turns(lock_file, "Waiting for another job", context)
