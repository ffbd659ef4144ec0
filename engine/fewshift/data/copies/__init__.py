"""Near copies: frames of one burst or video, and pictures saved again. Pixels alone decide."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from fewshift.data.copies.search import search_groups
from fewshift.data.copies.thumbnails import Thumbnails, recall, remember
from fewshift.data.dataset import Dataset, Ids, Photo
from fewshift.jobs import QUIET, JobContext

_groups: WeakKeyDictionary[Dataset, Ids] = WeakKeyDictionary()


def copy_groups(
    paths: Sequence[str], digests: Ids | Sequence[int], context: JobContext = QUIET
) -> Ids:
    """For each photo, the position of the first in its group: its own, if it repeats none.

    Identical files and near copies share a group, as does a chain of them. The answer is cached.
    """
    _, firsts, kinds = np.unique(np.asarray(digests), return_index=True, return_inverse=True)
    rows = np.sort(firsts)
    if len(rows) < 2:
        return firsts[kinds]
    distinct = np.asarray(digests, "<i8")[rows]
    key = int.from_bytes(xxhash.xxh3_64_digest(distinct.tobytes()), signed=True)
    if stored := recall("groups", [key]).get(key):
        groups = np.frombuffer(stored, "<i4").astype(np.int64)
    else:
        photos = Thumbnails([paths[row] for row in rows.tolist()], distinct, context)
        groups = search_groups(photos, context)
        if not photos.lost:
            remember("groups", {key: groups.astype("<i4").tobytes()})
    return rows[groups[np.searchsorted(rows, firsts[kinds])]]


def dataset_groups(dataset: Dataset, context: JobContext = QUIET) -> Ids:
    """`copy_groups` for every row."""
    if dataset not in _groups:
        _groups[dataset] = copy_groups(dataset.paths, dataset.digests, context)
    return _groups[dataset]


def episodes_fingerprint(dataset: Dataset) -> str:
    """Names what is computed from episodes: the data set's own, unless near copies change them."""
    groups = dataset_groups(dataset)
    if not count_copies(groups):
        return dataset.fingerprint
    return f"{dataset.fingerprint}-{xxhash.xxh3_64_hexdigest(groups.astype('<i8').tobytes())}"


def rows_unlike(dataset: Dataset, rows: Ids, photos: Iterable[Photo]) -> Ids:
    """Those of ``rows`` that are neither one of the data set's ``photos`` nor its near copy."""
    paths, groups = {photo.path for photo in photos}, dataset_groups(dataset)
    taken = groups[np.fromiter(map(paths.__contains__, dataset.paths), bool)]
    return rows[~np.isin(groups[rows], taken)]


def count_copies(groups: Ids) -> int:
    """How many photos repeat an earlier one."""
    return len(groups) - len(np.unique(groups))


def copies_note(dataset: Dataset, rows: Ids, context: JobContext = QUIET) -> list[str]:
    """What to say of the near copies among ``rows``, if there are any."""
    groups = dataset_groups(dataset, context)[rows]
    _, firsts, kinds = np.unique(groups, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[kinds] != np.arange(len(rows)))
    if not len(repeats):
        return []
    copy, original = (
        f"{Path(dataset.paths[row]).name} ({dataset.photo(row).label})"
        for row in rows[[repeats[0], firsts[kinds[repeats[0]]]]]
    )
    subject = "is a near copy of another" if len(repeats) == 1 else "are near copies of others"
    return [
        f"{len(repeats):,} of {len(rows):,} photos {subject}, such as {copy} of {original}. "
        "Episodes use one photo of each group."
    ]


def with_copies_noted(dataset: Dataset, context: JobContext = QUIET) -> Dataset:
    notes = [*dataset.notes, *copies_note(dataset, np.arange(len(dataset)), context)]
    return replace(dataset, notes=tuple(dict.fromkeys(notes)))
