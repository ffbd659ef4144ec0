"""The field above a grid that orders its photos by words, or by a similar photo."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.parts import Line, button, row
from fewshift_app.widgets.theme import NEUTRAL, TIGHT, icon
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.searching import Search

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_ROOM_FOR_STATUS = 420


class _Field(QLineEdit):
    """Keeps Enter and Esc from the page's shortcuts and from the grid."""

    escaped = Signal()

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.key() not in (*_ENTER, Qt.Key.Key_Escape):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            (self.returnPressed if event.key() in _ENTER else self.escaped).emit()
        event.accept()
        return True


class SearchBar(QFrame):
    changed = Signal()
    """The order has."""
    closed = Signal()

    def __init__(self, grid: QWidget, workspace: Workspace, photos: Sequence[Photo]) -> None:
        super().__init__(grid)
        self._workspace, self._photos = workspace, photos
        self.search: Search | None = None
        self.is_kept = False
        """Whether it stays in view when nothing is searched for."""
        self.field = _Field()
        self.field.setAccessibleName(f"Search {grid.accessibleName()}")
        self.field.addAction(icon("magnify", NEUTRAL), QLineEdit.ActionPosition.LeadingPosition)
        self.field.setMaximumWidth(300)
        self.field.returnPressed.connect(self._find_words)
        self.field.escaped.connect(self.end)
        self.status = Line(role="caption")
        self._end = button("", self.end, "quiet", "close", "End the search")
        self.setLayout(row((self.field, 1), (self.status, 1), self._end, margin=TIGHT))
        workspace.searching.answered.connect(self._answered)
        workspace.searching.changed.connect(self._ask)
        self._describe()

    @property
    def photos(self) -> Sequence[Photo]:
        """Best first, once that is known."""
        return (self.search and self.search.ranked) or self._photos

    def set_photos(self, photos: Sequence[Photo]) -> None:
        self._photos = photos
        self._ask()

    def keep(self) -> None:
        self.is_kept = True
        self._describe()

    def find_similar(self, photo: Photo) -> None:
        self.field.clear()
        self._begin(Search(like=photo.path))

    def end(self) -> None:
        self.field.clear()
        self._begin(None)
        self.closed.emit()

    def _find_words(self) -> None:
        words = self.field.text().strip()
        self._begin(Search(words) if words else None)

    def _begin(self, search: Search | None) -> None:
        if self.search:
            self._workspace.searching.stop(self.search)
        self.search = search
        self._ask()

    def _ask(self) -> None:
        if self.search:
            self._workspace.searching.rank(self.search, self._photos)
        self._describe()
        self.changed.emit()

    def _answered(self, search: Search) -> None:
        if search is self.search:
            if search.problem:
                self._workspace.prompts.refuse(search.problem)
            self._describe()
            self.changed.emit()

    def _describe(self) -> None:
        search = self.search
        if search is None or search.problem:
            text = ""
        elif search.ranked is None:
            text = "Searching…"
        else:
            text = "Most alike first" if search.like else "Best match first"
        self.status.setText(text)
        self.status.setVisible(self.width() >= _ROOM_FOR_STATUS)
        like = search and search.like
        self.field.setPlaceholderText(f"Like {Path(like).name}" if like else "Search by words")
        self._end.setVisible(search is not None or not self.is_kept)

    def resizeEvent(self, event: QEvent) -> None:
        self._describe()
