"""The photos behind a number. A click on one opens the episode in which it failed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QMenu

from fewshift.data.dataset import Photo
from fewshift.results.breakdown import PhotoRecord
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace


class RecordGrid(PhotoGrid):
    def __init__(
        self,
        workspace: Workspace,
        name: str,
        opened: Callable[[PhotoRecord], object],
        *,
        lines: int = 2,
        sides: tuple[int, int] = (96, 150),
    ) -> None:
        super().__init__(workspace, name, self._describe, lines=lines, sides=sides)
        self._opened, self._has_detail = opened, lines > 1
        self._records: dict[str, PhotoRecord] = {}
        self._given: object = None
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def set_records(self, records: Sequence[PhotoRecord]) -> None:
        if records is not self._given:
            self._given, self._records = records, {record.photo.path: record for record in records}
            self.set_photos([record.photo for record in records])
            self.scrollToTop()

    def _describe(self, photo: Photo) -> Caption:
        record = self._records[photo.path]
        truth = " ".join(filter(None, (photo.attribute, photo.label)))
        tally = f"wrong {record.errors:,} of {record.queries:,} times"
        return Caption(
            f"→ {record.predicted}" if record.errors else "Always right",
            detail=truth if self._has_detail else "",
            tag=f"{record.errors:,} of {record.queries:,}" if self._has_detail else "",
            help=f"{truth}: {tally}.\nClick to open episode {record.episode + 1:,}, where it was "
            f"called {record.predicted}.",
        )

    def _open(self, place: int | None) -> None:
        if place is not None:
            self._opened(self._records[self.photos[place].path])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._add_search_items(menu, self._place_at(event.pos()))
        menu.popup(event.globalPos())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._open(self._place_at(event.position().toPoint()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.photos:
            self._open(self._model.place(self.currentIndex()) or 0)
        else:
            super().keyPressEvent(event)
