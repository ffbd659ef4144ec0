"""The photos and classes in what the user has dropped."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import xxhash
from PySide6.QtGui import QImage

from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images, has_image_suffix, is_clutter
from fewshift.data.loading import DATASET_SUFFIXES, NoClasses, load_dataset
from fewshift.data.names import clean_name, is_container, split_in
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.atomic import staged

_LABEL_FILES = (*DATASET_SUFFIXES, ".json", ".xml", ".txt")
_TO_SORT = {"inbox", "unsorted", "unlabelled", "unlabeled", "to sort", "to label"}


@dataclass(frozen=True)
class Dropped:
    """One of: photos from inside the window, paths from outside it, or bare pixels."""

    photos: Sequence[Photo] = ()
    paths: Sequence[str] = ()
    image: QImage | None = None

    @property
    def is_data_file(self) -> bool:
        return len(self.paths) == 1 and Path(self.paths[0]).suffix.lower() in DATASET_SUFFIXES

    @property
    def has_folder(self) -> bool:
        return any(Path(path).is_dir() for path in self.paths)


@dataclass
class Found:
    groups: dict[str, list[Photo]] = field(default_factory=dict)
    """By class, or by the name of the folder that was given. Loose photos have an empty name."""
    unlabelled: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return [photo.path for group in self.groups.values() for photo in group] + self.unlabelled

    def to_sort(self) -> "Found":
        """The same photos with no labels."""
        return Found({}, self.paths, self.skipped)

    def add(self, dataset: Dataset) -> None:
        for name, photos in dataset.examples().items():
            self.groups.setdefault(name, []).extend(photos)
        self.unlabelled += dataset.unlabelled
        self.skipped += dataset.skipped


def find_classes(dropped: Dropped, context: JobContext, *, is_whole: bool) -> Found | None:
    """Read a ``whole`` folder, or folders like ``train`` and ``test``, as the Data page does."""
    folders = [Path(path) for path in dropped.paths]
    are_splits = len(folders) > 1 and all(split_in(folder.name) for folder in folders)
    if not (are_splits or is_whole) or not all(folder.is_dir() for folder in folders):
        return None
    found, flat = Found(), {*folders}
    for folder in folders:
        with suppress(NoClasses):
            found.add(load_dataset(folder, context))
            flat.remove(folder)
    if not found.groups:
        return None
    found.unlabelled += find_images(sorted(folder.absolute() for folder in flat))
    return found


def find_labels(dropped: Dropped, context: JobContext) -> Found | None:
    """Class folders as labels, and every other photo as one to sort. None if it has no folder.

    Flat folders are classes only where several come together.
    """
    paths = [Path(path).absolute() for path in dropped.paths]
    folders = [path for path in paths if path.is_dir()]
    found = Found(unlabelled=find_images(path for path in paths if path not in folders))
    flat: dict[Path, list[str]] = {}
    for folder in folders:
        if dataset := _labelled(folder, context):
            found.add(dataset)
        elif images := find_images([folder]):
            flat[folder] = images
    named = [] if found.groups else [folder for folder in flat if _may_name_a_class(folder)]
    for folder, images in flat.items():
        if len(named) > 1 and folder in named:
            found.groups.setdefault(clean_name(folder.name), []).extend(map(Photo, images))
        else:
            found.unlabelled += images
    return found if folders and found.paths else None


def are_batches(names: Collection[str], classes: Collection[str]) -> bool:
    """Whether folders such as ``2027-01`` or ``card 2`` only divide the photos to sort."""
    is_numbered = all(any(map(str.isdecimal, name)) for name in names)
    return bool(classes) and is_numbered and not any(name in classes for name in names)


def _may_name_a_class(folder: Path) -> bool:
    name = clean_name(folder.name)
    return not (name.casefold() in _TO_SORT or is_container(name))


def _labelled(folder: Path, context: JobContext) -> Dataset | None:
    """File names alone label nothing here, nor does one folder that wraps all the photos."""
    inside = [path for path in folder.iterdir() if not is_clutter(path.name)]
    others = [path for path in inside if not has_image_suffix(path.name)]
    if not any(path.is_dir() or path.suffix.lower() in _LABEL_FILES for path in others):
        return None
    with suppress(NoClasses):
        dataset = load_dataset(folder, context)
        if len(dataset.classes) + len(dataset.lost_classes) > 1 or dataset.unlabelled:
            return dataset
    return None


def find_photos(dropped: Dropped, pasted: Path) -> Found:
    if dropped.image is not None and dropped.image.isNull():
        raise FewshiftError("That image cannot be read. Save it as a file, and drop the file.")
    found = Found()
    for path in map(Path, [_save(dropped.image, pasted)] if dropped.image else dropped.paths):
        if photos := [Photo(image) for image in find_images([path.absolute()])]:
            name = clean_name(path.name) if path.is_dir() else ""
            found.groups.setdefault(name, []).extend(photos)
    if not found.groups:
        raise FewshiftError(f"There are no photos in {', '.join(dropped.paths)}.")
    return found


def _save(image: QImage, folder: Path) -> str:
    """Keep pixels that came with no file, under a name that their content decides."""
    image = image.convertToFormat(QImage.Format.Format_ARGB32)  # A palette is not in the bits.
    digest = xxhash.xxh3_64_hexdigest(bytes(image.constBits()), seed=image.width())
    path = folder / f"pasted-{digest}.png"
    with staged(path) as draft:
        if not image.save(str(draft), "PNG"):  # type: ignore[call-overload]
            raise FewshiftError(f"Cannot save the image in {path.parent}. Is the disk full?")
    return str(path)
