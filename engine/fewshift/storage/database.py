"""The SQLite files of the cache. SQLite makes writes atomic and lets processes share them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def database(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """Open ``path`` for one transaction, creating the tables of ``schema`` if they are missing."""
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        connection.executescript(f"PRAGMA page_size = 16384; {schema}")
        with connection:
            yield connection
