"""The selected photos, which every page shares."""

from collections.abc import Iterable

from PySide6.QtCore import QObject, Signal

from fewshift.data.dataset import Photo
from fewshift.episodes.edits import all_photos
from fewshift_app.workspace.session.episode import EditedEpisode


class Selection(QObject):
    changed = Signal()

    def __init__(self, episode: EditedEpisode) -> None:
        super().__init__(episode)
        self._episode = episode
        self._photos: dict[str, Photo] = {}
        self._in_episode: set[str] = set()
        episode.changed.connect(self._follow_episode)

    def __contains__(self, photo: Photo) -> bool:
        return photo.path in self._photos

    @property
    def photos(self) -> list[Photo]:
        return list(self._photos.values())

    @property
    def current(self) -> Photo | None:
        """The photo selected last."""
        return next(reversed(self._photos.values()), None)

    def set(self, photos: Iterable[Photo]) -> None:
        self._photos = {photo.path: photo for photo in photos}
        self.changed.emit()

    def toggle(self, photo: Photo) -> None:
        if self._photos.pop(photo.path, None) is None:
            self._photos[photo.path] = photo
        self.changed.emit()

    def clear(self) -> None:
        self.set(())

    def _follow_episode(self) -> None:
        """Let go of photos that left the episode, and take up the labels of those that moved."""
        now = {photo.path: photo for photo in all_photos(self._episode.current)}
        gone, self._in_episode = self._in_episode - now.keys(), {*now}
        kept = [now.get(path, photo) for path, photo in self._photos.items() if path not in gone]
        if kept != self.photos:
            self.set(kept)
