"""From data set rows to the tensors that a method reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewshift.data.dataset import NONE, Dataset, Ids
from fewshift.data.index import require_unchanged
from fewshift.features.extraction import Extractor
from fewshift.heads.inputs import Examples
from fewshift.jobs import JobContext
from fewshift.words.table import Vector

Maps = Callable[[Ids], Tensor]
"""From rows to ``[n, side, side, channels]`` on the device."""

_MOST_BYTES_IN_MEMORY = 2**30
_ROWS_PER_READ = 256


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Word vectors by class id and by attribute id. Rows that were not asked for are zero."""

    dataset: Dataset
    classes: Tensor
    attributes: Tensor
    """Has one extra last row, which `NONE` selects."""

    def examples(self, rows: Ids, maps: Tensor) -> Examples:
        class_ids, attribute_ids = (
            torch.from_numpy(ids[rows]).to(maps.device)
            for ids in (self.dataset.class_ids, self.dataset.attribute_ids)
        )
        words = self.classes[class_ids], self.attributes[attribute_ids]
        return Examples(maps, *words, attribute_ids != NONE)


@dataclass(frozen=True, eq=False)
class Source:
    maps: Maps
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
    extractor: Extractor,
    dataset: Dataset,
    rows: Ids,
    *,
    whole: bool,
    context: JobContext,
    preload: bool = True,
) -> Maps:
    """Extract what is missing for ``rows``, and serve them from memory if they fit."""
    rows = np.unique(rows)

    def photos(wanted: Ids) -> tuple[list[str], list[int]]:
        return [dataset.paths[row] for row in wanted.tolist()], dataset.digests[wanted].tolist()

    if preload:  # Otherwise the caller has just checked these photos.
        require_unchanged(*photos(rows), context)
    extractor.extract(*photos(rows), maps=whole, context=context)

    def read(wanted: Ids) -> Tensor:
        return torch.from_numpy(extractor.features(*photos(wanted), maps=whole, context=context))

    first = read(rows[:1])[0] if preload else None
    if first is None or first.nbytes * len(rows) > _MOST_BYTES_IN_MEMORY:
        return lambda wanted: read(wanted).to(extractor.device).float()
    table = first.new_empty(len(rows), *first.shape, device=extractor.device)
    for start in range(0, len(rows), _ROWS_PER_READ):
        context.check()
        table[start : start + _ROWS_PER_READ] = read(rows[start : start + _ROWS_PER_READ])

    def gather(wanted: Ids) -> Tensor:
        positions = torch.from_numpy(np.searchsorted(rows, wanted)).to(table.device)
        return table.index_select(0, positions).float()

    return gather
