"""A map's points, with one marker for each kind, and the photo under the pointer."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPixmap, QResizeEvent, QShortcut
from PySide6.QtWidgets import QApplication, QWidget

from fewshift.data.dataset import NONE
from fewshift.reports.styles import MARKERS, marker_kinds
from fewshift_app.pages.map.layers import Dots, LassoBox, Names, Thumbnails
from fewshift_app.views.captions import verdict
from fewshift_app.views.photo_view import PhotoView, open_viewer
from fewshift_app.widgets.parts import box, column, label
from fewshift_app.widgets.theme import colours, theme
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.maps import Map

_REACH = 14
"""How near the pointer must come to a point, in pixels."""
_CARD_SIDE = 150
_MOST_RINGS = 60
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


_DOTS = ("photo", "unsorted")


def marker_picture(kind: str, colour: str, ratio: float) -> QPixmap:
    picture = QPixmap(round(18 * ratio), round(18 * ratio))
    picture.setDevicePixelRatio(ratio)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(9, 9)
        marker = MARKERS[kind]
        drawSymbol(painter, marker.symbol, min(17, marker.size), pg.mkPen(None), pg.mkBrush(colour))
    return picture


class Scatter(QWidget):
    lassoed = Signal(object)
    """The photos inside the lasso."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.points: Map | None = None
        self._colours: NDArray[np.str_] = np.array([], str)
        self._rgb, self._handicaps = np.zeros(0, np.uint32), np.zeros(0, int)
        self.chosen = np.zeros(0, bool)
        """Which points are selected."""
        self.view, self._dots, self.thumbnails = LassoBox(), Dots(), Thumbnails(workspace)
        self.view.lassoed.connect(self._gather)
        self.view.sigRangeChangedManually.connect(self._hold)
        self._is_fitted = True
        self.plot = pg.PlotWidget(background=None, enableMenu=False, viewBox=self.view)
        self.plot.setAccessibleName("Map")
        for side in ("left", "bottom"):
            self.plot.hideAxis(side)
        self.plot.hideButtons()
        self.plot.setAspectLocked()
        self.plot.scene().sigMouseMoved.connect(self._hover)
        self.plot.scene().sigMouseClicked.connect(self._click)
        for key, direction in _ARROWS.items():
            shortcut = QShortcut(key, self.plot, context=Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(partial(self._step, *direction))
        self.setLayout(column(self.plot))
        self._items: list[Any] = []
        self._rings = pg.ScatterPlotItem(size=26, brush=None)
        self._rings.setZValue(1)
        self.names = Names()
        for layer in (self._dots, self._rings, self.names, self.thumbnails):
            self.view.addItem(layer, ignoreBounds=True)
        self.preview, self._words = PhotoView(workspace), label(role="caption", wrap=True)
        self.preview.setFixedHeight(_CARD_SIDE)
        self.card = box(column(self.preview, self._words, gap=4, margin=6), "card")
        self.card.setParent(self)
        self.card.setFixedWidth(_CARD_SIDE + 14)
        self.card.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.card.hide()
        workspace.selection.changed.connect(self._ring_selection)
        theme().changed.connect(self._draw)

    def present(
        self, points: "Map", point_colours: NDArray[np.str_], groups: NDArray[np.str_]
    ) -> None:
        """``groups`` names what each colour stands for, or is empty."""
        is_moved = self.points is None or not _overlaps(self.points, points)
        if point_colours is not self._colours:
            names, owners = np.unique(point_colours, return_inverse=True)
            self._rgb = np.array([QColor(n).rgb() for n in names.tolist()], np.uint32)[owners]
            # Where they coincide, a photo wins over the points that have none.
            self._handicaps = 6 * np.isin(points.kinds, ("prototype", "generated"))
        self.names.present(points.xy, groups)
        self.points, self._colours = points, point_colours
        self._draw()
        if is_moved:
            self.fit()

    def fit(self) -> None:
        if self.points is not None:
            low, high = self.points.xy.min(0).tolist(), self.points.xy.max(0).tolist()
            self.plot.setRange(xRange=(low[0], high[0]), yRange=(low[1], high[1]), padding=0.07)
            self._is_fitted = True

    def use_lasso(self, is_lasso: bool) -> None:
        self.view.is_lasso = is_lasso
        shapes = Qt.CursorShape
        self.view.setCursor(shapes.CrossCursor if is_lasso else shapes.ArrowCursor)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._is_fitted:
            self.fit()

    def _hold(self) -> None:
        self._is_fitted = False

    def _gather(self, outline: NDArray[np.float64]) -> None:
        from matplotlib.path import Path

        if points := self.points:
            inside = np.flatnonzero(Path(outline).contains_points(points.xy)).tolist()
            self.lassoed.emit([points.photos[i] for i in inside if points.photos[i].path])

    def position_of(self, point: int) -> QPoint:
        """In the plot's viewport."""
        assert self.points is not None
        scene = self.plot.getViewBox().mapViewToScene(QPointF(*self.points.xy[point].tolist()))
        position: QPoint = self.plot.mapFromScene(scene)
        return position

    def leaveEvent(self, event: QEvent) -> None:
        self.card.hide()

    def _draw(self) -> None:
        if (points := self.points) is None:
            return
        view = self.plot.getViewBox()
        for item in self._items:
            view.removeItem(item)
        wrong = np.flatnonzero(points.taken_by != NONE)
        ends = points.xy[np.column_stack([wrong, points.taken_by[wrong]]).ravel()]
        dashes = pg.mkPen(colours().faint, style=Qt.PenStyle.DashLine)
        self._items = [pg.PlotCurveItem(*ends.T, connect="pairs", pen=dashes, antialias=True)]
        kinds = marker_kinds(points)
        for kind, marker in MARKERS.items():
            if kind in _DOTS:
                continue  # These are the many, which `Dots` draws.
            is_kind, is_faint = kinds == kind, kind == "generated"
            pen = pg.mkPen(None if is_faint or kind == "wrong" else colours().surface, width=1.2)
            # One item for each colour: a brush for each point is twenty times slower.
            for name in np.unique(self._colours[is_kind]).tolist():
                colour = QColor(name)
                colour.setAlpha(165 if is_faint else 255)
                xy = points.xy[is_kind & (self._colours == name)]
                self._items.append(
                    pg.ScatterPlotItem(
                        *xy.T, symbol=marker.symbol, size=marker.size, pen=pen, brush=colour
                    )
                )
        for item in self._items:
            view.addItem(item, ignoreBounds=True)
        self.thumbnails.present(points.xy, points.photos, self._colours.tolist())
        self._ring_selection()

    def _ring_selection(self) -> None:
        if points := self.points:
            selection = self._workspace.selection
            self.chosen = chosen = np.zeros(len(points.photos), bool)
            if selection.current:
                chosen[:] = [photo in selection for photo in points.photos]
            is_dot, count = np.isin(points.kinds, _DOTS), chosen.sum()
            self._dots.present(points.xy[is_dot], self._rgb[is_dot], ~chosen[is_dot] & (count > 1))
            xy = points.xy[chosen & ~is_dot if count > _MOST_RINGS else chosen]
            self._rings.setData(*xy.T, pen=pg.mkPen(colours().text, width=2))
            self.thumbnails.update()

    def _point_at(self, position: QPointF) -> int | None:
        if self.points is None:
            return None
        view = self.plot.getViewBox()
        offsets = (self.points.xy - view.mapSceneToView(position).toTuple()) / view.viewPixelSize()
        distances = np.hypot(*offsets.T)
        nearest = int((distances + self._handicaps).argmin())
        return nearest if distances[nearest] <= _REACH else None

    def _hover(self, position: QPointF) -> None:
        point = None if QApplication.mouseButtons() else self._point_at(position)
        self.card.setVisible(point is not None)
        if point is None or self.points is None:
            return
        photo, kind = self.points.photos[point], str(self.points.kinds[point])
        lines = [" · ".join(filter(None, (photo.label, photo.attribute)))]
        if kind == "query" and (answer := self._workspace.scoring.of(photo)):
            lines.append(verdict(answer))
        elif kind != "photo":
            lines.append(MARKERS[kind].title)
        elif not np.isnan(error := self.points.errors[point]):
            lines.append(f"Wrong in {error:.0%} of its episodes")
        self.preview.set_path(photo.path)
        self.preview.setVisible(bool(photo.path))
        self._words.setText("\n".join(filter(None, lines)))
        self.card.resize(self.card.width(), self.card.heightForWidth(self.card.width()))
        spot, width = self.position_of(point), self.card.width()
        x = spot.x() + 18 if spot.x() + 18 + width < self.width() else spot.x() - 18 - width
        self.card.move(x, max(0, min(spot.y() - 20, self.height() - self.card.height())))

    def _step(self, right: int, up: int) -> None:
        """Select the nearest photo that way, or at first the one nearest the middle."""
        if (points := self.points) is None:
            return
        middle = self.view.viewRect().center().toTuple()
        offsets = points.xy - (points.xy[self.chosen][-1] if self.chosen.any() else middle)
        ahead, aside = offsets @ (right, up), np.abs(offsets @ (up, right))
        is_open = np.array([bool(photo.path) for photo in points.photos])
        is_open &= ((ahead > 0) & (ahead >= aside)) | ~self.chosen.any()
        if is_open.any():
            point = int(np.where(is_open, np.abs(ahead) + 2 * aside, np.inf).argmin())
            self._workspace.selection.set([points.photos[point]])
            if not self.view.viewRect().contains(*points.xy[point].tolist()):
                self.view.translateBy((points.xy[point] - middle).tolist())

    def _click(self, event: Any) -> None:
        point, selection = self._point_at(event.scenePos()), self._workspace.selection
        photo = self.points.photos[point] if self.points and point is not None else None
        if photo is None or not photo.path:
            selection.clear()
        elif event.double():
            open_viewer(self, self._workspace, [photo], 0)
        elif event.modifiers():
            selection.toggle(photo)
        else:
            selection.set([photo])


def _overlaps(old: "Map", new: "Map") -> bool:
    """Whether most points kept their places, so that the user's view should stay too."""
    return bool(np.isin(new.xy[:, 0], old.xy[:, 0]).mean() > 0.5)
