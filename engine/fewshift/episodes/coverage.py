"""Which attributes a class's supports cover, and swapping them for another."""

from dataclasses import replace

import numpy as np

from fewshift.data.copies import rows_unlike
from fewshift.data.dataset import NONE, Dataset
from fewshift.data.names import listing
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError


def known_attributes(episode: Episode, dataset: Dataset | None, label: str) -> list[str]:
    """Those that the class has in the data set or among the queries."""
    names = []
    if dataset is not None:
        ids = np.unique(dataset.attribute_ids[dataset.rows_of([label])])
        names = [dataset.attributes[index] for index in ids if index != NONE]
    names += [query.attribute for query in episode.queries if query.label == label]
    return list(dict.fromkeys(filter(None, names)))


def coverage_note(episode: Episode, dataset: Dataset | None, label: str) -> str:
    """Empty unless the supports all share one attribute and the class has others."""
    covered = {photo.attribute for photo in episode.supports[label]}
    missing = [name for name in known_attributes(episode, dataset, label) if name not in covered]
    if len(covered) != 1 or covered == {""} or not missing:
        return ""
    return f"The supports of {label} cover only {covered.pop()}, not {listing(missing, 3)}."


def swap_supports(episode: Episode, dataset: Dataset, label: str, attribute: str) -> Episode:
    """Replace a class's supports by as many with ``attribute``, leaving the queries alone."""
    rows = np.random.default_rng(0).permutation(dataset.rows_of([label]))
    photos = map(dataset.photo, rows_unlike(dataset, rows, episode.queries))
    spare = [photo for photo in photos if photo.attribute == attribute]
    if not spare:
        raise FewshiftError(
            f"{dataset.name} has no {attribute} photo of {label} that is not already a query. "
            "Drag one of the queries onto the class instead."
        )
    chosen = tuple(spare[: max(1, len(episode.supports[label]))])
    return replace(episode, supports={**episode.supports, label: chosen})
