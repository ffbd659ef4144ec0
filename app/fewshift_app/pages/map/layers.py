"""The parts of a map that must stay quick with tens of thousands of points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QMarginsF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from fewshift.data.dataset import Photo
from fewshift_app.widgets.shortening import shortened
from fewshift_app.widgets.theme import RADIUS, colours
from fewshift_app.widgets.tiles import paint_photo
from fewshift_app.workspace import Workspace

_MOST_SMOOTH_DOTS = 2500
_MOST_THUMBNAILS, _MOST_NAMES = 250, 40
_ZOOM_FOR_THUMBNAILS = 1.3
_THUMBNAIL, _MARKER_RADIUS = 52, 6
_MOST_AVOIDED = 1000
"""Names keep clear of a sample of this many points, so that drawing stays quick."""
_ALPHA, _DIMMED_ALPHA = 175, 40


class LassoBox(pg.ViewBox):  # type: ignore[misc]
    """Dragging pans, or draws a lasso while that is the tool or Shift is held."""

    lassoed = Signal(object)
    """The outline's corners, ``[n, 2]``."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False, lockAspect=True)
        self.is_lasso = False
        self._corners: list[tuple[float, float]] = []
        self._outline = pg.PlotCurveItem()
        self._outline.setZValue(3)
        self.addItem(self._outline, ignoreBounds=True)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        wants_lasso = self.is_lasso or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.isStart() and wants_lasso and event.button() == Qt.MouseButton.LeftButton:
            self._corners = [self.mapSceneToView(event.buttonDownScenePos()).toTuple()]
        if not self._corners:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        self._corners.append(self.mapSceneToView(event.scenePos()).toTuple())
        outline = np.array([*self._corners, self._corners[0]])
        self._outline.setData(*outline.T, pen=pg.mkPen(colours().accent), antialias=True)
        if event.isFinish():
            self._corners = []
            self._outline.clear()
            self.lassoed.emit(outline)


class _Layer(pg.GraphicsObject):  # type: ignore[misc]
    """Covers the view, and draws its points in screen pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.xy: NDArray[np.float32] = np.zeros((0, 2), np.float32)

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def in_view(self, painter: QPainter) -> tuple[np.ndarray, np.ndarray, np.ndarray, QRectF]:
        """The points in view, their x and y on screen, and the view. Resets the painter's scale."""
        shift = painter.transform()
        area = shift.mapRect(self.boundingRect())
        x, y = self.xy[:, 0] * shift.m11() + shift.dx(), self.xy[:, 1] * shift.m22() + shift.dy()
        inside = (x >= area.left()) & (x < area.right()) & (y >= area.top()) & (y < area.bottom())
        painter.resetTransform()
        return np.flatnonzero(inside), x[inside], y[inside], area


class Dots(_Layer):
    def __init__(self) -> None:
        super().__init__()
        self._pixels: NDArray[np.uint32] = np.zeros(0, np.uint32)

    def present(self, xy: np.ndarray, rgb: np.ndarray, is_dimmed: np.ndarray) -> None:
        order = np.argsort(~is_dimmed, kind="stable")
        alpha = np.where(is_dimmed, _DIMMED_ALPHA, _ALPHA).astype(np.uint32)
        self.xy, self._pixels = xy[order], ((rgb & 0xFFFFFF) | (alpha << 24))[order]
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        shown, x, y, area = self.in_view(painter)
        pixels = self._pixels[shown]
        if len(shown) > _MOST_SMOOTH_DOTS:
            _stamp(painter, x - area.left(), y - area.top(), pixels, area)
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for pixel in np.unique(pixels).tolist():
            painter.setBrush(QColor.fromRgba(pixel))
            for spot in zip(x[pixels == pixel].tolist(), y[pixels == pixel].tolist(), strict=True):
                painter.drawEllipse(QPointF(*spot), 3.5, 3.5)


def _stamp(
    painter: QPainter, x: np.ndarray, y: np.ndarray, pixels: np.ndarray, area: QRectF
) -> None:
    """Write small squares straight into an image, far faster than Qt draws as many shapes."""
    width, height = int(area.width()) + 4, int(area.height()) + 4
    canvas = np.zeros(width * height, np.uint32)
    square = (np.arange(3)[:, None] * width + np.arange(3)).ravel()
    canvas[(y.astype(np.intp) * width + x.astype(np.intp))[:, None] + square] = pixels[:, None]
    image = QImage(canvas.data, width, height, QImage.Format.Format_ARGB32)
    painter.drawImage(area.topLeft().toPoint() - QPointF(1, 1).toPoint(), image)


