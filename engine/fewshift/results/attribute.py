"""One way in which photos differ, across their classes."""

from dataclasses import dataclass

import numpy as np

from fewshift.data.dataset import NONE, Dataset, Ids
from fewshift.data.names import counted
from fewshift.data.tags import Tag


@dataclass(frozen=True, eq=False)
class Attribute:
    """Model-labelled, with at most one value for each photo."""

    kind: str
    """Such as colour or viewpoint."""
    values: tuple[str, ...]
    photos: Dataset
    groups: Ids
    """By photo, its place in ``values``, or `NONE` if that is not clear."""
    typicality: np.ndarray
    """By photo: higher for one that shows its value more plainly."""
    leanings: Ids
    """Like ``groups``, but with the likeliest value for a photo that is not clear."""
    is_worded: bool = False
    """Whether words drew the groups, rather than only naming them."""
    is_distinct: bool = False
    """Whether the groups lie further apart than those that the same search finds in noise."""
    unnamed: tuple[str, ...] = ()
    """The values that only number their groups."""

    @property
    def is_arbitrary(self) -> bool:
        return bool(self.unnamed) and not self.is_distinct

    @property
    def summary(self) -> str:
        values = ", ".join(f"{value} ({count:,})" for value, count in self.counts().items())
        return f"{self.kind}: {values}."

    @property
    def remark(self) -> str:
        """What a reader should know before trusting the groups."""
        if self.is_arbitrary:
            return "These groups shade into each other, as those of any cut would."
        unclear = np.count_nonzero(self.groups == NONE)
        return f"{counted(int(unclear), 'photo')} fit none of these clearly." if unclear > 1 else ""

    def rows(self, value: str) -> Ids:
        """The most typical first."""
        rows = np.flatnonzero(self.groups == self.values.index(value))
        return rows[np.argsort(-self.typicality[rows], kind="stable")]

    def paths(self, value: str) -> list[str]:
        return [self.photos.paths[row] for row in self.rows(value).tolist()]

    def examples(self, value: str, most: int) -> list[str]:
        """Typical photos, from each class in turn. A class's doubtful ones wait till last."""
        rows = self.rows(value)[: 50 * most]
        classes = self.photos.class_ids[rows]
        turns = np.tril(classes[:, None] == classes).sum(1)
        order = np.lexsort((turns, np.arange(len(rows)) > self.counts()[value] / 2))
        return [self.photos.paths[row] for row in rows[order[:most]]]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.groups[self.groups != NONE], minlength=len(self.values))
        return dict(zip(self.values, counts.tolist(), strict=True))

    def tags(self) -> dict[str, Tag]:
        """A photo without a value gets an empty tag, which clears the attribute that it had."""
        tags = [*(Tag(value, True, self.is_arbitrary) for value in self.values), Tag("", True)]
        return dict(zip(self.photos.paths, (tags[g] for g in self.groups.tolist()), strict=True))
