"""Where to look for pictures that have left their paths, and which file each has become."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from fewshift.data.images import has_image_suffix, is_clutter, walk_images
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_MATCHING_NAMES = (256, 3, 2, 1, 0)
"""Among copies of a picture, the one whose path ends most like the old path is taken."""


def images_under(folders: Iterable[str], context: JobContext) -> Iterator[str]:
    for folder in folders:
        with suppress(FewshiftError, OSError):  # It may be gone too, or be no folder.
            yield from (path for _, images in walk_images(folder, context) for path in images)


def nearby(lost: Iterable[str], context: JobContext) -> Iterator[str]:
    """The files that ``lost`` would be if they, or one folder above them, had been renamed."""
    names: dict[str, set[str]] = defaultdict(set)
    for folder, name in map(os.path.split, lost):
        names[folder].add(name)
    listed = cache(_names_in)
    for folder, wanted in names.items():
        context.check()
        path = Path(folder)
        if listed(path):
            yield from (str(path / name) for name in sorted(listed(path)) if has_image_suffix(name))
        elif above := next(filter(os.path.isdir, path.parents), None):
            for other in sorted(listed(above)):
                there = above.joinpath(other, *path.relative_to(above).parts[1:])
                yield from (str(there / name) for name in sorted(wanted & listed(there)))


def _names_in(folder: Path) -> frozenset[str]:
    with suppress(OSError, ValueError):
        return frozenset(name for name in os.listdir(folder) if not is_clutter(name))  # noqa: PTH208
    return frozenset()


def matched(
    lost: Mapping[str, int],
    found: Mapping[str, int],
    last_path: Callable[[str], str],
    fewest_names: int = 0,
) -> dict[str, str]:
    """Pair ``lost`` paths with ``found`` ones of the same digest, one to one."""
    wanted = set(lost.values())
    free = {path: digest for path, digest in found.items() if digest in wanted}
    pairs: dict[str, str] = {}
    for count in (count for count in _MATCHING_NAMES if count >= fewest_names):
        waiting = defaultdict(list)
        for path, digest in reversed(free.items()):
            waiting[digest, _ending(path, count)].append(path)
        for path, digest in lost.items() if free else ():
            if path not in pairs and (
                fits := waiting.get((digest, _ending(last_path(path), count)))
            ):
                pairs[path] = fits.pop()
                del free[pairs[path]]
    return pairs


def _ending(path: str, count: int) -> str:
    return os.sep.join(path.split(os.sep)[-count:]) if count else ""  # noqa: PTH118, PTH206


def moved_with(place: str, pairs: Mapping[str, str]) -> str:
    """Where a folder or a manifest that is gone is now, going by the photos that lay under it."""
    gone = Path(place)
    for root in (gone, gone.parent):
        start = os.path.join(root, "")  # noqa: PTH118 (keeps the separator)
        for old in (path for path in pairs if path.startswith(start)):
            inside, new = Path(old).relative_to(root).parts, Path(pairs[old])
            if new.parts[-len(inside) : -1] == inside[:-1]:
                there = new.parents[len(inside) - 1] / gone.relative_to(root)
                return str(there) if there.exists() else place
    return place
