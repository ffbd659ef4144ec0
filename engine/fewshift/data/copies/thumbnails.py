"""The small pictures that the search compares, and the cache file that keeps the smallest."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from PIL import Image

from fewshift.data.copies.alignment import Floats
from fewshift.data.dataset import Ids
from fewshift.data.index import PhotoChanged, read_unchanged
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_batches, map_ahead
from fewshift.storage.database import database
from fewshift.storage.home import cache_folder

_FILE = "copies-v1.sqlite"
"""Its version goes up with any change in how copies are found."""
_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (key INTEGER PRIMARY KEY, checksum INTEGER, value BLOB);"
    for table in ("sketches", "groups")
)
_SIDE = 64
_SKETCH_SIDE = 32
_COLOUR_SIDE = 8
_SKETCH_BYTES = _SKETCH_SIDE**2 + 3 * _COLOUR_SIDE**2
_MOST_PICTURES_HELD = 4096

_held: dict[int, NDArray[np.uint8]] = {}
_holding = threading.Lock()


class Thumbnails:
    """Of some photos, by row. One that has changed or gone is blank, and so matches nothing."""

    def __init__(self, paths: Sequence[str], digests: Ids, context: JobContext) -> None:
        self._paths, self._context = paths, context
        self.digests = digests
        self.lost: set[int] = set()
        """The digests of those that could not be read. No verdict on them is kept."""

    def pictures(self, rows: Ids) -> Floats:
        """``[rows, 3, side, side]``"""
        read = self._read(rows)
        blank = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        pixels = np.stack([read.get(digest, blank) for digest in self.digests[rows].tolist()])
        return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)

    def sketches(self, rows: Ids) -> tuple[Floats, Floats]:
        """``[rows, side, side]`` in grey, and coarser ``[rows, side, side, 3]`` in colour."""
        digests = self.digests[rows].tolist()
        known = recall("sketches", [*set(digests)])
        new = rows[[digest not in known for digest in digests]]
        made = {digest: _sketch(picture) for digest, picture in self._read(new).items()}
        remember("sketches", made)
        known |= made
        joined = b"".join(known.get(digest, bytes(_SKETCH_BYTES)) for digest in digests)
        levels = np.frombuffer(joined, np.uint8).reshape(len(rows), -1).astype(np.float32)
        grey, colour = np.split(levels, [_SKETCH_SIDE**2], axis=1)
        return (
            grey.reshape(-1, _SKETCH_SIDE, _SKETCH_SIDE),
            colour.reshape(-1, _COLOUR_SIDE, _COLOUR_SIDE, 3),
        )

    def _read(self, rows: Ids) -> dict[int, NDArray[np.uint8]]:
        read: dict[int, NDArray[np.uint8]] = {}
        for batch in map_ahead(self._read_batch, in_batches(np.unique(rows).tolist(), 8)):
            self._context.check()
            read |= batch
        with _holding:
            _held.update(read)
            for digest in [*_held][:-_MOST_PICTURES_HELD]:
                del _held[digest]
        return read

    def _read_batch(self, rows: Sequence[int]) -> dict[int, NDArray[np.uint8]]:
        read = {}
        for row in rows:
            path, digest = self._paths[row], int(self.digests[row])
            if (picture := _held.get(digest)) is not None:
                read[digest] = picture
            elif Path(path).is_file():
                with suppress(PhotoChanged):
                    image = read_unchanged(path, digest, 2 * _SIDE)
                    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3)
                    read[digest] = np.asarray(small)
            if digest not in read:
                self.lost.add(digest)
        return read


def _sketch(picture: NDArray[np.uint8]) -> bytes:
    image = Image.fromarray(picture)
    grey = image.convert("L").reduce(_SIDE // _SKETCH_SIDE)
    return grey.tobytes() + image.reduce(_SIDE // _COLOUR_SIDE).tobytes()


def recall(table: str, keys: Sequence[int]) -> dict[int, bytes]:
    found = {}
    with suppress(FewshiftError, OSError), database(cache_folder() / _FILE, _SCHEMA) as connection:
        for batch in in_batches(keys, 900):
            query = f"SELECT * FROM {table} WHERE key IN ({','.join('?' * len(batch))})"
            for key, checksum, value in connection.execute(query, batch):
                if isinstance(value, bytes) and checksum == _checksum(key, value):
                    found[key] = value
    return found


def remember(table: str, values: Mapping[int, bytes]) -> None:
    # The cache only saves time, so a full disk must not stop the job.
    if rows := [(key, _checksum(key, value), value) for key, value in values.items()]:
        with suppress(FewshiftError, OSError), database(cache_folder() / _FILE, _SCHEMA) as cache:
            cache.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", rows)


def _checksum(key: int, value: bytes) -> int:
    return xxhash.xxh32_intdigest(value) ^ key
