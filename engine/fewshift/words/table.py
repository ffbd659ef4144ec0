"""Word vectors on disk, looked up without loading them all."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from fewshift.jobs import JobContext
from fewshift.storage.database import DamagedCache, database
from fewshift.storage.home import cache_folder
from fewshift.storage.locks import hold

Vector = NDArray[np.float32]

_BATCH = 16
ENCODING = threading.Lock()
"""A thread that imports `transformers` while another does gets a module with no models."""
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (word TEXT PRIMARY KEY, checksum BLOB, data BLOB);"


@dataclass(frozen=True)
class WordTable:
    path: Path

    def write(self, vectors: Iterable[tuple[str, Vector]], *, replace: bool = False) -> None:
        packed = ((word, np.asarray(vector, np.float32).tobytes()) for word, vector in vectors)
        rows = [(word, _checksum(word, data), data) for word, data in packed]
        query = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO vectors VALUES (?, ?, ?)"
        with database(self.path, _SCHEMA) as connection:
            connection.executemany(query, rows)

    def read(self, words: Iterable[str]) -> dict[str, Vector]:
        """A damaged row counts as absent."""
        query = "SELECT checksum, data FROM vectors WHERE word = ?"
        with database(self.path, _SCHEMA) as connection:
            rows = {word: connection.execute(query, (word,)).fetchone() for word in words}
        return {
            word: np.frombuffer(row[1], np.float32)
            for word, row in rows.items()
            if row and isinstance(row[1], bytes) and row[0] == _checksum(word, row[1])
        }


def _checksum(word: str, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(word.encode() + data)


def remembered(
    encoder: str,
    phrases: Sequence[str],
    encode: Callable[[Sequence[str], JobContext], dict[str, Vector]],
    context: JobContext,
) -> dict[str, Vector]:
    """Run ``encode`` only on the phrases that this encoder's cache does not have."""
    table = WordTable(cache_folder("words") / f"{encoder}.v2.sqlite")
    hold(table.path, table)
    known = {}
    with suppress(DamagedCache):
        known = table.read(phrases)
    missing = [phrase for phrase in dict.fromkeys(phrases) if phrase not in known]
    for start in range(0, len(missing), _BATCH):
        context.progress("Encoding names", start, len(missing))
        with ENCODING:
            fresh = encode(missing[start : start + _BATCH], context)
        with suppress(DamagedCache):
            table.write(fresh.items(), replace=True)
        known |= fresh
    return known
