"""An evaluation's queries, broken down so that every number leads back to its photos."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import NONE, Dataset, Ids, Photo
from fewshift.results.attribute import Attribute
from fewshift.results.evaluation import Evaluation, Floats
from fewshift.results.sample_size import effective_sizes, wilson_interval

NO_ATTRIBUTE = "(none)"
MIXED = "(mixed)"
"""Stands for the attribute of supports that do not all share one."""


@dataclass(frozen=True)
class Cell:
    """The queries with one attribute whose class's supports had another, or the same."""

    label: str | None
    """The class, or None when pooled over classes."""
    support_attribute: str
    query_attribute: str
    queries: int
    errors: int
    photos: int
    """Distinct query photos."""
    sample_size: float
    """How many independent queries these are worth, given that photos repeat."""
    low: float
    high: float
    """The 95% interval of `rate`."""

    @property
    def rate(self) -> float:
        return self.errors / self.queries

    @property
    def is_shifted(self) -> bool:
        return self.support_attribute != self.query_attribute

    @property
    def is_thin(self) -> bool:
        return self.photos < 5 or self.high - self.low > 0.5


@dataclass(frozen=True)
class PhotoRecord:
    """How one photo fared in a selection of queries."""

    photo: Photo
    queries: int
    errors: int
    episode: int
    """An episode with its commonest wrong answer, or any of its own if it never failed."""
    predicted: str
    """What it was called in that episode."""


