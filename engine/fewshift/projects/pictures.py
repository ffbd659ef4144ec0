"""Which picture each of a project's paths stood for when it was added or answered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewshift.data.index import check_images
from fewshift.jobs import JobContext
from fewshift.storage.checksums import read_checksum
from fewshift.storage.home import cache_folder


@dataclass(frozen=True)
class Pictures:
    digests: Mapping[str, int] = field(default_factory=dict)
    """Of the content, by path."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """A picture whose file now holds another goes by a `stand_in`. This gives its last path."""
    archives: tuple[str, ...] = ()
    """The files that photos in the cache were unpacked from."""


def stand_in(path: str, digest: int) -> str:
    """A path with no file, under which a replaced picture keeps its answer, class and tag."""
    return f"{path} (replaced {digest % 2**64:016x})"


def with_digests(pictures: Pictures, digests: Mapping[str, int]) -> Pictures:
    if not digests:
        return pictures
    return with_archives(replace(pictures, digests={**pictures.digests, **digests}), digests)


def with_archives(pictures: Pictures, paths: Iterable[str]) -> Pictures:
    """Record where those of ``paths`` that lie in the cache were unpacked from."""
    records = map(read_checksum, sorted(cache_entries(paths)))
    origins = (record.origin for record in records if record and record.origin)
    archives = tuple(dict.fromkeys((*pictures.archives, *origins)))
    return pictures if archives == pictures.archives else replace(pictures, archives=archives)


def with_unseen(pictures: Pictures, paths: Iterable[str]) -> Pictures:
    """Record what those of ``paths`` hold that have no digest yet."""
    unseen = [path for path in paths if path not in pictures.digests]
    checked = zip(unseen, check_images(unseen), strict=True)
    return with_digests(pictures, {path: now for path, now in checked if isinstance(now, int)})


def differs(pictures: Pictures, paths: Iterable[str], context: JobContext) -> bool:
    """Whether any of ``paths`` is new, gone or changed."""
    files = [path for path in paths if path not in pictures.replaced]
    return check_images(files, context) != [pictures.digests.get(path) for path in files]


def cache_entries(paths: Iterable[str]) -> set[Path]:
    """The unpacked archives that hold any of ``paths``."""
    root = cache_folder("archives-v1")
    start, end = str(root), len(str(root)) + len("/0123456789abcdef")
    return set(map(Path, {path[:end] for path in paths if path.startswith(start)}))
