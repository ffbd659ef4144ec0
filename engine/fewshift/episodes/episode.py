"""One episode as photos: what the window edits and what `predict` is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fewshift.data.dataset import Photo


@dataclass(frozen=True)
class OtherPhotos:
    """What a classifier can learn from besides its supports, by path."""

    unlabelled: Sequence[str] = ()
    rejected: Sequence[str] = ()
    """Photos that belong to no class."""


@dataclass(frozen=True)
class Episode:
    """Support photos by class name, in display order, and the queries to classify.

    Classes may hold different numbers of photos. An empty class is never predicted.
    """

    supports: Mapping[str, tuple[Photo, ...]] = field(default_factory=dict)
    queries: tuple[Photo, ...] = ()

    def attribute_in_support(self, query: Photo) -> bool | None:
        """Whether a support of the query's true class shares its attribute; None if unknown."""
        seen = {photo.attribute for photo in self.supports.get(query.label, ())} - {""}
        return query.attribute in seen if query.attribute and seen else None


@dataclass(frozen=True)
class Teaching:
    """All that decides a classifier, besides its model."""

    episode: Episode
    others: OtherPhotos
    strictness: float