@dataclass(frozen=True)
class Examples:
    """What a cell's failures look like."""

    support: Photo | None
    """From the episode of the first failure."""
    failures: list[PhotoRecord]


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Columns with one entry per query. A selection is an array of positions in them."""

    evaluation: Evaluation
    found: tuple[Attribute, ...] = ()
    """The attributes that a model found, if the data's are the first of these."""

    @property
    def dataset(self) -> Dataset:
        return self.evaluation.episodes.plan.dataset

    @cached_property
    def attribute_names(self) -> tuple[str, ...]:
        return (*self.dataset.attributes, MIXED, NO_ATTRIBUTE)

    @cached_property
    def rows(self) -> Ids:
        return self.evaluation.episodes.queries.ravel()

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        return ~self.evaluation.correct.ravel()

    @cached_property
    def class_ids(self) -> Ids:
        return self.dataset.class_ids[self.rows]

    @cached_property
    def predicted_ids(self) -> Ids:
        classes = self.dataset.class_ids[self.evaluation.episodes.supports[..., :1]]
        ways = self.evaluation.predicted.reshape(len(classes), -1)
        return np.take_along_axis(classes[..., 0], ways, 1).ravel()

    @cached_property
    def query_attributes(self) -> Ids:
        return self.dataset.attribute_ids[self.rows] % len(self.attribute_names)

    @cached_property
    def support_attributes(self) -> Ids:
        ids = self.dataset.attribute_ids[self.evaluation.episodes.supports]
        shared = np.where((ids == ids[..., :1]).all(2), ids[..., 0], NONE - 1)
        return self._per_query(shared % len(self.attribute_names))

    def select(
        self,
        *,
        label: str | None = None,
        support_attribute: str | None = None,
        query_attribute: str | None = None,
        predicted: str | None = None,
        shifted: bool | None = None,
    ) -> Ids:
        """The queries that match everything given."""
        chosen = np.ones(len(self.rows), bool)
        for name, names, column in (
            (label, self.dataset.classes, self.class_ids),
            (predicted, self.dataset.classes, self.predicted_ids),
            (support_attribute, self.attribute_names, self.support_attributes),
            (query_attribute, self.attribute_names, self.query_attributes),
        ):
            if name is not None:
                chosen &= column == (names.index(name) if name in names else NONE)
        if shifted is not None:
            chosen &= (self.support_attributes != self.query_attributes) == shifted
        return np.flatnonzero(chosen)

    def select_cell(self, cell: Cell) -> Ids:
        return self.select(
            label=cell.label,
            support_attribute=cell.support_attribute,
            query_attribute=cell.query_attribute,
        )

    def photos(self, selection: Ids, failed: NDArray[np.bool_] | None = None) -> list[PhotoRecord]:
        """The distinct photos of a selection, those that failed most often first.

        ``failed`` narrows which wrong queries count as failures.
        """
        failed = self.wrong if failed is None else failed
        pairs = self.rows[selection] * len(self.dataset.classes) + self.predicted_ids[selection]
        kinds = np.unique(pairs, return_inverse=True)[1]
        often = np.bincount(kinds, failed[selection])[kinds] * failed[selection]
        selection = selection[np.argsort(-often, kind="stable")]
        rows, firsts, owners = np.unique(
            self.rows[selection], return_index=True, return_inverse=True
        )
        queries, errors = np.bincount(owners), np.bincount(owners, failed[selection])
        per_episode = len(self.rows) // len(self.evaluation.episodes)
        return [
            PhotoRecord(
                self.dataset.photo(rows[index]),
                int(queries[index]),
                int(errors[index]),
                int(selection[firsts[index]] // per_episode),
                self.dataset.classes[self.predicted_ids[selection[firsts[index]]]],
            )
            for index in np.lexsort((-errors, -errors / queries))
        ]

    def examples(self, cell: Cell) -> Examples:
        """The photos whose own commonest wrong answer is the cell's come first."""
        selection = self.select_cell(cell)
        answers = self.predicted_ids[selection]
        usual = np.bincount(answers, self.wrong[selection]).argmax()
        records = self.photos(selection)
        failures = [record for record in records if record.errors]
        if not failures:
            return Examples(None, [])
        failures.sort(key=lambda record: record.predicted != self.dataset.classes[usual])
        supports = self.evaluation.episodes.episode(failures[0].episode).supports
        return Examples(supports[failures[0].photo.label][0], failures)

    def cells(self, label: str | None = None) -> list[Cell]:
        """The cells that have any query, for one class or pooled over all."""
        return (
            self._pooled_cells
            if label is None
            else [c for c in self.class_cells if c.label == label]
        )

    @cached_property
    def class_cells(self) -> list[Cell]:
        return self._cells(by_class=True)

    @property
    def worst_group(self) -> Cell:
        """The class and attribute pair whose error rate is most surely the highest."""
        return max(self.class_cells, key=lambda cell: cell.low)

    @cached_property
    def confusion(self) -> tuple[tuple[str, ...], Ids]:
        """Class names, and query counts by true class (rows) and predicted class (columns)."""
        present = np.unique(self.class_ids)
        true, given = (
            np.searchsorted(present, ids) for ids in (self.class_ids, self.predicted_ids)
        )
        counts = np.bincount(true * len(present) + given, minlength=len(present) ** 2)
        return tuple(self.dataset.classes[i] for i in present), counts.reshape(len(present), -1)

    @cached_property
    def _pooled_cells(self) -> list[Cell]:
        return self._cells(by_class=False)

    def _cells(self, *, by_class: bool) -> list[Cell]:
        names, width = self.attribute_names, len(self.attribute_names)
        keys = (self.class_ids * by_class * width + self.support_attributes) * width
        _, firsts, owners = np.unique(
            keys + self.query_attributes, return_index=True, return_inverse=True
        )
        queries, errors = np.bincount(owners), np.bincount(owners, self.wrong).astype(np.int64)
        photos = np.bincount(np.unique(owners * len(self.dataset) + self.rows) // len(self.dataset))
        supports = self._per_query(self.evaluation.episodes.supports[..., 0])
        sizes = effective_sizes(owners, self._surprise, self.rows, supports)
        lows, highs = wilson_interval(errors / queries, sizes)
        columns = (queries, errors, photos, sizes, lows, highs)
        return [
            Cell(
                self.dataset.classes[self.class_ids[first]] if by_class else None,
                names[self.support_attributes[first]],
                names[self.query_attributes[first]],
                *numbers,
            )
            for first, *numbers in zip(firsts, *(c.tolist() for c in columns), strict=True)
        ]

    @cached_property
    def _surprise(self) -> Floats:
        """Each outcome less the error rate of its kind: shifted or not."""
        kinds = (self.support_attributes != self.query_attributes).astype(np.int64)
        rates = np.bincount(kinds, self.wrong) / np.bincount(kinds).clip(min=1)
        surprise: Floats = self.wrong - rates[kinds]
        return surprise

    def _per_query(self, per_way: Ids) -> Ids:
        targets = self.evaluation.episodes.targets.reshape(len(per_way), -1)
        return np.take_along_axis(per_way, targets, 1).ravel()
