"""A few photos of one class, to compare the question with."""

from collections.abc import Iterable, Sequence
from itertools import islice

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QWidget

from fewshift.data.dataset import Photo
from fewshift_app.views.photo_view import open_viewer
from fewshift_app.widgets.parts import Line, column, row
from fewshift_app.widgets.theme import RADIUS, TIGHT, colours, dot
from fewshift_app.widgets.tiles import paint_photo
from fewshift_app.workspace import Workspace

_MOST, _LEAST_SIDE = 6, 66


class Examples(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.photos: Sequence[Photo] = ()
        self.name, self._dot, self._area = Line(role="heading"), QLabel(), QWidget()
        self.setLayout(
            column(row(self._dot, (self.name, 1), gap=TIGHT), (self._area, 1), gap=TIGHT)
        )
        workspace.thumbnails.loaded.connect(self._arrived)

    def present(self, name: str, photos: Iterable[Photo]) -> None:
        """The first ones, which were supports or typical, are the likeliest to be clear."""
        self.photos = [*islice(photos, _MOST)]
        self.name.setText(name)
        self.setAccessibleName(f"Examples of {name}")
        self._dot.setVisible(bool(name))
        if name:
            self._dot.setPixmap(dot(self._workspace.colours.of(name)).pixmap(14, 14))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for photo, frame in zip(self.photos, self._frames(), strict=False):
                side = frame.width() * self.devicePixelRatio()
                paint_photo(painter, frame, self._workspace.thumbnails.get(photo.path, side))
            if self.name.text() and not self.photos:
                area = QRectF(self._area.geometry())
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QColor(colours().line))
                painter.drawRoundedRect(area.adjusted(1, 1, -1, -1), RADIUS, RADIUS)
                painter.setPen(QColor(colours().muted))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "No example yet")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        for place, frame in enumerate(self._frames()[: len(self.photos)]):
            if frame.contains(event.position()):
                open_viewer(self, self._workspace, self.photos, place)

    def _frames(self) -> list[QRectF]:
        """The most squares that are still large enough to judge by."""
        area = self._area.geometry()
        for columns, rows in ((3, 2), (2, 2), (2, 1)):
            step = min((area.width() + TIGHT) // columns, (area.height() + TIGHT) // rows)
            if step - TIGHT >= _LEAST_SIDE and len(self.photos) > columns * rows - 2:
                break
        return [
            QRectF(area.x() + x * step, area.y() + y * step, step - TIGHT, step - TIGHT)
            for y in range(rows)
            for x in range(columns)
        ]

    def _arrived(self, path: str) -> None:
        if any(photo.path == path for photo in self.photos):
            self.update()
