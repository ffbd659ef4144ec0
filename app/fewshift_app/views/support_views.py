"""What a method made of a support: where its words looked, or the features generated round it."""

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
    "Each dot is a feature generated for the class, and the ring is the prototype that they and "
    "the supports average to. Each class is drawn on the plane where it spreads the most."
)


class CloudView(QWidget):
    def __init__(self, workspace: Workspace, cloud: "Cloud") -> None:
        super().__init__()
        self._workspace, self.cloud = workspace, cloud
        self.setFixedHeight(170)
        self.setAccessibleName(f"Features generated for {cloud.label}")
        workspace.thumbnails.loaded.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        cloud, area = self.cloud, QRectF(self.rect())
        everything = np.vstack([cloud.supports, cloud.generated])
        low, high = everything.min(0), everything.max(0)
        scale = ((np.array(self.size().toTuple()) - 44) / (high - low).clip(min=1e-9)).min()

        def spot(xy: np.ndarray) -> QPointF:
            return area.center() + QPointF(*((xy - (low + high) / 2) * scale).tolist())

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours().hover))
            painter.drawRoundedRect(area, RADIUS, RADIUS)
            for photo, xy in zip(cloud.photos, cloud.supports, strict=True):
                frame = QRectF(spot(xy) - QPointF(17, 17), spot(xy) + QPointF(17, 17))
                paint_photo(painter, frame, self._workspace.thumbnails.get(photo.path, 34))
            colour = QColor(self._workspace.colours.of(cloud.label))
            colour.setAlpha(170)
            painter.setBrush(colour)
            for xy in cloud.generated:
                painter.drawEllipse(spot(xy), 2.2, 2.2)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(QColor(colours().text), 2))
            painter.drawEllipse(spot(cloud.prototype), 6, 6)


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
