"""Attributes that the data did not come with: the user's tags, and groups that a model found."""

import csv
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewshift.data.dataset import Dataset, numbered
from fewshift.data.names import spreadsheet_text
from fewshift.errors import FewshiftError
from fewshift.storage.atomic import staged


@dataclass(frozen=True)
class Tag:
    attribute: str
    """Empty clears the photo's attribute."""
    model_labelled: bool = False
    is_arbitrary: bool = False
    """Whether its group is one of some that are no more distinct than noise would give."""


Tags = Mapping[str, Tag]
"""By photo path."""


def with_tags(dataset: Dataset, tags: Tags) -> Dataset:
    """A data set in which each tag replaces its photo's attribute."""
    own = np.array([*dataset.attributes, ""], object)[dataset.attribute_ids]
    names = [
        tags[path].attribute if path in tags else name
        for path, name in zip(dataset.paths, own, strict=True)
    ]
    attributes, ids = numbered(names)
    arbitrary = any(tags[path].is_arbitrary for path in dataset.paths if path in tags)
    return replace(
        dataset, attributes=attributes, attribute_ids=ids, has_arbitrary_attributes=arbitrary
    )


def write_manifest(dataset: Dataset, tags: Tags, target: Path) -> None:
    """Write the tagged data set, with a column that says where each attribute came from."""
    if target.suffix.lower() != ".csv":
        raise FewshiftError(f"A manifest is saved as a .csv file, not as {target.name}.")
    tagged = with_tags(dataset, tags)
    inside = os.path.join(target.absolute().parent, "")  # noqa: PTH118 (keeps the separator)
    with staged(target) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("path", "class", "attribute", "split", "labelled by"))
        for row in range(len(dataset)):
            photo, tag = tagged.photo(row), tags.get(dataset.paths[row])
            origin = "data set" if tag is None else "model" if tag.model_labelled else "user"
            cells = (
                Path(photo.path.removeprefix(inside)).as_posix(),
                photo.label,
                photo.attribute,
                dataset.split_of(row),
                origin if photo.attribute else "",
            )
            writer.writerow(map(spreadsheet_text, cells))
