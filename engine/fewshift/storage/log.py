"""The log of errors that nobody expected."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from fewshift.storage.home import data_folder

_MOST_BYTES = 2**20


def log_file() -> Path:
    return data_folder() / "errors.log"


def log_error(error: BaseException) -> str:
    """Return the details that were logged."""
    details = "".join(traceback.format_exception(error))
    with suppress(OSError):  # A full disk may be the very error.
        path = log_file()
        if path.exists() and path.stat().st_size > _MOST_BYTES:
            path.replace(path.with_suffix(".old.log"))
        with path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"{datetime.now(UTC).isoformat(timespec='seconds')}\n{details}\n")
    return details
