"""How one photo is drawn, with what is known of it."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QImage, QPainter, QPen, QPixmap, QTransform

from fewshift_app.widgets.shortening import shortened
from fewshift_app.widgets.theme import RADIUS, colours, icon

LINE_HEIGHT = 17
_PILL_HEIGHT = 18
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


@dataclass(frozen=True)
class Caption:
    title: str = ""
    colour: str = ""
    """Of the dot before the title."""
    detail: str = ""
    correct: bool | None = None
    tag: str = ""
    """Drawn on the photo."""
    help: str = ""
    is_flipped: bool = False
    """Whether the last edit changed the verdict."""
    warning: str = ""
    is_unknown: bool = False

    @property
    def verdict(self) -> str:
        if self.is_unknown:
            return "Unknown"
        word = {True: "Right", False: "Wrong", None: self.warning}[self.correct]
        return f"Now {word.lower()}" if self.is_flipped else word

    @property
    def spoken(self) -> str:
        return ", ".join(filter(None, (self.verdict, self.title, self.tag, self.detail)))


def paint_photo(painter: QPainter, frame: QRectF, image: QImage | None) -> None:
    """Fit the whole image into ``frame``. None is still loading; null is unreadable."""
    painter.setRenderHints(
        QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
    )
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colours().hover))
    painter.drawRoundedRect(frame, RADIUS, RADIUS)
    if image is not None and not image.isNull():
        scale = min(frame.width() / image.width(), frame.height() / image.height())
        whole = QRectF(0, 0, scale * image.width(), scale * image.height())
        whole.moveCenter(frame.center())
        brush = QBrush(image)
        brush.setTransform(QTransform(scale, 0, 0, scale, whole.x(), whole.y()))
        painter.setBrush(brush)
        # Only corners that reach the frame's own are rounded.
        gap = max(frame.width() - whole.width(), frame.height() - whole.height()) / 2
        radius = max(0, RADIUS - gap)
        painter.drawRoundedRect(whole, radius, radius)
    if image is not None and image.isNull():
        spot = QRectF(frame.center() - QPointF(12, 12), frame.center() + QPointF(12, 12))
        icon("image-broken-variant", colours().muted).paint(painter, spot.toRect())


def paint_tile(
    painter: QPainter,
    frame: QRectF,
    image: QImage | None,
    caption: Caption,
    is_selected: bool,
    names: str = "",
) -> None:
    """Draw the photo in ``frame``, and the caption's lines below it.

    ``names`` are kept apart when shortened.
    """
    scheme = colours()
    paint_photo(painter, frame, image)
    if caption.is_flipped:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(scheme.right if caption.correct else scheme.wrong), 7))
        painter.drawRoundedRect(frame, RADIUS, RADIUS)
    if is_selected or caption.correct is False or caption.warning:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        colour, width = (scheme.accent, 3) if is_selected else (scheme.wrong, 2)
        painter.setPen(QPen(QColor(colour), width))
        painter.drawRoundedRect(frame, RADIUS, RADIUS)
    font = QFont(painter.font())
    font.setPixelSize(11)
    painter.setFont(font)
    inner = frame.adjusted(4, 4, -4, -4)
    if caption.correct is not None:
        fill, glyph = (
            (scheme.right, "check-bold") if caption.correct else (scheme.wrong, "close-thick")
        )
        _pill(painter, inner, caption.verdict, QColor(fill), glyph)
    elif caption.is_unknown:
        _pill(painter, inner, caption.verdict, QColor("#565d6e"), "help")
    elif caption.warning:
        _pill(painter, inner, caption.warning, QColor(scheme.wrong), "alert")
    if caption.tag and frame.width() > 52:
        _pill(painter, inner, caption.tag, QColor(15, 17, 22, 165))
    font.setPixelSize(12)
    painter.setFont(font)
    line = QRectF(frame.left() + 1, frame.bottom() + 3, frame.width() + 2, LINE_HEIGHT)
    if caption.colour:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(caption.colour))
        painter.drawEllipse(QPointF(line.left() + 4, line.center().y()), 4, 4)
    _text(
        painter,
        line.adjusted(13 if caption.colour else 0, 0, 0, 0),
        caption.title,
        scheme.text,
        names,
    )
    font.setPixelSize(11)
    painter.setFont(font)
    _text(painter, line.translated(0, LINE_HEIGHT - 2), caption.detail, scheme.muted, names)


def _pill(painter: QPainter, inner: QRectF, text: str, fill: QColor, glyph: str = "") -> None:
    """With a glyph it sits at the top left, and without at the bottom right."""
    needed = painter.fontMetrics().horizontalAdvance(text) + 6
    has_mark = bool(glyph) and needed + 15 <= inner.width()
    indent = 18 if has_mark else 6
    pill = QRectF(inner.left(), inner.top(), min(inner.width(), needed + indent), _PILL_HEIGHT)
    if not glyph:
        pill.moveBottomRight(inner.bottomRight())
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(pill, 5, 5)
    if has_mark:
        mark = _mark(glyph, painter.device().devicePixelRatio())
        painter.drawPixmap(round(pill.left()) + 3, round(pill.top()) + 3, mark)
    _text(painter, pill.adjusted(indent, 0, -3, 0), text, "white")


@cache
def _mark(glyph: str, ratio: float) -> QPixmap:
    """Drawn once, because icon fonts are slow to paint."""
    return icon(glyph, "white").pixmap(QSize(12, 12), ratio)


def _text(painter: QPainter, area: QRectF, text: str, colour: str, names: str = "") -> None:
    if text:
        shown = shortened(text, painter.fontMetrics(), area.width(), names)
        painter.setPen(QColor(colour))
        painter.drawText(area, _LEFT, shown)
