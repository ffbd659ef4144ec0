"""Joining distinct photos into groups of near copies."""

import numpy as np

from fewshift.data.copies.alignment import Mask
from fewshift.data.copies.candidates import nearest_pairs, signatures
from fewshift.data.copies.matching import promising, same_scene
from fewshift.data.copies.thumbnails import Thumbnails
from fewshift.data.dataset import Ids
from fewshift.jobs import JobContext

_PHOTOS_AT_ONCE = 1024
_PAIRS_AT_ONCE = 256
_PICTURES_AT_ONCE = 32
_MOST_VERDICTS = 200_000

_verdicts: dict[tuple[int, int], bool] = {}
"""By the two digests, so that one more support costs only its own pairs."""


def search_groups(photos: Thumbnails, context: JobContext) -> Ids:
    """For each photo, the first row of its group."""
    groups = np.arange(len(photos.digests))
    parts = []
    for start in range(0, len(groups), _PHOTOS_AT_ONCE):
        context.progress("Looking for near copies", start, len(groups))
        parts.append(signatures(*photos.sketches(groups[start : start + _PHOTOS_AT_ONCE])))
    points = np.concatenate(parts)
    asking = np.asarray(points.any(1))
    # A frame's nearest are its own burst's, so a group that grew looks again beyond itself.
    while asking.any():
        before = groups
        for pairs in _distinct(nearest_pairs(points, groups, asking, context)):
            apart = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
            groups = _joined(groups, apart[_are_copies(photos, apart, context)])
        asking = np.isin(groups, groups[groups != before])
    return groups


def _distinct(ranks: list[Ids]) -> list[Ids]:
    """Each pair once, at its best rank."""
    pairs = np.sort(np.concatenate(ranks), 1)
    is_first = np.zeros(len(pairs), bool)
    is_first[np.unique(pairs[:, 0] << 32 | pairs[:, 1], return_index=True)[1]] = True
    ends = np.cumsum([len(rank) for rank in ranks])[:-1]
    return [
        p[kept] for p, kept in zip(np.split(pairs, ends), np.split(is_first, ends), strict=True)
    ]


def _joined(groups: Ids, pairs: Ids) -> Ids:
    groups = groups.copy()
    while (groups[pairs[:, 0]] != groups[pairs[:, 1]]).any():
        np.minimum.at(groups, groups[pairs].max(1), groups[pairs].min(1))
        while (groups != groups[groups]).any():
            groups = groups[groups]
    return groups


def _are_copies(photos: Thumbnails, pairs: Ids, context: JobContext) -> Mask:
    # In the order of their digests, a pair gets one verdict in every list.
    pairs = np.take_along_axis(pairs, photos.digests[pairs].argsort(1), 1)
    found = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        batch = pairs[start : start + _PAIRS_AT_ONCE]
        keys = [(first, second) for first, second in photos.digests[batch].tolist()]
        verdicts = [_verdicts.get(key) for key in keys]
        if new := [index for index, verdict in enumerate(verdicts) if verdict is None]:
            context.progress("Comparing alike photos", start, len(pairs))
            for index, verdict in zip(new, _compare(photos, batch[new]).tolist(), strict=True):
                verdicts[index] = verdict
                if photos.lost.isdisjoint(keys[index]):
                    _verdicts[keys[index]] = verdict
        found[start : start + len(batch)] = verdicts
        if len(_verdicts) > _MOST_VERDICTS:
            _verdicts.clear()
    return found


def _compare(photos: Thumbnails, pairs: Ids) -> Mask:
    grey, _ = photos.sketches(pairs.ravel())
    same, warps = promising(grey[0::2], grey[1::2])
    hopeful = np.flatnonzero(same)
    for start in range(0, len(hopeful), _PICTURES_AT_ONCE):
        some = hopeful[start : start + _PICTURES_AT_ONCE]
        pictures = photos.pictures(pairs[some].ravel())
        same[some] = same_scene(pictures[0::2], pictures[1::2], warps[some])
    return same
