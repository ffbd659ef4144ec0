"""Whose photos are on screen, which decides the default method and backbone."""

from PySide6.QtCore import QObject, Signal

from fewshift.episodes.edits import all_photos
from fewshift.episodes.episode import Episode
from fewshift_app.workspace.session.data import OpenDataset
from fewshift_app.workspace.session.episode import EditedEpisode, EditedReview


class Ownership(QObject):
    changed = Signal()

    def __init__(self, data: OpenDataset, episode: EditedEpisode, review: EditedReview) -> None:
        super().__init__(data)
        self._data, self._episode, self._review = data, episode, review
        self.is_own = False
        """Whether the photos are the user's own, rather than a data set's."""
        self.is_demo = True
        """The demo's backbone knows only the demo's drawings, so it never scores others."""
        self.has_drawn_supports = False
        """Whether the episode, however edited, still has supports that a data set gave it."""
        self._data_paths: frozenset[str] = frozenset()
        self._compared: tuple[object, object, bool] = (None, None, False)
        data.changed.connect(self._follow_data)
        review.changed.connect(self._follow_photos)
        episode.changed.connect(self._follow_photos)

    @property
    def shows_demo(self) -> bool:
        """Whether the demo is open and, however edited, holds nothing of the user's."""
        return self.is_demo and self._data.dataset is not None

    @property
    def own_episodes(self) -> list[Episode]:
        """Those that were set aside, less any that only rearrange the demo."""
        drawings = self._data_paths if self.shows_demo else frozenset()
        return [
            episode
            for episode in self._episode.desk.set_aside
            if any(photo.path not in drawings for photo in all_photos(episode))
        ]

    def _follow_data(self) -> None:
        dataset = self._data.dataset
        self._data_paths = frozenset(dataset.paths if dataset else ())
        self._follow_photos()

    def _follow_photos(self) -> None:
        dataset, episode = self._data.dataset, self._episode
        has_demo = dataset is not None and dataset.is_demo
        # A stray query does not make a data set's episode the user's own, but it does the demo's.
        photos = all_photos(episode.current if has_demo else Episode(episode.current.supports))
        is_foreign = any(photo.path not in self._data_paths for photo in photos)
        self.has_drawn_supports = episode.is_from_data and any(
            photo.path in self._data_paths
            for photo in all_photos(Episode(episode.current.supports))
        )
        to_label = () if episode.is_sample else self._review.current.photos
        is_labelling = self._lacks_any(to_label)
        self.is_own = is_labelling or (is_foreign and episode.is_edited)
        # With no photos at all, the demo's backbone spares a download that nothing needs yet.
        self.is_demo = (has_demo or dataset is None) and not is_foreign and not is_labelling
        self.changed.emit()

    def _lacks_any(self, paths: tuple[str, ...]) -> bool:
        """Whether the data set does. The list may be huge, and is asked about at every edit."""
        if paths is not self._compared[0] or self._data_paths is not self._compared[1]:
            self._compared = paths, self._data_paths, not self._data_paths.issuperset(paths)
        return self._compared[2]
