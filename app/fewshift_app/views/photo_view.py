"""One photo, whole: in a panel, or in a window of its own."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QMenu, QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.parts import Line, add_item, column
from fewshift_app.widgets.theme import WIDE
from fewshift_app.widgets.tiles import paint_photo
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.finding import Dropped

_RAMP = np.array([(20, 20, 90), (140, 40, 140), (245, 110, 30), (255, 250, 120)])
"""From cold to hot. It brightens all the way, so it reads without colour vision."""


class PhotoView(QWidget):
    clicked = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._thumbnails, self._model = workspace.thumbnails, workspace.model
        self.path, self._strength = "", 1.0
        self.heat: NDArray[np.float32] | None = None
        self._thumbnails.loaded.connect(self._arrived)

    def set_path(
        self, path: str, heat: NDArray[np.float32] | None = None, strength: float = 1
    ) -> None:
        """``heat`` is a grid from 0 to 1 to lay over the photo."""
        self.path, self.heat, self._strength = path, heat, strength
        self.setAccessibleName(Path(path).name)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.path:
            return
        area = QRectF(self.rect())
        image = self._thumbnails.get(
            self.path, min(self.size().toTuple()) * self.devicePixelRatio()
        )
        frame = QRectF(area)
        if image is not None and not image.isNull():
            frame.setSize(
                QSizeF(image.size()).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            frame.moveCenter(area.center())
        with QPainter(self) as painter:
            paint_photo(painter, frame, image)
            if self.heat is not None and image and (model := self._model.loaded):
                painter.setOpacity(self._strength)
                share = model.extractor.backbone.visible_share
                paint_photo(painter, frame, _heated(image, self.heat, share))

    def on_click(self, action: Callable[[], object]) -> None:
        self.clicked.connect(action)
        self.setToolTip("Open at full size")
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def _arrived(self, path: str) -> None:
        if path == self.path:
            self.update()


def _heated(photo: QImage, heat: NDArray[np.float32], visible_share: float) -> QImage:
    """A grey photo under the heat's colours, which cover only what the network saw."""
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(heat, stops, channel) for channel in _RAMP.T], -1).astype(
        np.uint8
    )
    rows, columns = heat.shape
    grid = QImage(colours.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
    seen = QRectF(QPointF(), QSizeF(photo.size()) * visible_share)
    seen.moveCenter(QRectF(photo.rect()).center())
    heated = photo.convertToFormat(QImage.Format.Format_Grayscale8).convertToFormat(photo.format())
    with QPainter(heated) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setOpacity(0.6)
        painter.drawImage(seen, grid)
    return heated


class Viewer(QDialog):
    """The arrow keys step through the photos."""

    def __init__(
        self, parent: QWidget, workspace: Workspace, photos: Sequence[Photo], place: int
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._photos, self._place = photos, place
        self.view, self._caption = PhotoView(workspace), Line(role="muted")
        self._caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column((self.view, 1), self._caption, margin=WIDE))
        self.resize(parent.size() * 0.85)
        self._step(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._step(1 if event.key() == Qt.Key.Key_Right else -1)
        elif event.key() == Qt.Key.Key_Space:
            self.close()
        else:
            super().keyPressEvent(event)

    def _step(self, by: int) -> None:
        self._place = (self._place + by) % len(self._photos)
        photo = self._photos[self._place]
        self.view.set_path(photo.path)
        self.setWindowTitle(Path(photo.path).name)
        count = len(self._photos)
        position = f"{self._place + 1:,} of {count:,} (← →)" if count > 1 else ""
        self._caption.setText("  ·  ".join(filter(None, (photo.label, photo.attribute, position))))


def open_viewer(source: QWidget, workspace: Workspace, photos: Sequence[Photo], place: int) -> None:
    Viewer(source.window(), workspace, photos, place).show()


def fill_move_menu(workspace: Workspace, menu: QMenu) -> None:
    """Every drag of the selected photos, as a menu."""
    selected, intake = Dropped(workspace.selection.photos), workspace.intake
    for name in workspace.episode.current.supports:
        add_item(menu, f"Supports of {name}", partial(intake.add, selected, name))
    menu.addSeparator()
    add_item(menu, "A new class", partial(intake.add_classes, selected))
    add_item(menu, "The queries", partial(intake.add, selected, None))
