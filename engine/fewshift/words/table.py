"""Word vectors on disk, looked up without loading them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewshift.jobs import JobContext
from fewshift.storage.database import database
from fewshift.storage.home import cache_folder

Vector = NDArray[np.float32]

_BATCH = 16
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (word TEXT PRIMARY KEY, data BLOB);"


@dataclass(frozen=True)
class WordTable:
    path: Path

    def write(self, vectors: Iterable[tuple[str, Vector]]) -> None:
        rows = [(word, np.asarray(vector, np.float32).tobytes()) for word, vector in vectors]
        with database(self.path, _SCHEMA) as connection:
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def read(self, words: Iterable[str]) -> dict[str, Vector]:
        query = "SELECT data FROM vectors WHERE word = ?"
        with database(self.path, _SCHEMA) as connection:
            rows = {word: connection.execute(query, (word,)).fetchone() for word in words}
        return {word: np.frombuffer(row[0], np.float32) for word, row in rows.items() if row}


def remembered(
    encoder: str,
    phrases: Sequence[str],
    encode: Callable[[Sequence[str], JobContext], dict[str, Vector]],
    context: JobContext,
) -> dict[str, Vector]:
    """Run ``encode`` only on the phrases that this encoder's cache does not have."""
    table = WordTable(cache_folder("words") / f"{encoder}.v1.sqlite")
    known = table.read(phrases)
    missing = [phrase for phrase in dict.fromkeys(phrases) if phrase not in known]
    for start in range(0, len(missing), _BATCH):
        context.progress("Encoding names", start, len(missing))
        fresh = encode(missing[start : start + _BATCH], context)
        table.write(fresh.items())
        known |= fresh
    return known
