"""Writes that either finish or leave no trace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewshift.errors import explaining
from fewshift.storage.claims import draft_beside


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
        draft.replace(target)


def discard(path: Path) -> None:
    """Remove a file or a folder, so that nobody sees part of it."""
    with suppress(FileNotFoundError), draft_beside(path) as draft:
        path.replace(draft)
