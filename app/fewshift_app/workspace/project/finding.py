"""The photos and classes in what the user has dropped."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import xxhash
from PySide6.QtGui import QImage

from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images
from fewshift.data.loading import DATASET_SUFFIXES, NoClasses, load_dataset
from fewshift.data.names import clean_name, split_in
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.atomic import staged


@dataclass(frozen=True)
class Dropped:
    """One of: photos from inside the window, paths from outside it, or bare pixels."""

    photos: Sequence[Photo] = ()
    paths: Sequence[str] = ()
    image: QImage | None = None

    @property
    def is_data_file(self) -> bool:
        return len(self.paths) == 1 and Path(self.paths[0]).suffix.lower() in DATASET_SUFFIXES


@dataclass
class Found:
    groups: dict[str, list[Photo]] = field(default_factory=dict)
    """By class, or by the name of the folder that was given. Loose photos have an empty name."""
    unlabelled: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return [photo.path for group in self.groups.values() for photo in group] + self.unlabelled

    def add(self, dataset: Dataset) -> None:
        for name, photos in dataset.examples().items():
            self.groups.setdefault(name, []).extend(photos)
        self.unlabelled += dataset.unlabelled
        self.skipped += dataset.skipped


def holds_classes(dropped: Dropped) -> bool:
    """Whether it is a data set or several folders, rather than photos or one folder of them."""
    paths = [Path(path) for path in dropped.paths]
    if len(paths) == 1 and paths[0].is_dir():
        inside = (path for path in paths[0].glob("[!.]*") if path.is_dir() and find_images([path]))
        return any(paths[0].glob("manifest.*")) or len([*inside]) > 1
    return dropped.is_data_file or (len(paths) > 1 and all(path.is_dir() for path in paths))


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
