"""A record inside a cached folder, which shows whether the folder is still as it was made."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import xxhash

from fewshift.errors import FewshiftError
from fewshift.storage.file_index import file_digest
from fewshift.storage.versioned import read_versioned, write_versioned

CHECKSUM_FILE = ".seal.json"
_FORMAT_VERSION = 1
_MOST_FILES_READ = 2000
"""A larger folder is judged by its files' sizes and dates, to keep opening it quick."""
_SMALL_BYTES = 2**20


@dataclass(frozen=True)
class FolderChecksum:
    checksum: str
    size: int
    origin: str
    """The file that the folder was made from, if it would be lost along with that."""


def write_checksum(folder: Path, origin: str = "") -> None:
    write_versioned(
        folder / CHECKSUM_FILE, _FORMAT_VERSION, asdict(FolderChecksum(*_measure(folder), origin))
    )


def read_checksum(folder: Path) -> FolderChecksum | None:
    with suppress(FewshiftError):
        return read_versioned(folder / CHECKSUM_FILE, _FORMAT_VERSION, FolderChecksum)
    return None


def is_intact(folder: Path) -> bool:
    stored = read_checksum(folder)
    with suppress(OSError, FewshiftError):
        return stored is not None and (stored.checksum, stored.size) == _measure(folder)
    return False


def _measure(folder: Path) -> tuple[str, int]:
    files = sorted(_files(str(folder)), key=lambda entry: entry.path)
    state, total = xxhash.xxh3_64(), 0
    for entry in files:
        status = entry.stat()
        if len(files) > _MOST_FILES_READ:
            content = status.st_mtime_ns
        elif status.st_size > _SMALL_BYTES:
            content = file_digest(Path(entry))
        else:
            content = xxhash.xxh3_64_intdigest(Path(entry).read_bytes())
        name = entry.path.removeprefix(str(folder)).replace(os.sep, "/")
        state.update(os.fsencode(f"{name} {status.st_size} {content}\n"))
        total += status.st_size
    return state.hexdigest(), total


def _files(folder: str) -> Iterator[os.DirEntry[str]]:
    """Without hidden files, which a file manager may add."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in entries:
        yield from _files(entry.path) if entry.is_dir(follow_symlinks=False) else [entry]
