"""From data set rows to the tensors that a method reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewshift.data.dataset import NONE, Dataset, Ids
from fewshift.data.index import require_unchanged
from fewshift.features.extraction import Extractor
from fewshift.features.given import GivenFeatures
from fewshift.heads.inputs import BaseClasses, Examples
from fewshift.jobs import JobContext
from fewshift.runtime.devices import memory_for_tables, to_device
from fewshift.words.table import Vector

MapReader = Callable[[Ids], Tensor]
"""From rows to ``[n, side, side, channels]`` on the device."""

_BYTES_PER_READ = 2**22


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Word vectors by class id and by attribute id. Rows that were not asked for are zero."""

    dataset: Dataset
    classes: Tensor
    attributes: Tensor
    """Has one extra last row, which `NONE` selects."""

    def examples(self, rows: Ids, maps: Tensor) -> Examples:
        class_ids, attribute_ids = (
            to_device(ids[rows], maps.device)
            for ids in (self.dataset.class_ids, self.dataset.attribute_ids)
        )
        words = self.classes[class_ids], self.attributes[attribute_ids]
        return Examples(maps, *words, attribute_ids != NONE)


@dataclass(frozen=True, eq=False)
class Source:
    maps: MapReader
    vocabulary: Vocabulary

    def examples(self, rows: Ids) -> Examples:
        return self.vocabulary.examples(rows, self.maps(rows))


def look_up_words(
    vectors_of: Callable[[Sequence[str], JobContext], Vector],
    dataset: Dataset,
    *,
    class_rows: Ids | None,
    attribute_rows: Ids | None,
    device: torch.device,
    context: JobContext,
) -> Vocabulary:
    def used(ids: Ids, rows: Ids | None) -> list[int]:
        return [] if rows is None else [int(i) for i in np.unique(ids[rows]) if i != NONE]

    class_ids = used(dataset.class_ids, class_rows)
    attribute_ids = used(dataset.attribute_ids, attribute_rows)
    names = [dataset.classes[i] for i in class_ids] + [dataset.attributes[i] for i in attribute_ids]
    vectors = torch.from_numpy(vectors_of(names, context)) if names else torch.zeros(0, 0)
    classes = torch.zeros(len(dataset.classes), vectors.shape[1])
    attributes = torch.zeros(len(dataset.attributes) + 1, vectors.shape[1])
    classes[class_ids], attributes[attribute_ids] = vectors.split(
        [len(class_ids), len(attribute_ids)]
    )
    return Vocabulary(dataset, classes.to(device), attributes.to(device))


def cached_maps(
    extractor: Extractor, dataset: Dataset, rows: Ids, *, whole: bool, context: JobContext
) -> MapReader:
    """Check and extract ``rows``, and serve them from memory if they fit."""
    rows = np.unique(rows)
    require_unchanged(*_photos(dataset, rows), context)
    read = stored_maps(extractor, dataset, rows, whole=whole, context=context)
    return in_memory(read, rows, torch.float16 if whole else torch.float32, context)


def base_classes(
    extractor: Extractor, dataset: Dataset, rows: Ids, context: JobContext
) -> BaseClasses:
    """With pooled vectors standing in for the sample of maps."""
    pooled = cached_maps(extractor, dataset, rows, whole=False, context=context)(rows)
    return BaseClasses(pooled.flatten(1), to_device(dataset.class_ids[rows], pooled.device), pooled)


def stored_maps(
    extractor: Extractor, dataset: Dataset, rows: Ids, *, whole: bool, context: JobContext
) -> MapReader:
    """Extract what is missing for ``rows``, and read them from the store each time."""
    if isinstance(given := extractor.of(dataset), GivenFeatures) and dataset is given.dataset:
        # By row, since one photo may be listed twice.
        return lambda wanted: to_device(given.rows(wanted, maps=whole), given.device)
    extractor.extract(*_photos(dataset, rows), maps=whole, context=context)

    def read(wanted: Ids) -> Tensor:
        features = extractor.features(*_photos(dataset, wanted), maps=whole, context=context)
        return torch.from_numpy(features).to(extractor.device).float()

    return read


def in_memory(read: MapReader, rows: Ids, dtype: torch.dtype, context: JobContext) -> MapReader:
    """``read`` for sorted ``rows``, from a table if that fits."""
    first = read(rows[:1])[0].to(dtype)
    if first.nbytes * len(rows) > memory_for_tables(first.device):
        return read
    table = first.new_empty(len(rows), *first.shape)
    step = max(1, _BYTES_PER_READ // first.nbytes)
    for start in range(0, len(rows), step):
        context.check()
        table[start : start + step] = read(rows[start : start + step])

    return table_reader(table, rows)


def table_reader(table: Tensor, rows: Ids) -> MapReader:
    """From a table that has a line for each of the sorted ``rows``."""

    def gather(wanted: Ids) -> Tensor:
        positions = np.searchsorted(rows, wanted)
        assert np.array_equal(rows[positions], wanted), "a row was never loaded"
        return table.index_select(0, to_device(positions, table.device)).float()

    return gather


def _photos(dataset: Dataset, rows: Ids) -> tuple[list[str], list[int]]:
    return [dataset.paths[row] for row in rows.tolist()], dataset.digests[rows].tolist()
