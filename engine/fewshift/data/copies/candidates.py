"""Which few photos are worth laying over each one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewshift.data.copies.alignment import Floats, Mask, spectra
from fewshift.data.dataset import Ids
from fewshift.jobs import JobContext

Signatures = NDArray[np.float16]

_NEIGHBOURS = 5
_MOST_FOR_ALL_PAIRS = 8192
_BLOCK = 2048
_PARTITIONS = 6


def signatures(grey: Floats, colour: Floats) -> Signatures:
    """Of sketches: the strength of each wave, and the spread of colours, which no shift changes."""
    count = len(grey)
    waves = np.sqrt(np.abs(spectra(grey)[:, np.r_[0:9, -8:0], :9])).reshape(count, -1)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True) + 1e-6
    cells = colour[:, 1:-1, 1:-1].reshape(count, -1, 3)
    level = cells.mean(2, keepdims=True)
    hues = np.sort((cells - level) / (level + 20), 1)[:, 3::6].reshape(count, -1)
    return np.concatenate([waves, 0.7 * hues], 1).astype(np.float16)


def nearest_pairs(points: Signatures, groups: Ids, asking: Mask, context: JobContext) -> list[Ids]:
    """Each ``asking`` row with its nearest in other groups: ``[pairs, 2]`` for each rank."""
    distances = np.full((len(points), _NEIGHBOURS), np.inf, np.float32)
    nearest = np.full((len(points), _NEIGHBOURS), -1)
    for block in _blocks(points):
        others, askers = points[block].astype(np.float32), block[asking[block]]
        lengths = np.vecdot(others, others)
        for start in range(0, len(askers), 512):
            context.check()
            rows = askers[start : start + 512]
            own = points[rows].astype(np.float32)
            apart = lengths - (2 * own) @ others.T
            apart[groups[rows, None] == groups[block]] = np.inf
            _keep_nearest(distances, nearest, rows, apart, block)
    found = (np.flatnonzero(np.isfinite(column)) for column in distances.T)
    return [np.column_stack([rows, nearest[rows, rank]]) for rank, rows in enumerate(found)]


def _keep_nearest(distances: Floats, nearest: Ids, rows: Ids, apart: Floats, block: Ids) -> None:
    each = np.arange(len(rows))
    for _ in range(_NEIGHBOURS):
        column = apart.argmin(1)
        distance, other = apart[each, column], block[column]
        apart[each, column] = np.inf
        is_better = (distance < distances[rows, -1]) & (nearest[rows] != other[:, None]).all(1)
        better = rows[is_better]
        distances[better, -1], nearest[better, -1] = distance[is_better], other[is_better]
        order = distances[better].argsort(axis=1, kind="stable")
        for table in (distances, nearest):
            table[better] = np.take_along_axis(table[better], order, 1)


def _blocks(points: Signatures) -> Iterator[Ids]:
    """Sets of rows within which all pairs are measured."""
    rows = np.arange(len(points))
    if len(rows) <= _MOST_FOR_ALL_PAIRS:
        yield rows
        return
    # The frames of a burst are mostly listed together.
    yield from (rows[start : start + _BLOCK + 64] for start in range(0, len(rows), _BLOCK))
    generator = np.random.default_rng(0)
    pending = [rows] * _PARTITIONS
    while pending:
        part = pending.pop()
        if len(part) <= _BLOCK:
            yield part
            continue
        one, other = points[generator.choice(part, 2, replace=False)].astype(np.float32)
        pieces = np.array_split(part, len(part) // _BLOCK)
        along = np.concatenate([points[piece] @ (one - other) for piece in pieces])
        pending += np.array_split(part[along.argsort(kind="stable")], 2)
