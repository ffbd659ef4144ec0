"""Word vectors on disk, looked up without loading them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewshift.storage.database import database

Vector = NDArray[np.float32]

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
