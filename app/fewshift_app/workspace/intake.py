"""What the user drops, pastes or picks, and where it goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import xxhash
from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from fewshift.data.dataset import Photo
from fewshift.data.images import find_images, has_image_suffix
from fewshift.data.names import clean_name, natural_key
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.labelling.review import with_photos
from fewshift.storage.atomic import staged
from fewshift.storage.live import is_training
from fewshift.storage.projects import is_project
from fewshift.storage.runs import is_run
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.projects import Projects
from fewshift_app.workspace.review import EditedReview
from fewshift_app.workspace.runs import Runs
from fewshift_app.workspace.training import Training

_Groups = dict[str, list[Photo]]
"""Photos by the name of the folder that was given; loose ones are under an empty name."""


@dataclass(frozen=True)
class Dropped:
    """One of: photos from inside the window, paths from outside it, or bare pixels."""

    photos: Sequence[Photo] = ()
    paths: Sequence[str] = ()
    image: QImage | None = None


class Intake(QObject):
    def __init__(
        self,
        parent: QObject,
        jobs: Jobs,
        data: Data,
        episode: EditedEpisode,
        review: EditedReview,
        runs: Runs,
        training: Training,
        projects: Projects,
    ) -> None:
        super().__init__(parent)
        self._jobs, self._data, self._episode, self._runs = jobs, data, episode, runs
        self._review, self._training, self._projects = review, training, projects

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
        def change(groups: _Groups, episode: Episode) -> Episode:
            photos = [photo for group in groups.values() for photo in group]
            return edits.add_photos(episode, photos, place)

        if dropped.photos:
            self._episode.move(dropped.photos, place)
        else:
            self._gather(
                dropped, lambda found: self._episode.edit("add photos", partial(change, found))
            )

    def add_classes(self, dropped: Dropped) -> None:
        """Each folder becomes a class of its name, and loose photos become one more."""

        def change(groups: _Groups, episode: Episode) -> Episode:
            for name, photos in groups.items():
                episode = edits.add_photos(episode, photos, name or edits.unused_name(episode))
            return episode

        if dropped.photos:
            labels = {photo.label for photo in dropped.photos}
            self._episode.new_class(labels.pop() if len(labels) == 1 else "", dropped.photos)
        else:
            self._gather(dropped, partial(self._add_groups, change))

    def add_examples(self, dropped: Dropped) -> None:
        """As `add_classes`, but a lone folder of class folders gives one class each."""
        if len(dropped.paths) == 1 and not self._is_saved_work(dropped.paths[0]):
            self._jobs.files.submit(
                Job("Finding photos", lambda _: _class_folders(dropped), self.add_classes)
            )
        else:
            self.add_classes(dropped)

    def add_to_label(self, dropped: Dropped) -> None:
        def add(groups: _Groups) -> None:
            paths = [photo.path for group in groups.values() for photo in group]
            sources = [str(Path(path).absolute()) for path in dropped.paths] or paths
            self._review.edit("adding photos", with_photos(self._review.current, sources, paths))

        self._gather(dropped, add)

    def _add_groups(self, change: Callable[[_Groups, Episode], Episode], groups: _Groups) -> None:
        """The user's own classes take the place of the demo's, unless they were editing those."""
        dataset = self._data.dataset
        if dataset and dataset.is_demo and self._episode.is_sample:
            self._data.close()
            self._episode.take_back(change(groups, Episode()))
        else:
            self._episode.edit("new class", partial(change, groups))

    @staticmethod
    def _is_saved_work(path: str) -> bool:
        return any(is_kind(Path(path)) for is_kind in (is_project, is_run, is_training))

    def _open_saved(self, dropped: Dropped) -> bool:
        found = [*filter(self._is_saved_work, dropped.paths[:20])]
        for path in found:
            if is_training(Path(path)):
                self._training.follow(Path(path))
            else:
                (self._projects if is_project(Path(path)) else self._runs).open(path)
        return bool(found)

    def _gather(self, dropped: Dropped, then: Callable[[_Groups], object]) -> None:
        project = self._projects.file

        def found(groups: _Groups) -> None:
            if self._projects.file == project:
                then(groups)

        if not self._open_saved(dropped):
            pasted = project.parent / "pasted"
            self._jobs.files.submit(Job("Finding photos", lambda _: _find(dropped, pasted), found))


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
