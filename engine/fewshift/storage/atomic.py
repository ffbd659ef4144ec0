"""Writes that either finish or leave no trace."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewshift.errors import FewshiftError, explaining
from fewshift.storage.locks import draft_beside

_WINDOWS_IN_USE = (5, 32)
"""Access denied, and a sharing violation."""
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1, 1, 1, 2, 2, 2)


@contextmanager
def staged(target: Path, *, flush: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside ``target``, and rename it to ``target`` if the block succeeds.

    The block makes a file or a folder there. A file replaces an existing one; a folder never
    replaces one that has content. Without ``flush``, a power cut may damage the result.
    """
    with explaining(f"write {target}"), draft_beside(target) as draft:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if flush:
            for path in filter(Path.is_file, (draft, *draft.glob("**/*"))):
                with path.open("r+b") as written:
                    os.fsync(written.fileno())
        if draft.is_dir() and target.is_dir():
            target.rmdir()
        move(draft, target)


def discard(path: Path) -> None:
    """Remove a file or a folder, so that nobody sees part of it."""
    with suppress(FileNotFoundError), draft_beside(path) as draft:
        move(path, draft)


def move(source: Path, target: Path) -> None:
    """Rename, replacing a file at ``target``.

    Windows refuses while any program has one of the files open, as virus scanners and the search
    indexer do for a moment after each write.
    """
    for pause in _PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE:
                raise
            time.sleep(pause)
    raise FewshiftError(
        f"Cannot move {source} to {target}: another program has it open, or it is read-only. "
        "Close that program, and try again."
    )
