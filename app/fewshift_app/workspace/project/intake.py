"""What the user drops, pastes or picks, and where it goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import xxhash
from PySide6.QtGui import QImage

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.images import find_images, has_image_suffix
from fewshift.data.loading import DATASET_SUFFIXES
from fewshift.data.names import clean_name, natural_key
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.labelling.review import with_photos
from fewshift.models.runs import is_run
from fewshift.projects.project import is_project
from fewshift.storage.atomic import staged
from fewshift.training.progress_log import is_training, trainings_in
from fewshift_app.prompts import PageId
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.labelling import Labelling
from fewshift_app.workspace.analyses.training import Training
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import Runs
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.session import EditedEpisode, EditedReview, OpenDataset, Ownership

USE_EXAMPLES = "Use them as my classes"
_MOST_EXAMPLES = 20
_Groups = dict[str, list[Photo]]
"""Photos by the name of the folder that was given; loose ones are under an empty name."""


@dataclass(frozen=True)
class Dropped:
    """One of: photos from inside the window, paths from outside it, or bare pixels."""

    photos: Sequence[Photo] = ()
    paths: Sequence[str] = ()
    image: QImage | None = None


class Intake(Part):
    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        review: EditedReview,
        ownership: Ownership,
        runs: Runs,
        training: Training,
        labelling: Labelling,
        projects: Projects,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._review, self._ownership = data, episode, review, ownership
        self._runs, self._training, self._labelling = runs, training, labelling
        self._projects = projects
        data.changed.connect(self._offer_as_examples)

    def open(self, paths: Sequence[str]) -> None:
        self.take(Dropped(paths=paths))

    def take(self, dropped: Dropped) -> None:
        """With no place named: a project, run or data set opens, and photos become queries."""
        paths = [Path(path) for path in dropped.paths]
        if dropped.photos or self._open_saved(dropped):
            return
        if len(paths) == 1 and (paths[0].is_dir() or not has_image_suffix(paths[0].name)):
            self._data.open(paths[0])
        elif paths and all(path.is_dir() for path in paths):
            self.add_classes(dropped)
        else:
            self.add(dropped, None)

    def add(self, dropped: Dropped, place: Place) -> None:
        """Classes and data sets replace the demo, on whichever part of it they land."""

        def change(groups: _Groups, episode: Episode) -> Episode:
            photos = [photo for group in groups.values() for photo in group]
            return edits.add_photos(episode, photos, place)

        def edit(groups: _Groups) -> None:
            self._episode.edit("add photos", partial(change, groups))

        def route(has_classes: bool) -> None:
            if has_classes:
                self.take(dropped)
            else:
                self._gather(dropped, edit)

        if dropped.photos:
            self._episode.move(dropped.photos, place)
        elif self._ownership.shows_demo:
            self._jobs.files.submit(Job("Finding photos", lambda _: _has_classes(dropped), route))
        else:
            self._gather(dropped, edit)

    def take_as_classes(self, dropped: Dropped, *, afresh: bool = False) -> None:
        """Until the user has classes of their own, a lone folder may hold them all."""
        add_classes = partial(self.add_classes, afresh=afresh)
        lone = dropped.paths[0] if len(dropped.paths) == 1 else ""
        if _is_data_file(dropped):
            self.take(dropped)
        elif lone and not self._labelling.has_classes and not self._is_saved_work(lone):
            self._jobs.files.submit(
                Job("Finding photos", lambda _: _class_folders(dropped), add_classes)
            )
        else:
            add_classes(dropped)

    def add_classes(self, dropped: Dropped, *, afresh: bool = False) -> None:
        """Each folder becomes a class of its name, and loose photos become one more.

        They take the place of the demo's episode, and if ``afresh`` of any sampled one.
        """
        data, edited = self._data, self._episode

        def add(groups: _Groups) -> None:
            is_drawn = data.dataset is not None and edited.is_sample
            if self._ownership.shows_demo or (afresh and is_drawn):
                data.close()
                edited.take_back(_with_classes(groups, Episode()))
            else:
                edited.edit("new class", partial(_with_classes, groups))

        if dropped.photos:
            labels = {photo.label for photo in dropped.photos}
            edited.new_class(labels.pop() if len(labels) == 1 else "", dropped.photos)
        else:
            self._gather(dropped, add)

    def open_run(self, folder: str) -> None:
        """A run, or the folder in which a command's run is to appear."""
        if not is_run(Path(folder)) and (coming := trainings_in(Path(folder))):
            self._training.follow(coming[0])
        else:
            self._runs.open(folder)

    def follow_training(self, folder: str) -> None:
        if trainings_in(Path(folder)) or is_run(Path(folder)):
            self.open_run(folder)
        else:
            self._prompts.refuse(
                f"No command is training into {folder}. Start “fewshift train … --out RUN”, and "
                "choose the folder in which RUN is to appear."
            )

    def take_to_label(self, dropped: Dropped) -> None:
        """The classes come first, and then the photos."""
        if self._labelling.has_classes and not _is_data_file(dropped):
            self.add_to_label(dropped)
        else:
            self.take_as_classes(dropped, afresh=True)

    @property
    def has_examples(self) -> bool:
        """Whether the data set is so small and plain that it may be the user's own classes."""
        dataset = self._data.dataset
        return dataset is not None and self._episode.is_sample and _is_few(dataset)

    def use_examples(self) -> None:
        """Make every photo of the data set a support, and go on to labelling."""
        if dataset := self._data.dataset:
            self._data.close()
            self._episode.take_back(Episode(dataset.photos_by_class()))
            self._prompts.go(PageId.LABEL)

    def add_to_label(self, dropped: Dropped) -> None:
        def add(groups: _Groups) -> None:
            paths = [photo.path for group in groups.values() for photo in group]
            sources = [str(Path(path).absolute()) for path in dropped.paths] or paths
            self._review.edit("adding photos", with_photos(self._review.current, sources, paths))

        self._gather(dropped, add)

    def _offer_as_examples(self) -> None:
        dataset = self._data.dataset
        if dataset and _is_few(dataset) and not dataset.skipped:
            self._prompts.tell(
                f"{dataset.name} has a few photos of each class. Are they examples to sort other "
                "photos by?",
                {USE_EXAMPLES: self.use_examples},
            )

    @staticmethod
    def _is_saved_work(path: str) -> bool:
        return any(is_kind(Path(path)) for is_kind in (is_project, is_run, is_training))

    def _open_saved(self, dropped: Dropped) -> bool:
        found = [*filter(self._is_saved_work, dropped.paths[:20])]
        for path in found:
            if is_training(Path(path)):
                self._training.follow(Path(path))
            elif is_project(Path(path)):
                self._projects.open(path)
            else:
                self._runs.open(path)
        return bool(found)

    def _gather(self, dropped: Dropped, then: Callable[[_Groups], object]) -> None:
        project = self._projects.file

        def found(groups: _Groups) -> None:
            if self._projects.file == project:
                then(groups)

        if not self._open_saved(dropped):
            pasted = project.parent / "pasted"
            self._jobs.files.submit(Job("Finding photos", lambda _: _find(dropped, pasted), found))


