"""Bringing a project in line with the disk, so that labels stay with their pictures."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewshift.data.demo import demo_dataset
from fewshift.data.index import check_images
from fewshift.data.loading import load_dataset
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.projects.moves import Moves
from fewshift.projects.pictures import (
    Pictures,
    cache_entries,
    stand_in,
    with_archives,
    with_digests,
)
from fewshift.projects.project import Project, labelled_paths, photo_paths, support_paths
from fewshift.projects.search import images_under, matched, moved_with, nearby
from fewshift.storage.home import cache_folder
from fewshift.storage.locks import hold


@dataclass(frozen=True)
class Reconciled:
    project: Project
    moves: Moves
    missing: tuple[str, ...] = ()
    """The photos that have no file. They keep their places and labels."""
    unreadable: frozenset[str] = frozenset()
    """The photos that cannot be read, for that or any other reason."""
    found: int = 0
    """How many of the project's pictures were followed to another path."""
    replaced: tuple[str, ...] = ()
    """The stand-ins that labelled pictures have just been given."""
    has_unpacked: bool = False
    copies: Mapping[int, list[str]] = field(default_factory=dict)
    """The photos to label that share a picture, by its digest."""


def reconcile(
    project: Project,
    context: JobContext = QUIET,
    *,
    folders: Sequence[str] = (),
    files: Sequence[str] = (),
    by_name: bool = False,
) -> Reconciled:
    """Follow the pictures that have moved, and take their labels off the files that they left.

    They are looked for near their old paths, in the project's own folders, and among ``folders``
    and ``files``. A file that has not changed is not read. ``by_name`` lets ``folders`` stand for
    missing photos that have no digest.
    """
    pictures, held = project.pictures, photo_paths(project)
    unpacked = _unpack_again(project, held, context)
    known = dict(pictures.digests)
    now = _digests([p for p in {**held, **known} if p not in pictures.replaced], context)
    lost = {path: digest for path, digest in known.items() if now.get(path) != digest}

    def last_path(path: str) -> str:
        return pictures.replaced.get(path, path)

    def look_among(paths: Iterable[str]) -> None:
        if any(path in held and path not in pairs for path in lost):
            now.update(_digests([p for p in dict.fromkeys(paths) if p not in now], context))
            pairs.clear()
            pairs.update(_pairs(project, lost, now, last_path))

    pairs = matched(lost, {p: d for p, d in now.items() if known.get(p) != d}, last_path)
    look_among(_offered(folders, (*files, *unpacked), context))
    look_among(_around(project, (last_path(p) for p in lost if p in held), context))
    if by_name:
        undigested = [p for p in held if p not in known and p not in now and not _exists(p)]
        taken = {*held, *pairs.values()}
        pairs |= _by_name(undigested, (p for p in _offered(folders, (), context) if p not in taken))
        now |= _digests([path for path in pairs.values() if path not in now], context)
    refilled = frozenset(path for path in lost if path in now)
    stand_ins = {stand_in(path, lost[path]): path for path in refilled if path not in pairs}
    paths = pairs | {path: name for name, path in stand_ins.items()}
    for place in (project.data, *project.review.sources) if pairs else ():
        if place and place not in pairs and place not in known and not Path(place).exists():
            paths[place] = moved_with(place, pairs)
    moves = Moves(paths, refilled, frozenset(stand_ins))
    if moves:
        kept = {p: last for p, last in pictures.replaced.items() if p not in pairs} | stand_ins
        digests = {moves.path(path): digest for path, digest in known.items()}
        pictures = replace(pictures, digests=digests, replaced=kept)
    unseen = (path for path in (*held, *refilled, *pairs.values()) if path not in pictures.digests)
    pictures = with_digests(pictures, {path: now[path] for path in unseen if path in now})
    moved = moves.project(project) if moves else project
    if answered := _answered_copies(moved, pictures):
        moves = replace(moves, copies=answered)
        moved = moves.project(project)
    moved = replace(moved, pictures=with_archives(pictures, held))
    absent = [p for p in photo_paths(moved) if p not in now and p not in pictures.replaced]
    return Reconciled(
        moved,
        moves,
        _missing(moved, absent),
        frozenset(absent),
        found=sum(path in held for path in pairs),
        replaced=tuple(path for path in labelled_paths(moved) if path in stand_ins),
        has_unpacked=bool(unpacked),
        copies=_copies(moved),
    )


