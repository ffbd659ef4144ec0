"""Writes that either finish or leave no trace."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a hidden path beside ``target``, and rename it to ``target`` if the block succeeds.

    The block makes a file or a folder there. A file replaces an existing one; a folder never
    replaces one that has content.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
        elif target.is_dir():
            target.rmdir()
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)
