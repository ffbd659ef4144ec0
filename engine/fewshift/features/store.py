"""The feature cache: one SQLite file per set of weights, preprocessing and precision."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from fewshift.storage.claims import hold
from fewshift.storage.database import DamagedCache, database
from fewshift.storage.home import cache_folder

FORMAT_VERSION = 2

_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} "
    "(digest INTEGER PRIMARY KEY, side INTEGER, checksum BLOB, data BLOB);"
    for table in ("pooled", "maps")
)
_ROWS_PER_QUERY = 500

Features = NDArray[np.float16] | NDArray[np.float32]


class FeatureStore:
    """Features by image digest: pooled vectors in fp32, and maps in fp16."""

    def __init__(self, key: str) -> None:
        self.path: Path = cache_folder("features") / f"{key}.v{FORMAT_VERSION}.sqlite"
        hold(self.path, self)

    def present(self, digests: Sequence[int], *, maps: bool) -> set[int]:
        with suppress(DamagedCache):
            return {row[0] for row in self._select("digest", digests, maps)}
        return set()

    def write(self, digests: Sequence[int], features: NDArray[np.float16], *, maps: bool) -> None:
        """Store ``[n, side, side, channels]`` features, pooled and, if asked, whole."""
        tables: dict[str, Features] = {"pooled": features.mean((1, 2), np.float32, keepdims=True)}
        if maps:
            tables["maps"] = features
        with database(self.path, _SCHEMA) as connection:
            for table, rows in tables.items():
                side = rows.shape[1]
                connection.executemany(
                    f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)",
                    [
                        (key, side, _checksum(key, side, data), data)
                        for key, data in zip(digests, (row.tobytes() for row in rows), strict=True)
                    ],
                )

    def read(self, digests: Sequence[int], *, maps: bool) -> Features:
        """Return ``[n, side, side, channels]``, where pooled vectors have a side of 1.

        Raises `DamagedCache` unless every row is there as it was written.
        """
        rows = self._select("digest, side, checksum, data", digests, maps)
        found = {row[0]: row for row in rows if _is_sound(*row)}
        if lost := set(digests) - found.keys():
            self._forget(lost, maps)
            raise DamagedCache(self.path)
        side = found[digests[0]][1]
        joined = bytearray().join(found[digest][3] for digest in digests)
        values = np.frombuffer(joined, np.float16) if maps else np.frombuffer(joined, np.float32)
        return values.reshape(len(digests), side, side, -1)

    def _forget(self, digests: set[int], maps: bool) -> None:
        query = f"DELETE FROM {'maps' if maps else 'pooled'} WHERE digest = ?"
        with database(self.path, _SCHEMA) as connection:
            connection.executemany(query, [(digest,) for digest in digests])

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


def _checksum(digest: int, side: int, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(data, (digest + side) % 2**64)


def _is_sound(digest: int, side: object, checksum: object, data: object) -> bool:
    if not isinstance(side, int) or not isinstance(data, bytes):
        return False
    return checksum == _checksum(digest, side, data)