def _with_classes(groups: _Groups, episode: Episode) -> Episode:
    for name, photos in groups.items():
        episode = edits.add_photos(episode, photos, name or edits.unused_name(episode))
    return episode


def _is_few(dataset: Dataset) -> bool:
    return not dataset.attributes and len(dataset) <= _MOST_EXAMPLES * len(dataset.classes)


def _is_data_file(dropped: Dropped) -> bool:
    return len(dropped.paths) == 1 and Path(dropped.paths[0]).suffix.lower() in DATASET_SUFFIXES


def _has_classes(dropped: Dropped) -> bool:
    """Whether it is a data set or several folders, rather than photos or one folder of them."""
    paths = [Path(path) for path in dropped.paths]
    if len(paths) == 1 and paths[0].is_dir():
        return any(paths[0].glob("manifest.*")) or _class_folders(dropped) != dropped
    return _is_data_file(dropped) or (len(paths) > 1 and all(path.is_dir() for path in paths))


def _class_folders(dropped: Dropped) -> Dropped:
    root = Path(dropped.paths[0])
    inside = (path for path in (root.iterdir() if root.is_dir() else ()) if path.is_dir())
    folders = [
        str(path) for path in inside if not path.name.startswith(".") and find_images([path])
    ]
    return Dropped(paths=sorted(folders, key=natural_key)) if len(folders) > 1 else dropped


def _find(dropped: Dropped, pasted: Path) -> _Groups:
    if dropped.image is not None and dropped.image.isNull():
        raise FewshiftError("That image cannot be read. Save it as a file, and drop the file.")
    groups: _Groups = {}
    for path in map(Path, [_save(dropped.image, pasted)] if dropped.image else dropped.paths):
        if photos := [Photo(found) for found in find_images([path.absolute()])]:
            groups.setdefault(clean_name(path.name) if path.is_dir() else "", []).extend(photos)
    if not groups:
        raise FewshiftError(f"There are no photos in {', '.join(dropped.paths)}.")
    return groups


def _save(image: QImage, folder: Path) -> str:
    """Keep pixels that came with no file, under a name that their content decides."""
    image = image.convertToFormat(QImage.Format.Format_ARGB32)  # A palette is not in the bits.
    digest = xxhash.xxh3_64_hexdigest(bytes(image.constBits()), seed=image.width())
    path = folder / f"pasted-{digest}.png"
    with staged(path) as draft:
        if not image.save(str(draft), "PNG"):  # type: ignore[call-overload]
            raise FewshiftError(f"Cannot save the image in {path.parent}. Is the disk full?")
    return str(path)
