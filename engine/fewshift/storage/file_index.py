"""What each file holds, remembered so that an unchanged file costs one ``stat``."""

import hashlib
import os
import sqlite3
import stat
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_batches
from fewshift.storage.database import database
from fewshift.storage.home import cache_folder
from fewshift.storage.stamps import settled_stamp, stamp_of

_INDEX_FILE = "files-v3.sqlite"
_FORMAT_1_INDEX_FILE = "files-v2.sqlite"
"""Kept by the releases that wrote projects of format 1."""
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
            stamp = settled_stamp(str(path))
            digest = content_digest(file)
    except OSError as error:
        raise FewshiftError(f"Cannot read {path}: {access_problem(error)}.") from error
    remember("files", [(path_key(str(path)), stamp, digest)])
    return digest


def file_digests(paths: Sequence[str], context: JobContext) -> list[int]:
    """`file_digest` for many files, most of which have been checked as images."""
    digests = []
    for path, known in zip(paths, recall("images", paths), strict=True):
        context.check()
        digests.append(known if isinstance(known, int) else file_digest(Path(path)))
    return digests


def digest_name(path: Path) -> str:
    """`file_digest` as a name for what is made from the file."""
    return f"{file_digest(path) % 2**64:016x}"


def read_digest(path: Path) -> int | None:
    """From the file itself, never from the index. None if it cannot be opened."""
    with suppress(OSError, ValueError), open_file(path) as file:
        return content_digest(file)
    return None


def content_digest(file: BinaryIO) -> int:
    state = hashlib.file_digest(file, xxhash.xxh3_64)  # type: ignore[call-overload]
    return int.from_bytes(state.digest(), signed=True)


# Plain os calls: building a Path for each of 500,000 files takes longer than all the rest.
def path_key(path: str) -> bytes:
    return os.path.abspath(path).encode(errors="surrogatepass")  # noqa: PTH100


def recall(table: str, paths: Sequence[str]) -> list[Result | None]:
    rows = zip(paths, _stored(table, paths), strict=True)
    return [None if row is None else _if_unchanged(path, *row) for path, row in rows]


def last_seen(paths: Sequence[str]) -> dict[str, int]:
    """The digest that each image had when an earlier release last read it."""
    if not (cache_folder() / _FORMAT_1_INDEX_FILE).exists():
        return {}
    stored = _stored("images", paths, _FORMAT_1_INDEX_FILE)
    rows = ((path, *row) for path, row in zip(paths, stored, strict=True) if row)
    return {
        path: digest
        for path, stamp, digest in rows
        if isinstance(digest, int) and str(stamp).endswith(f" {digest}")
    }


def _stored(
    table: str, paths: Sequence[str], file: str = _INDEX_FILE
) -> list[tuple[str, Result] | None]:
    keys = [path_key(path) for path in paths]
    stored: dict[bytes, tuple[str, Result]] = {}
    with suppress(FewshiftError, OSError), _index(file) as connection:
        for batch in in_batches(keys, _ROWS_PER_QUERY):
            query = f"SELECT * FROM {table} WHERE path IN ({','.join('?' * len(batch))})"
            stored.update((row[0], row[1:]) for row in connection.execute(query, batch))
    return [*map(stored.get, keys)]


def _if_unchanged(path: str, stamp: str, result: Result) -> Result | None:
    try:
        return result if f"{stamp_of(path)} {result}" == stamp else None
    except (OSError, ValueError):
        return None


def remember(table: str, rows: Sequence[Row]) -> None:
    # The index only saves time, so a full disk must not stop the job.
    # The stamp repeats the result, so that damage to either voids the row.
    if stamped := [(key, f"{stamp} {result}", result) for key, stamp, result in rows if stamp]:
        with suppress(FewshiftError, OSError), _index() as connection:
            connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", stamped)


def _index(file: str = _INDEX_FILE) -> AbstractContextManager[sqlite3.Connection]:
    return database(cache_folder() / file, _SCHEMA)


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
