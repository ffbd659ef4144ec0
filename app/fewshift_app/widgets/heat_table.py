"""The squares of a heatmap, as a table whose headers stay in view."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from fewshift.reports.matrices import Matrix, Square
from fewshift_app.widgets.grid_model import Index
from fewshift_app.widgets.shortening import shortened
from fewshift_app.widgets.theme import colours
from fewshift_app.widgets.wording import tip

_ROOT = QModelIndex()
_Align, _Role = Qt.AlignmentFlag, Qt.ItemDataRole
_WIDTHS = {"errors": (72, 240), "difference": (58, 240), "confusion": (44, 200)}
"""The narrowest square that has room for its count, and the widest."""
_HEIGHT, _SMALLEST, _MOST_HEIGHT, _LONGEST_NAME = 40, 7, 520, 130
_SCROLL_BAR = 10


class _Squares(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.matrix: Matrix | None = None
        self.rows: list[str] = []
        self.columns: list[str] = []
        self.names = ""
        self.squares: dict[tuple[str, str], Square] = {}

    def square(self, index: Index) -> Square | None:
        return self.squares.get((self.rows[index.row()], self.columns[index.column()]))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, side: Qt.Orientation, role: int = 0) -> str | None:
        name = (self.columns if side == Qt.Orientation.Horizontal else self.rows)[section]
        return (
            name if role == _Role.DisplayRole else tip(name) if role == _Role.ToolTipRole else None
        )

    def data(self, index: Index, role: int = _Role.DisplayRole) -> str | None:
        if self.matrix is None or role not in (_Role.ToolTipRole, _Role.AccessibleTextRole):
            return None
        names = self.rows[index.row()], self.columns[index.column()]
        lines = [f"{axis}: {name}" for axis, name in zip(self.matrix.axes, names, strict=True)]
        square = self.square(index)
        lines.append(
            f"{self.matrix.text(square)} ({square.tally}). {square.remark}"
            if square
            else "No queries."
        )
        return tip("\n".join(lines)) if role == _Role.ToolTipRole else ". ".join(lines)


class _Names(QHeaderView):
    """Column names turn upright when they do not fit."""

    def __init__(self, side: Qt.Orientation, squares: _Squares) -> None:
        super().__init__(side)
        self._squares = squares
        self.depth_wanted, self.is_turned = 0, False
        self.setSectionResizeMode(self.ResizeMode.Fixed)
        self.setMinimumSectionSize(1)

    def sizeHint(self) -> QSize:
        return QSize(self.depth_wanted, self.depth_wanted)

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        name = self._squares.headerData(section, self.orientation()) or ""
        is_row = self.orientation() == Qt.Orientation.Vertical
        area, side = QRect(rect), _Align.AlignRight if is_row else _Align.AlignHCenter
        painter.save()
        if self.is_turned:
            painter.translate(rect.left(), rect.bottom())
            painter.rotate(-90)
            area, side = QRect(4, 0, rect.height() - 4, rect.width()), _Align.AlignLeft
        area.adjust(0, 0, -6 if is_row else 0, 0)
        font = self.font()
        font.setPixelSize(min(12, area.height()))
        painter.setFont(font)
        painter.setPen(QColor(colours().muted))
        shown = shortened(name, painter.fontMetrics(), area.width(), self._squares.names)
        painter.drawText(area, side | _Align.AlignVCenter, shown)
        painter.restore()


class _Painter(QStyledItemDelegate):
    def __init__(self, table: QTableView, squares: _Squares) -> None:
        super().__init__(table)
        self._table, self._squares = table, squares

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if (matrix := self._squares.matrix) is None:
            return
        frame, square = QRectF(option.rect).adjusted(1, 1, -1, -1), self._squares.square(index)
        painter.save()
        if square is None:
            painter.fillRect(frame, QBrush(QColor(colours().line), Qt.BrushStyle.BDiagPattern))
        else:
            _paint_square(painter, frame, matrix, square, index == self._table.currentIndex())
        painter.restore()


def _paint_square(
    painter: QPainter, frame: QRectF, matrix: Matrix, square: Square, is_current: bool
) -> None:
    scheme = colours()
    is_bad = matrix.kind == "errors" or square.value < 0
    is_bad |= matrix.kind == "confusion" and square.row != square.column
    strength = min(1, abs(square.value) / matrix.reach) * (0.35 if square.is_thin else 1)
    fill = QColor(scheme.wrong if is_bad else scheme.button)
    fill.setAlphaF(strength)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(scheme.window))
    painter.drawRoundedRect(frame, 4, 4)
    if is_current:
        painter.setPen(QPen(QColor(scheme.text), 2))
    elif square.is_thin:
        painter.setPen(QPen(QColor(scheme.faint), 1, Qt.PenStyle.DashLine))
    painter.setBrush(fill)
    painter.drawRoundedRect(frame, 4, 4)
    ink = "white" if strength > 0.72 else scheme.text if strength > 0.005 else scheme.muted
    painter.setPen(QColor(scheme.muted if square.is_thin else ink))
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    has_count = frame.height() > 28
    if has_count and painter.fontMetrics().horizontalAdvance(square.tally) < frame.width():
        painter.drawText(frame.translated(0, 8), _Align.AlignCenter, square.tally)
        frame = frame.translated(0, -6)
    if frame.width() > 26:
        font.setPixelSize(12 if has_count else 10)
        font.setBold(has_count and not square.is_thin and strength > 0.005)
        painter.setFont(font)
        painter.drawText(frame, _Align.AlignCenter, matrix.text(square))


class HeatTable(QTableView):
    chosen = Signal(str, str)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.squares, self._scale = _Squares(self), 1.0
        self._top = _Names(Qt.Orientation.Horizontal, self.squares)
        self._left = _Names(Qt.Orientation.Vertical, self.squares)
        self.setHorizontalHeader(self._top)
        self.setVerticalHeader(self._left)
        self.setModel(self.squares)
        self.setItemDelegate(_Painter(self, self.squares))
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCornerButtonEnabled(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.clicked.connect(self._announce)
        self.activated.connect(self._announce)

    def present(self, matrix: Matrix, squares: Sequence[Square], names: Sequence[str]) -> None:
        model = self.squares
        rows, columns = {s.row for s in squares}, {s.column for s in squares}
        model.beginResetModel()
        model.matrix, model.squares = matrix, {(s.row, s.column): s for s in squares}
        model.rows = [name for name in names if name in rows]
        model.columns = [name for name in names if name in columns]
        model.names = "\n".join(names)
        model.endResetModel()
        self.fit()

    def zoom(self, by: float) -> None:
        self._scale = min(2.0, max(_SMALLEST / _HEIGHT, self._scale * by))
        self.fit()

    def fit(self) -> None:
        model = self.squares
        if model.matrix is None:
            return
        left, top = (
            min(_LONGEST_NAME, max(map(self.fontMetrics().horizontalAdvance, names), default=0)) + 8
            for names in (model.rows, model.columns)
        )
        room = self.width() - left - _SCROLL_BAR
        narrowest, widest = _WIDTHS[model.matrix.kind]
        width = min(widest, max(narrowest, room // max(1, len(model.columns))))
        height = round(_HEIGHT * self._scale)
        width = max(_SMALLEST, round(width * self._scale ** (1.3 if self._scale < 1 else 1)))
        self._top.is_turned = top > width + 8
        self._top.depth_wanted = top if self._top.is_turned else 22
        self._left.depth_wanted = left
        self._top.setDefaultSectionSize(width)
        self._left.setDefaultSectionSize(height)
        needed = self._top.depth_wanted + height * len(model.rows) + 2
        self.setFixedHeight(
            min(_MOST_HEIGHT, needed + (_SCROLL_BAR if width * len(model.columns) > room else 0))
        )
        self.updateGeometries()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Until the table is clicked, the wheel scrolls the page that it lies on."""
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()

    def _announce(self, index: QModelIndex) -> None:
        if square := self.squares.square(index):
            self.chosen.emit(square.row, square.column)
