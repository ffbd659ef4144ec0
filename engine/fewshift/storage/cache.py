"""The size of the cache: inspecting it, holding it under its limit, and clearing it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fewshift.errors import FewshiftError, explaining
from fewshift.storage import locks
from fewshift.storage.checksums import read_checksum
from fewshift.storage.home import cache_folder, data_folder
from fewshift.storage.versioned import read_versioned, write_versioned

DEFAULT_LIMIT_GB = 20.0
LIMITS_GB = (0.001, 100_000.0)
_FORMAT_VERSION = 1
_SETTINGS_FILE = "cache-v1.json"
KINDS = {
    "Features": ("features/[!.]*.sqlite", "arrays/[!.]*", "modules/[!.]*", "networks/[!.]*"),
    "Word vectors": ("words/[!.]*",),
    "Quick runs and scores": ("trained/[!.]*", "scores/[!.]*"),
    "Unpacked archives": ("archives-v*/[!.]*",),
    "Demo": ("demo-v*",),
    "File index": ("files-v*.sqlite", "copies-v*.sqlite"),
}


@dataclass(frozen=True)
class CacheUsage:
    folder: Path
    limit_gb: float
    bytes_by_kind: dict[str, int]
    kept_bytes: int
    """What clearing leaves: entries in use, and the photos of an archive that is gone."""

    @property
    def total_bytes(self) -> int:
        return sum(self.bytes_by_kind.values())


@dataclass(frozen=True)
class _Entry:
    kind: str
    path: Path
    size: int
    last_used: float
    is_only_copy: bool


@explaining("read the cache")
def cache_usage() -> CacheUsage:
    """Measure what the cache holds.

    Returns
    -------
    CacheUsage
        With ``folder``, ``limit_gb``, ``total_bytes``, ``bytes_by_kind`` and ``kept_bytes``.

    Examples
    --------
    >>> fewshift.cache_usage().total_bytes
    """
    entries = list(_entries())
    with locks.gate():
        held = locks.held_keys()
    sizes = {kind: sum(entry.size for entry in entries if entry.kind == kind) for kind in KINDS}
    kept = sum(entry.size for entry in entries if _must_stay(entry, held))
    return CacheUsage(cache_folder(), _limit_gb(), sizes, kept)


@explaining("clear the cache")
def clear_cache() -> CacheUsage:
    """Remove all that can be computed again and that no running Fewshift is using.

    Returns
    -------
    CacheUsage
        What is left, as from `cache_usage`.

    Examples
    --------
    >>> fewshift.clear_cache().kept_bytes
    """
    locks.remove_leftovers()
    _shrink_to(-1)
    return cache_usage()


def set_cache_limit(gigabytes: float) -> CacheUsage:
    """Set the size to keep the cache under, and trim it now.

    Parameters
    ----------
    gigabytes : float
        It is remembered for later uses of Fewshift.

    Returns
    -------
    CacheUsage
        What is left, as from `cache_usage`.

    Examples
    --------
    >>> fewshift.set_cache_limit(5).limit_gb
    """
    low, high = LIMITS_GB
    if not low <= gigabytes <= high:
        raise FewshiftError(f"The cache limit must be from {low} to {high:,.0f} GB: {gigabytes}.")
    write_versioned(data_folder() / _SETTINGS_FILE, _FORMAT_VERSION, {"limit_gb": gigabytes})
    trim_cache()
    return cache_usage()


def trim_cache() -> None:
    """Call after adding to the cache, while holding what was added."""
    with suppress(OSError):
        _shrink_to(_limit_gb() * 10**9)


def size_text(size: int) -> str:
    return f"{size / 10**9:,.1f} GB" if size >= 10**9 else f"{math.ceil(size / 10**5) / 10:g} MB"


def _limit_gb() -> float:
    with suppress(FewshiftError, KeyError):
        settings = read_versioned(data_folder() / _SETTINGS_FILE, _FORMAT_VERSION, dict[str, float])
        limit = settings["limit_gb"]
        if LIMITS_GB[0] <= limit <= LIMITS_GB[1]:
            return limit
    return DEFAULT_LIMIT_GB


def _shrink_to(most_bytes: float) -> None:
    entries = sorted(_entries(), key=lambda entry: entry.last_used)
    total = sum(entry.size for entry in entries)
    if total <= most_bytes:
        return
    with locks.draft_beside(cache_folder() / "bin") as bin_folder:
        # Entries are only renamed inside the gate, since deleting a folder may take a minute.
        bin_folder.mkdir()
        with locks.gate():
            held = locks.held_keys()
            for number, entry in enumerate(entries):
                if total > most_bytes and not _must_stay(entry, held):
                    with suppress(OSError):  # Windows refuses a file that is open.
                        entry.path.replace(bin_folder / str(number))
                        total -= entry.size
                        locks.remove(entry.path.with_name(f"{entry.path.name}-journal"))


def _must_stay(entry: _Entry, held: set[str]) -> bool:
    return entry.is_only_copy or locks.hold_key(entry.path) in held


def _entries() -> Iterator[_Entry]:
    root = cache_folder()
    for kind, patterns in KINDS.items():
        for path in (path for pattern in patterns for path in root.glob(pattern)):
            if not path.name.endswith("-journal"):
                with suppress(FileNotFoundError):  # Another process has just cleared it.
                    yield _entry(kind, path)


def _entry(kind: str, path: Path) -> _Entry:
    status = path.stat()
    if record := read_checksum(path):
        is_only_copy = bool(record.origin) and not Path(record.origin).exists()
        return _Entry(kind, path, record.size, status.st_mtime, is_only_copy)
    size = sum(part.stat().st_size for part in (path, *path.glob("**/*")) if part.is_file())
    return _Entry(kind, path, size, status.st_mtime, False)
