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
from fewshift.data.names import clean_name
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.storage.atomic import staged
from fewshift.storage.home import data_folder
from fewshift.storage.runs import is_run
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.runs import Runs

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
        self, parent: QObject, jobs: Jobs, data: Data, episode: EditedEpisode, runs: Runs
    ) -> None:
        super().__init__(parent)
        self._jobs, self._data, self._episode, self._runs = jobs, data, episode, runs

    def open(self, paths: Sequence[str]) -> None:
        self.take(Dropped(paths=paths))

    def take(self, dropped: Dropped) -> None:
        """With no place named: a run is used, a data set opens, and photos become queries."""
        paths = [Path(path) for path in dropped.paths]
        if dropped.photos or self._open_run(dropped):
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
            self._gather(dropped, "add photos", change)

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
            self._gather(dropped, "new class", change)

    def _open_run(self, dropped: Dropped) -> bool:
        found = [path for path in dropped.paths[:20] if is_run(Path(path))]
        for path in found:
            self._runs.open(path)
        return bool(found)

    def _gather(
        self, dropped: Dropped, text: str, change: Callable[[_Groups, Episode], Episode]
    ) -> None:
        if self._open_run(dropped):
            return
        self._jobs.files.submit(
            Job(
                "Finding photos",
                lambda _: _find(dropped),
                lambda groups: self._episode.edit(text, partial(change, groups)),
            )
        )


def _find(dropped: Dropped) -> _Groups:
    groups: _Groups = {}
    for path in map(Path, [_save(dropped.image)] if dropped.image else dropped.paths):
        if photos := [Photo(found) for found in find_images([path.absolute()])]:
            groups.setdefault(clean_name(path.name) if path.is_dir() else "", []).extend(photos)
    if not groups:
        raise FewshiftError(f"There are no photos in {', '.join(dropped.paths)}.")
    return groups


def _save(image: QImage) -> str:
    """Keep pixels that came with no file, under a name that their content decides."""
    digest = xxhash.xxh3_64_hexdigest(bytes(image.constBits()), seed=image.width())
    path = data_folder("pasted") / f"pasted-{digest}.png"
    with staged(path) as draft:
        if not image.save(str(draft), "PNG"):  # type: ignore[call-overload]
            raise FewshiftError(f"Cannot save the image in {path.parent}. Is the disk full?")
    return str(path)
