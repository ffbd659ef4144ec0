"""What each file holds, remembered so that an unchanged file costs one ``stat``."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash
from PIL import Image

from fewshift.data.dataset import Skipped
from fewshift.data.images import (
    UnreadableImage,
    access_problem,
    decode_image,
    open_file,
    require_decodable,
)
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.parallel import in_batches, is_worth_processes, map_ahead
from fewshift.storage.database import database
from fewshift.storage.home import cache_folder

_INDEX_FILE = "files-v2.sqlite"
_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (path BLOB PRIMARY KEY, stamp TEXT, result) WITHOUT ROWID;"
    for table in ("images", "files")
)
_STAGE = "Checking photos"
_ROWS_PER_QUERY = 900
_FILES_PER_SAVE = 1024

_Result = int | str
"""A digest, or why the image cannot be read."""
_Row = tuple[bytes, str, _Result]


class PhotoChanged(FewshiftError):
    """Takes the path alone, so that it comes back from a worker process as it was raised."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has been changed, moved or deleted since it was opened. "
            "Open the data again."
        )


def check_images(paths: Sequence[str], context: JobContext = QUIET) -> list[int | Skipped]:
    """For each path, a digest of its content, or why it cannot be read as an image."""
    results: list[_Result | None] = []
    for batch in in_batches(paths, 8192):
        context.check()
        results += _recall("images", batch)
    new = [row for row, result in enumerate(results) if result is None]
    for row, result in zip(new, _check_new([paths[row] for row in new], context), strict=True):
        results[row] = result
    return [
        result if isinstance(result, int) else Skipped(path, str(result))
        for path, result in zip(paths, results, strict=True)
    ]


def require_unchanged(
    paths: Sequence[str], digests: Sequence[int], context: JobContext = QUIET
) -> None:
    for path, digest, now in zip(paths, digests, check_images(paths, context), strict=True):
        if now != digest:
            raise PhotoChanged(path)


def read_unchanged(path: str, digest: int, size: int) -> Image.Image:
    """`read_image`, for pixels whose results will be filed under ``digest``."""
    with suppress(OSError, UnreadableImage), open_file(path) as file:
        image = decode_image(file, path, size)
        file.seek(0)
        if _digest(file) == digest:
            return image
    with suppress(FewshiftError, OSError), _index() as connection:
        connection.execute("DELETE FROM images WHERE path = ?", (_key(path),))
    raise PhotoChanged(path)


def file_digest(path: Path) -> int:
    """A digest of any file's content, in bounded memory."""
    [known] = _recall("files", [str(path)])
    if isinstance(known, int):
        return known
    try:
        with open_file(path) as file:
            stamp = _settled_stamp(path)
            digest = _digest(file)
    except OSError as error:
        raise FewshiftError(f"Cannot read {path}: {access_problem(error)}.") from error
    _remember("files", [(_key(str(path)), stamp, digest)])
    return digest


def digest_name(path: Path) -> str:
    """`file_digest` as a name for what is made from the file."""
    return f"{file_digest(path) % 2**64:016x}"


def _check_new(paths: Sequence[str], context: JobContext) -> list[_Result]:
    # Handing out small photos one by one costs more than decoding them.
    batches = in_batches(paths, max(1, min(16, len(paths) // 64)))
    checked = map_ahead(_check_all, batches, processes=is_worth_processes(len(paths)))
    rows: list[_Row] = []
    saved = 0
    try:
        for batch in checked:
            rows += batch
            if len(rows) - saved >= _FILES_PER_SAVE:
                _remember("images", rows[saved:])
                saved = len(rows)
            context.progress(_STAGE, len(rows), len(paths))
    finally:
        checked.close()
        _remember("images", rows[saved:])
    return [result for _, _, result in rows]


def _check_all(paths: Sequence[str]) -> list[_Row]:
    return [_check(path) for path in paths]


def _check(path: str) -> _Row:
    try:
        stamp = _settled_stamp(path)
        with open_file(path) as file:
            require_decodable(file, path)
            file.seek(0)
            return _key(path), stamp, _digest(file)
    except UnreadableImage as error:
        return _key(path), stamp, error.reason
    except OSError as error:
        return _key(path), "", access_problem(error)
    except ValueError:
        return _key(path), "", "its name cannot be written in this system's encoding"
    except MemoryError:
        return _key(path), "", "there is not enough free memory to decode it"


def _digest(file: BinaryIO) -> int:
    state = hashlib.file_digest(file, xxhash.xxh3_64)  # type: ignore[call-overload]
    return int.from_bytes(state.digest(), signed=True)


# Plain os calls: building a Path for each of 500,000 files takes longer than all the rest.
def _key(path: str) -> bytes:
    return os.path.abspath(path).encode(errors="surrogatepass")  # noqa: PTH100


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _settled_stamp(path: str | Path) -> str:
    """The stamp, or nothing if the file is so new that another write could leave it the same."""
    status = os.stat(path)  # noqa: PTH116
    in_whole_seconds = status.st_mtime_ns % 10**9 == 0
    clock_tick = 2.0 if in_whole_seconds else 0.02
    age = time.time() - max(status.st_mtime, status.st_ctime)
    return "" if abs(age) < clock_tick else _stamp(status)


def _recall(table: str, paths: Sequence[str]) -> list[_Result | None]:
    keys = [_key(path) for path in paths]
    stored: dict[bytes, tuple[str, _Result]] = {}
    with suppress(FewshiftError, OSError), _index() as connection:
        for batch in in_batches(keys, _ROWS_PER_QUERY):
            query = f"SELECT * FROM {table} WHERE path IN ({','.join('?' * len(batch))})"
            stored.update((row[0], row[1:]) for row in connection.execute(query, batch))
    rows = zip(paths, map(stored.get, keys), strict=True)
    return [None if row is None else _if_unchanged(path, *row) for path, row in rows]


def _if_unchanged(path: str, stamp: str, result: _Result) -> _Result | None:
    try:
        return result if f"{_stamp(os.stat(path))} {result}" == stamp else None  # noqa: PTH116
    except (OSError, ValueError):
        return None


def _remember(table: str, rows: Sequence[_Row]) -> None:
    # The index only saves time, so a full disk must not stop the job.
    # The stamp repeats the result, so that damage to either voids the row.
    if stamped := [(key, f"{stamp} {result}", result) for key, stamp, result in rows if stamp]:
        with suppress(FewshiftError, OSError), _index() as connection:
            connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", stamped)


def _index() -> AbstractContextManager[sqlite3.Connection]:
    return database(cache_folder() / _INDEX_FILE, _SCHEMA)
