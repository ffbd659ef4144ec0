"""The feature cache: one SQLite file per set of weights, preprocessing and precision."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from fewshift.runtime.parallel import in_batches
from fewshift.storage.cache import trim_cache
from fewshift.storage.database import DamagedCache, database
from fewshift.storage.home import cache_folder
from fewshift.storage.locks import hold

FORMAT_VERSION = 3
"""Also raised when some files come to be read differently, which leaves runs valid."""

_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} "
    "(digest INTEGER PRIMARY KEY, side INTEGER, checksum BLOB, data BLOB);"
    for table in ("pooled", "maps")
)
_ROWS_PER_QUERY = 500
_SECONDS_PER_WRITE = 1.0
_BYTES_PER_WRITE = 2**24
_WRITES_PER_TRIM = 16

Features = NDArray[np.float16] | NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Batch:
    digests: Sequence[int]
    pooled: NDArray[np.float32]
    """``[n, 1, 1, channels]``"""
    maps: NDArray[np.float16] | None = None
    """``[n, side, side, channels]``"""


class FeatureStore:
    """Features by image digest: pooled vectors in fp32, and maps in fp16."""

    def __init__(self, key: str) -> None:
        self.path: Path = cache_folder("features") / f"{key}.v{FORMAT_VERSION}.sqlite"
        hold(self.path, self)

    def present(self, digests: Sequence[int], *, maps: bool) -> set[int]:
        with suppress(DamagedCache):
            return {row[0] for row in self._select("digest", sorted(digests), maps)}
        return set()

    @contextmanager
    def writing(self) -> Iterator[Callable[[Batch], None]]:
        """Take batches, and write them a second's worth at a time and however the block ends."""
        waiting: list[Batch] = []
        writes, written_at = 0, time.monotonic()

        def add(batch: Batch) -> None:
            nonlocal writes, written_at
            waiting.append(batch)
            size = len(waiting) * (batch.pooled if batch.maps is None else batch.maps).nbytes
            if size > _BYTES_PER_WRITE or time.monotonic() - written_at > _SECONDS_PER_WRITE:
                batches, waiting[:] = waiting.copy(), []
                self.write(*batches)
                writes, written_at = writes + 1, time.monotonic()
                if writes % _WRITES_PER_TRIM == 0:
                    trim_cache()

        try:
            yield add
        finally:
            if waiting:
                self.write(*waiting)

    def write(self, *batches: Batch) -> None:
        with database(self.path, _SCHEMA) as connection:
            for batch in batches:
                for table, rows in (("pooled", batch.pooled), ("maps", batch.maps)):
                    if rows is not None:
                        query = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)"
                        connection.executemany(query, map(_row, batch.digests, rows))

    def read(self, digests: Sequence[int], *, maps: bool) -> Features:
        """Return ``[n, side, side, channels]``, where pooled vectors have a side of 1.

        Raises `DamagedCache` unless every row is there as it was written.
        """
        places: dict[int, list[int]] = {}
        for place, digest in enumerate(digests):
            places.setdefault(digest, []).append(place)
        values, side, damaged = bytearray(), 0, []
        # In the file's own order, which reads each page once.
        rows = self._select("digest, side, checksum, data", sorted(places), maps)
        with closing(rows):
            for row in rows:
                if _is_sound(*row):
                    digest, side, _, data = row
                    values = values or bytearray(len(data) * len(digests))
                    for place in places.pop(digest, ()):
                        values[place * len(data) : (place + 1) * len(data)] = data
                else:
                    damaged.append(row[0])
        if places:
            self._forget(damaged, maps)
            raise DamagedCache(self.path)
        array = np.frombuffer(values, np.float16) if maps else np.frombuffer(values, np.float32)
        return array.reshape(len(digests), side, side, -1)

    def _forget(self, digests: Sequence[int], maps: bool) -> None:
        query = f"DELETE FROM {'maps' if maps else 'pooled'} WHERE digest = ?"
        with database(self.path, _SCHEMA) as connection:
            connection.executemany(query, [(digest,) for digest in digests])

    def _select(
        self, columns: str, digests: Sequence[int], maps: bool
    ) -> Generator[tuple[Any, ...], None, None]:
        table = "maps" if maps else "pooled"
        with database(self.path, _SCHEMA) as connection:
            for chunk in in_batches(digests, _ROWS_PER_QUERY):
                marks = ",".join("?" * len(chunk))
                yield from connection.execute(
                    f"SELECT {columns} FROM {table} WHERE digest IN ({marks})", chunk
                ).fetchall()


def _row(digest: int, values: Features) -> tuple[int, int, bytes, bytes]:
    data = values.tobytes()
    return digest, len(values), _checksum(digest, len(values), data), data


def _checksum(digest: int, side: int, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(data, (digest + side) % 2**64)


def _is_sound(digest: int, side: object, checksum: object, data: object) -> bool:
    if not isinstance(side, int) or not isinstance(data, bytes):
        return False
    return checksum == _checksum(digest, side, data)