def as_retouched(project: Project, stand_ins: Iterable[str]) -> Reconciled:
    """Take what replaced these pictures for edits of them, which inherit their labels."""
    pictures, labelled = project.pictures, labelled_paths(project)
    last = {name: pictures.replaced[name] for name in stand_ins if name in pictures.replaced}
    paths = {name: path for name, path in last.items() if path not in labelled}
    digests = {path: digest for path, digest in pictures.digests.items() if path not in paths}
    replaced = {name: path for name, path in pictures.replaced.items() if name not in paths}
    moves, pictures = Moves(paths), replace(pictures, digests=digests, replaced=replaced)
    return Reconciled(replace(moves.project(project), pictures=pictures), moves)


def _digests(paths: Sequence[str], context: JobContext) -> dict[str, int]:
    checked = zip(paths, check_images(paths, context), strict=True)
    return {path: digest for path, digest in checked if isinstance(digest, int)}


def _missing(project: Project, absent: Sequence[str]) -> tuple[str, ...]:
    """A data set that is still there draws its episode afresh, without the photos it has lost."""
    if absent and project.desk.is_drawn and (project.has_demo or _exists(project.data)):
        own = photo_paths(replace(project, desk=replace(project.desk, episode=Episode())))
        absent = [path for path in absent if path in own]
    return tuple(path for path in absent if not _exists(path))


def _exists(path: str) -> bool:
    with suppress(OSError):
        return Path(path).exists()
    return False


def _unpack_again(project: Project, held: Iterable[str], context: JobContext) -> list[str]:
    """Put back what clearing the cache took. Returns those photos, whose paths may be new."""
    entries = cache_entries(held)
    paths: list[str] = []
    for entry in entries:
        hold(entry)
    if not all(map(Path.is_dir, entries)):
        for archive in filter(None, (*project.pictures.archives, project.data)):
            columns = project.columns if archive == project.data else None
            with suppress(FewshiftError):  # Its photos are then reported as missing.
                paths += load_dataset(archive, context, columns=columns).paths
    cached = (path for path in support_paths(project) if Path(path).is_relative_to(cache_folder()))
    if project.has_demo and not all(map(_exists, cached)):
        paths += demo_dataset(context).paths
    return paths


def _offered(folders: Sequence[str], files: Sequence[str], context: JobContext) -> Iterator[str]:
    yield from files
    yield from images_under((str(Path(folder).absolute()) for folder in folders), context)


def _around(project: Project, lost: Iterable[str], context: JobContext) -> Iterator[str]:
    yield from nearby(lost, context)
    yield from images_under(filter(None, (*project.review.sources, project.data)), context)


def _pairs(
    project: Project,
    lost: Mapping[str, int],
    now: Mapping[str, int],
    last_path: Callable[[str], str],
) -> dict[str, str]:
    """A file that the project knows already takes in a lost copy only if nothing is overwritten."""
    known, review = project.pictures.digests, project.review
    pairs = matched(lost, {p: d for p, d in now.items() if known.get(p) != d}, last_path)
    labelled, taken = labelled_paths(project), set(pairs.values())
    waiting = {
        path: digest
        for path, digest in lost.items()
        if path not in pairs and path in labelled and path not in review.photos
    }
    spare = {p: d for p, d in now.items() if p not in labelled and p not in taken}
    return pairs | matched(waiting, spare, last_path)


def _by_name(lost: Sequence[str], offered: Iterable[str]) -> dict[str, str]:
    """A format 1 project may know nothing of a missing picture but its path."""
    return matched(dict.fromkeys(lost, 0), dict.fromkeys(offered, 0), str, 1) if lost else {}


def _copies(project: Project) -> dict[int, list[str]]:
    digests = [project.pictures.digests.get(path) for path in project.review.photos]
    counts = Counter(digest for digest in digests)
    groups: dict[int, list[str]] = {}
    for path, digest in zip(project.review.photos, digests, strict=True):
        if digest is not None and counts[digest] > 1:
            groups.setdefault(digest, []).append(path)
    return groups


def _answered_copies(project: Project, pictures: Pictures) -> dict[str, str]:
    review, digests = project.review, pictures.digests
    answered = {digests[path]: path for path in review.answers if path in digests}
    return {
        path: answered[digest]
        for path in review.photos
        if (digest := digests.get(path)) in answered and path not in review.answers
    }
