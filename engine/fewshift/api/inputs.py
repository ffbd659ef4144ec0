"""From what a caller gives to data sets, photos and a model's name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fewshift.api.keywords import (
    ClassifierOptions,
    PathLike,
    PathsLike,
    listed,
    split_options,
)
from fewshift.data.assembly import refreshed
from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images
from fewshift.data.loading import load_dataset
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.spec import OWN_METHOD, ModelSpec

if TYPE_CHECKING:
    pass

DatasetLike = PathLike | Dataset


def classifier_spec(options: ClassifierOptions) -> ModelSpec:
    """For a user's own photos, where the default is ``auto``."""
    spec, _ = split_options(options)
    return spec if spec.method or spec.run else replace(spec, method=OWN_METHOD)


def read_supports(
    support: DatasetLike | Mapping[str, PathsLike], context: JobContext
) -> tuple[dict[str, tuple[Photo, ...]], tuple[Skipped, ...]]:
    if isinstance(support, Mapping):
        return {
            name: tuple(Photo(path, name) for path in image_paths(given))
            for name, given in support.items()
        }, ()
    dataset = as_dataset(support, context)
    supports = dataset.examples()
    if isinstance(support, Dataset) or not Path(support).is_dir():
        return supports, dataset.skipped
    return supports, tuple(
        replace(item, path=item.path.replace(str(dataset.source), str(support), 1))
        for item in dataset.skipped
    )


def as_dataset(data: DatasetLike, context: JobContext) -> Dataset:
    if isinstance(data, Dataset):
        return refreshed(data, context)
    dataset = load_dataset(data, context)
    for remark in dataset.remarks():
        context.note(remark)
    return dataset


def image_paths(paths: PathsLike) -> list[str]:
    given = listed(paths)
    if found := find_images(given):
        return found
    raise FewshiftError(f"There are no images in {', '.join(map(str, given)) or 'an empty list'}.")
