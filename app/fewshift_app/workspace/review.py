"""The photos to label and the answers so far, which share the episode's history."""

from fewshift.episodes.episode import Episode
from fewshift.labelling.review import Review, rename_label
from fewshift_app.workspace.episode import Change
from fewshift_app.workspace.part import Part


class EditedReview(Part):
    def _set_up(self) -> None:
        self.current = Review()
        self.focus = ""
        """The photo being asked about. Undo returns to it."""
        self._workspace.episode.renamed.connect(self._rename)

    def edit(self, text: str, review: Review, episode: Episode | None = None) -> None:
        """One step that can be undone. The next photo is then chosen afresh."""
        history = self._workspace.episode.history
        history.beginMacro(text)
        history.push(Change(text, self._show, (self.current, self.focus), (review, "")))
        if episode is not None:
            self._workspace.episode.edit(text, lambda _: episode)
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