class Names(_Layer):
    """Each group's name near it where there is room, so that colour is never the only cue."""

    def __init__(self) -> None:
        super().__init__()
        self._groups: object = None
        self._members: dict[str, np.ndarray] = {}
        self._points = self.xy
        self.frames: list[QRectF] = []
        """Where the names were last drawn."""
        self.setZValue(1)

    def present(self, xy: np.ndarray, groups: NDArray[np.str_]) -> None:
        if groups is not self._groups:
            names, owners, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            largest = np.argsort(-sizes, kind="stable")[:_MOST_NAMES]
            self._groups = groups
            self._members = {
                str(names[i]): np.flatnonzero(owners == i) for i in largest if names[i]
            }
        self._points = xy[:: 1 + len(xy) // _MOST_AVOIDED]
        self.xy = np.array([_middle(xy[rows]) for rows in self._members.values()]).reshape(-1, 2)
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        shift = painter.transform()
        points = self._points * (shift.m11(), shift.m22()) + (shift.dx(), shift.dy())
        shown, x, y, area = self.in_view(painter)
        names, metrics, self.frames = [*self._members], painter.fontMetrics(), []
        for place, left, top in zip(shown.tolist(), x.tolist(), y.tolist(), strict=True):
            text = shortened(names[place], metrics, 140, "\n".join(names))
            width = metrics.horizontalAdvance(text) + 8
            for frame in filter(area.contains, _frames_around(left, top, width)):
                if not any(map(frame.intersects, self.frames)) and not _covers(frame, points):
                    self.frames.append(frame)
                    _paint_name(painter, text, frame, QPointF(left, top))
                    break


def _paint_name(painter: QPainter, text: str, frame: QRectF, owner: QPointF) -> None:
    """A line leads to its group, since the room for it may lie nearer to another."""
    x = min(max(owner.x(), frame.left()), frame.right())
    y = min(max(owner.y(), frame.top()), frame.bottom())
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(colours().muted))
    painter.drawLine(owner, QPointF(x, y))
    backing = QColor(colours().surface)
    backing.setAlpha(190)
    painter.fillRect(frame, backing)
    painter.setPen(QColor(colours().text))
    painter.drawText(frame, Qt.AlignmentFlag.AlignCenter, text)


def _frames_around(x: float, y: float, width: float) -> list[QRectF]:
    """The places for a name, the best first."""
    return [
        QRectF(x + right * (width / 2 + gap) - width / 2, y + down * (8 + gap) - 8, width, 17)
        for gap in (16, 40)
        for right, down in ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))
    ]


def _covers(frame: QRectF, points: np.ndarray) -> bool:
    (x, y), middle = points.T, frame.center()
    is_level = np.abs(y - middle.y()) < frame.height() / 2 + _MARKER_RADIUS
    return bool((is_level & (np.abs(x - middle.x()) < frame.width() / 2 + _MARKER_RADIUS)).any())


def _middle(xy: np.ndarray) -> np.ndarray:
    """One of the points, since the median of a scattered group may lie among another's."""
    xy = xy[:: 1 + len(xy) // 200]
    middle: np.ndarray = xy[np.abs(xy - np.median(xy, axis=0)).sum(1).argmin()]
    return middle


class Thumbnails(_Layer):
    """Photos in place of their points, once the user has zoomed in far enough for them to fit."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._photos: Sequence[Photo] = ()
        self._colours: Sequence[str] = ()
        self._extent = np.zeros(2)
        self.drawn: list[Photo] = []
        self.setZValue(2)
        workspace.thumbnails.loaded.connect(self._arrived)

    def present(self, xy: np.ndarray, photos: Sequence[Photo], names: Sequence[str]) -> None:
        self.xy, self._photos, self._colours = xy, photos, names
        self._extent = np.ptp(xy, axis=0)
        self.update()

    def _arrived(self) -> None:
        if self.drawn:
            self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        self.drawn = []
        view = np.array(self.boundingRect().size().toTuple())
        if (self._extent < _ZOOM_FOR_THUMBNAILS * view).all():
            return
        shown, x, y, _area = self.in_view(painter)
        if len(shown) > _MOST_THUMBNAILS:
            return
        taken: list[QRectF] = []
        for point, left, top in zip(shown.tolist(), x.tolist(), y.tolist(), strict=True):
            photo, centre = self._photos[point], QPointF(left, top)
            if not photo.path or any(frame.contains(centre) for frame in taken):
                continue  # Its point shows until there is room.
            self.drawn.append(photo)
            frame = QRectF(left - _THUMBNAIL / 2, top - _THUMBNAIL / 2, _THUMBNAIL, _THUMBNAIL)
            paint_photo(painter, frame, self._workspace.thumbnails.get(photo.path, 2 * _THUMBNAIL))
            taken.append(frame.marginsAdded(QMarginsF() + _THUMBNAIL / 3))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(QColor(self._colours[point]), 3))
            painter.drawRoundedRect(frame, RADIUS, RADIUS)
            if photo in self._workspace.selection:
                painter.setPen(QPen(QColor(colours().text), 1.5))
                painter.drawRoundedRect(frame.adjusted(-3, -3, 3, 3), RADIUS + 2, RADIUS + 2)
