"""What a method made of a support: where its words looked, or the features generated round it."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from fewshift.data.dataset import Photo
from fewshift_app.views.photo_view import PhotoView
from fewshift_app.widgets.dialogs import inform
from fewshift_app.widgets.parts import Line, box, column, label, row, scrolling
from fewshift_app.widgets.theme import GAP, RADIUS, WIDE, colours
from fewshift_app.widgets.tiles import paint_photo
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.insight import SupportViews

if TYPE_CHECKING:
    from fewshift.explain.explanation import Attention, Cloud

_NEARLY_EVEN = 1.25
_ATTENTION = (
    "Yellow marks the most attention and blue the least. The colours fade as attention evens out, "
    "and are at full strength when its peak is twice an even share. The gate is the share taken "
    "from the photo rather than from the word."
)
_CLOUDS = (
    "Dots are generated features, among real photos of the class. The large photos are supports, "
    "and the ring is the prototype. A line joins each dot to its nearest other photo, measured in "
    "the whole feature space; the row below counts the dots nearest to each."
)
_SUPPORT_SIDE, _OTHER_SIDE, _NEAREST_SIDE = 34, 20, 36
_MOST_NEAREST = 5
_CAPTION = 18


class CloudView(QWidget):
    def __init__(self, workspace: Workspace, cloud: "Cloud") -> None:
        super().__init__()
        self._workspace, self.cloud = workspace, cloud
        self.nearest = Counter(cloud.nearest.tolist()).most_common(_MOST_NEAREST)
        self._row_height = GAP + _NEAREST_SIDE + _CAPTION if self.nearest else 0
        self.setFixedHeight(200 + self._row_height)
        self.setAccessibleName(f"Features generated for {cloud.label}")
        workspace.thumbnails.loaded.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_plane(painter, QRectF(self.rect()).adjusted(0, 0, 0, -self._row_height))
            self._paint_nearest(painter)

    def _paint_plane(self, painter: QPainter, area: QRectF) -> None:
        cloud = self.cloud
        everything = np.vstack([cloud.supports, cloud.generated, cloud.others])
        low, high = everything.min(0), everything.max(0)
        room = np.array([area.width(), area.height()]) - _SUPPORT_SIDE - GAP
        scale = (room / (high - low).clip(min=1e-9)).min()

        def spot(xy: np.ndarray) -> QPointF:
            return area.center() + QPointF(*((xy - (low + high) / 2) * scale).tolist())

        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours().hover))
        painter.drawRoundedRect(area, RADIUS, RADIUS)
        colour = QColor(self._workspace.colours.of(cloud.label))
        colour.setAlpha(40)
        painter.setPen(QPen(colour, 1))
        for xy, place in zip(cloud.generated, cloud.nearest, strict=False):
            painter.drawLine(spot(xy), spot(cloud.others[place]))
        for photo, xy in zip(cloud.other_photos, cloud.others, strict=True):
            self._paint_photo(painter, photo, spot(xy), _OTHER_SIDE)
        for photo, xy in zip(cloud.photos, cloud.supports, strict=True):
            self._paint_photo(painter, photo, spot(xy), _SUPPORT_SIDE)
        colour.setAlpha(255)
        painter.setBrush(colour)
        painter.setPen(QPen(QColor(colours().hover), 0.8))
        for xy in cloud.generated:
            painter.drawEllipse(spot(xy), 3, 3)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(colours().text), 2))
        painter.drawEllipse(spot(cloud.prototype), 6, 6)

    def _paint_nearest(self, painter: QPainter) -> None:
        top = self.height() - _CAPTION
        for order, (place, count) in enumerate(self.nearest):
            left, half = order * (_NEAREST_SIDE + GAP), _NEAREST_SIDE / 2
            centre = QPointF(left + half, top - half)
            self._paint_photo(painter, self.cloud.other_photos[place], centre, _NEAREST_SIDE)
            painter.setPen(QColor(colours().muted))
            caption = QRectF(left, top, _NEAREST_SIDE, _CAPTION)
            painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, f"{count:,}")

    def _paint_photo(self, painter: QPainter, photo: Photo, centre: QPointF, side: int) -> None:
        half = QPointF(side, side) / 2
        thumbnail = self._workspace.thumbnails.get(photo.path, side)
        paint_photo(painter, QRectF(centre - half, centre + half), thumbnail)


def about(views: SupportViews) -> str:
    return _ATTENTION if views.attention else _CLOUDS


def support_card(workspace: Workspace, views: SupportViews, photo: Photo) -> QFrame | None:
    if looks := views.attention.get(photo.path):
        return box(row(*((_attention(workspace, photo, look), 1) for look in looks)))
    for cloud in views.clouds:
        if cloud.label == photo.label:
            title = Line(f"{cloud.label}: {len(cloud.generated):,} generated features")
            return box(column(title, CloudView(workspace, cloud), gap=4))
    return None


def _attention(workspace: Workspace, photo: Photo, look: "Attention") -> QFrame:
    view, peak = PhotoView(workspace), float(look.weights.max() * look.weights.size)
    view.setFixedHeight(112)
    heat = (look.weights - look.weights.min()) / max(float(np.ptp(look.weights)), 1e-9)
    view.set_path(photo.path, heat, strength=min(1, peak - 1))
    spread = "nearly even" if peak < _NEARLY_EVEN else f"peak {peak:.1f}× even"
    words = label(f"{look.kind} word\ngate {look.gate:.2f}\n{spread}", "caption")
    words.setAlignment(Qt.AlignmentFlag.AlignHCenter)
    name = Line(f"“{look.word}”")
    name.setAlignment(Qt.AlignmentFlag.AlignHCenter)
    return box(column(view, name, words, gap=2))


def show_all_supports(parent: QWidget, workspace: Workspace, views: SupportViews) -> None:
    grid = QGridLayout()
    grid.setSpacing(WIDE + GAP)
    grid.setContentsMargins(0, 0, 0, 0)
    for held in workspace.episode.current.supports.values():
        for photo in held if views.attention else held[:1]:
            if card := support_card(workspace, views, photo):
                grid.addWidget(card, *divmod(grid.count(), 3), Qt.AlignmentFlag.AlignTop)
    grid.setRowStretch(grid.rowCount(), 1)
    title = f"What {workspace.model.title} makes of the supports"
    inform(parent, title, about(views), scrolling(grid)).resize(880, 620)
