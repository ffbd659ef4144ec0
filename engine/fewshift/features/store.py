"""The feature cache: one SQLite file per set of weights, preprocessing and precision."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewshift.storage.database import database
from fewshift.storage.home import cache_folder

FORMAT_VERSION = 1

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS pooled (digest INTEGER PRIMARY KEY, side INTEGER, data BLOB);
    CREATE TABLE IF NOT EXISTS maps (digest INTEGER PRIMARY KEY, side INTEGER, data BLOB);
"""
_ROWS_PER_QUERY = 500

Features = NDArray[np.float16] | NDArray[np.float32]


class FeatureStore:
    """Features by image digest: pooled vectors in fp32, and maps in fp16."""

    def __init__(self, key: str) -> None:
        self.path: Path = cache_folder("features") / f"{key}.v{FORMAT_VERSION}.sqlite"

    def present(self, digests: Sequence[int], *, maps: bool) -> set[int]:
        return {row[0] for row in self._select("digest", digests, maps)}

    def write(self, digests: Sequence[int], features: NDArray[np.float16], *, maps: bool) -> None:
        """Store ``[n, side, side, channels]`` features, pooled and, if asked, whole."""
        tables: dict[str, Features] = {"pooled": features.mean((1, 2), np.float32, keepdims=True)}
        if maps:
            tables["maps"] = features
        with database(self.path, _SCHEMA) as connection:
            for table, rows in tables.items():
                connection.executemany(
                    f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?)",
                    [
                        (key, len(row), row.tobytes())
                        for key, row in zip(digests, rows, strict=True)
                    ],
                )

    def read(self, digests: Sequence[int], *, maps: bool) -> Features:
        """Return ``[n, side, side, channels]``, where pooled vectors have a side of 1."""
        found = {row[0]: row[1:] for row in self._select("digest, side, data", digests, maps)}
        side = found[digests[0]][0]
        joined = bytearray().join(found[digest][1] for digest in digests)
        values = np.frombuffer(joined, np.float16) if maps else np.frombuffer(joined, np.float32)
        return values.reshape(len(digests), side, side, -1)

    def _select(self, columns: str, digests: Sequence[int], maps: bool) -> list[tuple[Any, ...]]:
        table = "maps" if maps else "pooled"
        rows = []
        with database(self.path, _SCHEMA) as connection:
            for start in range(0, len(digests), _ROWS_PER_QUERY):
                chunk = digests[start : start + _ROWS_PER_QUERY]
                marks = ",".join("?" * len(chunk))
                rows += connection.execute(
                    f"SELECT {columns} FROM {table} WHERE digest IN ({marks})", chunk
                ).fetchall()
        return rows
