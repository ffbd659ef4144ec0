"""The photos to label and the answers so far, which share the episode's history."""

from PySide6.QtCore import QObject, Signal

from fewshift.episodes.episode import Episode
from fewshift.labelling.review import Review, rename_label
from fewshift_app.workspace.episode import Change, EditedEpisode


class EditedReview(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, episode: EditedEpisode) -> None:
        super().__init__(parent)
        self._episode = episode
        self.current = Review()
        self.focus = ""
        """The photo being asked about. Undo returns to it."""
        episode.renamed.connect(self._rename)

    def edit(self, text: str, review: Review, episode: Episode | None = None) -> None:
        """One step that can be undone. The next photo is then chosen afresh."""
        history = self._episode.history
        history.beginMacro(text)
        history.push(Change(text, self._show, (self.current, self.focus), (review, "")))
        if episode is not None:
            self._episode.edit(text, lambda _: episode)
        history.endMacro()

    def restore(self, review: Review) -> None:
        self._show((review, ""))

    def forget_photos(self) -> None:
        self.edit("clearing the photos to label", Review())

    def _show(self, state: tuple[Review, str]) -> None:
        self.current, self.focus = state
        self.changed.emit()

    def _rename(self, old: str, new: str) -> None:
        if (renamed := rename_label(self.current, old, new)) != self.current:
            self.edit("rename class", renamed)
