"""What each file holds, remembered so that an unchanged file costs one ``stat``."""

import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash

from fewshift.errors import FewshiftError
from fewshift.runtime.parallel import in_batches
from fewshift.storage.database import database
from fewshift.storage.home import cache_folder

_INDEX_FILE = "files-v3.sqlite"
_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (path BLOB PRIMARY KEY, stamp TEXT, result) WITHOUT ROWID;"
    for table in ("images", "bands", "files")
)
_ROWS_PER_QUERY = 900

Result = int | str
"""A digest, or why the image cannot be read."""
Row = tuple[bytes, str, Result]


def file_digest(path: Path) -> int:
    """A digest of any file's content, in bounded memory."""
    [known] = recall("files", [str(path)])
    if isinstance(known, int):
        return known
    try:
        with open_file(path) as file:
            stamp = settled_stamp(path)
            digest = content_digest(file)
    except OSError as error:
        raise FewshiftError(f"Cannot read {path}: {access_problem(error)}.") from error
    remember("files", [(path_key(str(path)), stamp, digest)])
    return digest


def digest_name(path: Path) -> str:
    """`file_digest` as a name for what is made from the file."""
    return f"{file_digest(path) % 2**64:016x}"


def content_digest(file: BinaryIO) -> int:
    state = hashlib.file_digest(file, xxhash.xxh3_64)  # type: ignore[call-overload]
    return int.from_bytes(state.digest(), signed=True)


# Plain os calls: building a Path for each of 500,000 files takes longer than all the rest.
def path_key(path: str) -> bytes:
    return os.path.abspath(path).encode(errors="surrogatepass")  # noqa: PTH100


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def settled_stamp(path: str | Path) -> str:
    """The stamp, or nothing if the file is so new that another write could leave it the same."""
    status = os.stat(path)  # noqa: PTH116
    in_whole_seconds = status.st_mtime_ns % 10**9 == 0
    clock_tick = 2.0 if in_whole_seconds else 0.02
    age = time.time() - max(status.st_mtime, status.st_ctime)
    return "" if abs(age) < clock_tick else _stamp(status)


def recall(table: str, paths: Sequence[str]) -> list[Result | None]:
    keys = [path_key(path) for path in paths]
    stored: dict[bytes, tuple[str, Result]] = {}
    with suppress(FewshiftError, OSError), _index() as connection:
        for batch in in_batches(keys, _ROWS_PER_QUERY):
            query = f"SELECT * FROM {table} WHERE path IN ({','.join('?' * len(batch))})"
            stored.update((row[0], row[1:]) for row in connection.execute(query, batch))
    rows = zip(paths, map(stored.get, keys), strict=True)
    return [None if row is None else _if_unchanged(path, *row) for path, row in rows]


def _if_unchanged(path: str, stamp: str, result: Result) -> Result | None:
    try:
        return result if f"{_stamp(os.stat(path))} {result}" == stamp else None  # noqa: PTH116
    except (OSError, ValueError):
        return None


def remember(table: str, rows: Sequence[Row]) -> None:
    # The index only saves time, so a full disk must not stop the job.
    # The stamp repeats the result, so that damage to either voids the row.
    if stamped := [(key, f"{stamp} {result}", result) for key, stamp, result in rows if stamp]:
        with suppress(FewshiftError, OSError), _index() as connection:
            connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", stamped)


def _index() -> AbstractContextManager[sqlite3.Connection]:
    return database(cache_folder() / _INDEX_FILE, _SCHEMA)


def open_file(path: str | Path) -> BinaryIO:
    """Open a regular file; a pipe or a device would block for ever."""
    file = Path(path)
    if not stat.S_ISREG(file.stat().st_mode):
        raise OSError("it is not a file")
    return file.open("rb")


def access_problem(error: OSError) -> str:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "the file is missing"
    return (error.strerror or str(error)).lower()


def forget(table: str, path: str) -> None:
    with suppress(FewshiftError, OSError), _index() as connection:
        connection.execute(f"DELETE FROM {table} WHERE path = ?", (path_key(path),))
