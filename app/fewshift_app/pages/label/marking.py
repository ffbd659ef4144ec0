"""A grid in which a click marks a photo, and which knows what is on show."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QTableView

from fewshift.data.dataset import Photo
from fewshift_app.pages.label.classes import ENTER
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.grid_model import Index
from fewshift_app.widgets.theme import RADIUS, colours
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_MOVES = (
    *(_Key.Key_Left, _Key.Key_Right, _Key.Key_Up, _Key.Key_Down),
    *(_Key.Key_PageUp, _Key.Key_PageDown, _Key.Key_Home, _Key.Key_End),
)
_FADED, _MARGIN = 0.3, 4


class MarkingGrid(PhotoGrid):
    painted = Signal()
    typed = Signal(QKeyEvent)
    """Enter, a number or a letter."""

    def __init__(self, workspace: Workspace, caption: Callable[[Photo], Caption]) -> None:
        super().__init__(workspace, "Photos to check", caption, lines=1, sides=(76, 220))
        self._drawn: set[str] = set()
        self._shows_cursor = False
        self.setAutoScroll(False)

    def on_show(self) -> list[str]:
        """The photos that are whole on the screen, and whose pictures have been drawn."""
        first = self._model.place(self.indexAt(QPoint(1, 1))) or 0
        shown = []
        for place in range(first, len(self.photos)):
            cell = QRectF(self.visualRect(self._model.index_at(place)))
            if cell.top() > self.viewport().height():
                break
            if self._is_whole(cell) and (path := self.photos[place].path) in self._drawn:
                shown.append(path)
        return shown

    def paintEvent(self, event: QPaintEvent) -> None:
        if event.rect().contains(self.viewport().rect()):
            self._drawn.clear()
        super().paintEvent(event)
        self.painted.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self.refresh()  # Which tiles are faded has changed.

    def paint_cell(self, painter: QPainter, cell: QRectF, index: Index) -> None:
        if (place := self._model.place(index)) is None:
            return
        path = self.photos[place].path
        image = self._workspace.thumbnails.get(
            path, (cell.width() - 2 * _MARGIN) * self.devicePixelRatio()
        )
        if image is not None and not image.isNull():
            self._drawn.add(path)
        painter.save()
        painter.setOpacity(1 if self._is_whole(cell) else _FADED)
        super().paint_cell(painter, cell, index)
        if self._shows_cursor and index == self.currentIndex():
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours().text), 1.5, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(cell.adjusted(1, 1, -1, -1), RADIUS, RADIUS)
        painter.restore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place, self._shows_cursor = self._place_at(event.position().toPoint()), False
        if place is None:
            return  # A near miss must not cost the marks.
        self.setCurrentIndex(self._model.index_at(place))
        selection = self._workspace.selection
        if event.modifiers() & _Modifier.ShiftModifier:
            low, high = sorted((self._anchor, place))
            selection.set([*selection.photos, *self.photos[low : high + 1]])
        elif event.button() == Qt.MouseButton.LeftButton or self.photos[place] not in selection:
            self._select(place, _Modifier.ControlModifier)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)  # Takes back the first click's mark.
        super().mouseDoubleClickEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, is_command = event.key(), event.modifiers() & _Modifier.ControlModifier
        if key in _MOVES:
            QTableView.keyPressEvent(self, event)
            self.scrollTo(self.currentIndex())
            self._shows_cursor = True
            self.refresh()
        elif key == _Key.Key_Space:
            if (place := self._model.place(self.currentIndex())) is not None:
                self._select(place, _Modifier.ControlModifier)
        elif key in ENTER or (event.text() and event.text().isprintable() and not is_command):
            self.typed.emit(event)
        else:
            super().keyPressEvent(event)

    def _is_whole(self, cell: QRectF) -> bool:
        """With its caption, which says what would be confirmed."""
        return cell.top() >= -_MARGIN and cell.bottom() - _MARGIN <= self.viewport().height()
