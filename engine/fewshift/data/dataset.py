"""The table of photos that everything else starts from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from fewshift.data.names import clean_name, natural_key
from fewshift.errors import FewshiftError

SPLITS = ("train", "val", "test")
NONE = -1
"""The id of a missing attribute or split."""

Ids = NDArray[np.int64]


def numbered(names: Sequence[str]) -> tuple[tuple[str, ...], Ids]:
    """The distinct names in natural order, and the id of each given one."""
    cleaned = {name: clean_name(name) for name in set(names)}
    ordered = tuple(sorted(set(cleaned.values()) - {""}, key=natural_key))
    position = {name: place for place, name in enumerate(ordered)}
    return ordered, np.array([position.get(cleaned[name], NONE) for name in names], dtype=np.int64)


@dataclass(frozen=True)
class Photo:
    """An image file with what is known of it. An empty label or attribute means unknown."""

    path: str
    label: str = ""
    attribute: str = ""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


class UnreadableClass(FewshiftError):
    """Classifying without it would give its photos to the other classes."""

    def __init__(self, name: str, example: Skipped) -> None:
        super().__init__(name, example)
        self.name, self.example = name, example

    def __str__(self) -> str:
        return (
            f"No example of the class {self.name} can be read ({self.example.path}: "
            f"{self.example.reason}). Restore its examples, give it another, or remove the class."
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """An immutable table with one row per readable photo, stored by column."""

    name: str
    source: Path
    """The folder or manifest that was opened."""
    layout: str
    """How it was read, in a few words, such as ``class/attribute/``."""
    paths: tuple[str, ...]
    """Absolute."""
    digests: Ids
    """A hash of each file's content."""
    classes: tuple[str, ...]
    class_ids: Ids
    attributes: tuple[str, ...]
    attribute_ids: Ids
    split_ids: Ids
    """Positions in `SPLITS`. A class lies in one split; all are `NONE` when no split is given."""
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    is_demo: bool = False
    benchmark: str = ""
    """``mit-states``, ``c-gqa``, ``ut-zappos``, ``mini-imagenet``, ``cub`` or ``cifar-fs``."""
    lost_classes: tuple[tuple[str, Skipped], ...] = ()
    """Each class that has files but no readable one, with one of them."""
    unlabelled: tuple[str, ...] = ()
    """Readable photos that came with no class, and so have no row: photos to sort."""
    has_arbitrary_attributes: bool = False
    """Whether the attributes are groups that are no more distinct than noise would give."""
    lines: Ids | None = None
    """Each row's place among the `listed` photos. None for loose photos."""
    listed: int = 0
    """The manifest's rows or the folder's photos, counting those that were skipped."""

    def __len__(self) -> int:
        return len(self.paths)

    def photo(self, row: int) -> Photo:
        attribute = self.attribute_ids[row]
        return Photo(
            self.paths[row],
            self.classes[self.class_ids[row]],
            "" if attribute == NONE else self.attributes[attribute],
        )

    def split_of(self, row: int) -> str:
        return "" if self.split_ids[row] == NONE else SPLITS[self.split_ids[row]]

    @property
    def has_splits(self) -> bool:
        return bool((self.split_ids != NONE).any())

    def classes_in(self, split: str) -> tuple[str, ...]:
        present = np.unique(self.class_ids[self.split_ids == SPLITS.index(split)])
        return tuple(self.classes[class_id] for class_id in present)

    def rows_of(self, classes: Iterable[str]) -> Ids:
        wanted = set(classes)
        return np.flatnonzero(np.array([name in wanted for name in self.classes])[self.class_ids])

    def photos_by_class(self) -> dict[str, tuple[Photo, ...]]:
        return {name: tuple(map(self.photo, self.rows_of([name]))) for name in self.classes}

    def examples(self) -> dict[str, tuple[Photo, ...]]:
        """`photos_by_class` for a classifier, which may not lack a class."""
        if self.lost_classes:
            raise UnreadableClass(*self.lost_classes[0])
        return self.photos_by_class()

    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(self.class_ids).tolist(), strict=True))

    def remarks(self) -> tuple[str, ...]:
        """What someone who did not look at the data set should still be told."""
        if not self.skipped:
            return self.notes
        first = self.skipped[0]
        return (*self.notes, f"Skipped {len(self.skipped):,}, such as {first.path}: {first.reason}")

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any photo, label or split, but not when the files move."""
        state = xxhash.xxh3_64(repr((self.classes, self.attributes)).encode())
        for column in (self.digests, self.class_ids, self.attribute_ids, self.split_ids):
            state.update(column.astype("<i8").tobytes())
        return state.hexdigest()
