"""The SQLite files of the cache. SQLite makes writes atomic and lets processes share them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fewshift.errors import FewshiftError, explaining
from fewshift.storage.locks import remove

_FAULTS_OF_THE_MACHINE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
}


class DamagedCache(FewshiftError):
    """The damaged part has been removed, so computing it again will work."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"The cache file {path} was damaged. Try again, and check the disk.")


@contextmanager
def database(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """Open ``path`` for one transaction, creating the tables of ``schema`` if they are missing."""
    try:
        with explaining(f"write {path}"), closing(sqlite3.connect(path, timeout=60)) as connection:
            connection.executescript(f"PRAGMA page_size = 16384; {schema}")
            with connection:
                yield connection
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        # Damage has many names: a flipped byte can rename a column or make the file read-only.
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _FAULTS_OF_THE_MACHINE:
            raise FewshiftError(
                f"Cannot use the cache file {path} ({error}). Check the free disk space and the "
                "folder's permissions, and try again."
            ) from error
        remove_database(path)
        raise DamagedCache(path) from error


def remove_database(path: Path) -> None:
    remove(path.with_name(f"{path.name}-journal"))
    remove(path)
