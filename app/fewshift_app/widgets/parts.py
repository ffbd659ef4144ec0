"""Small building blocks. Their ``role`` picks a style from the theme's sheet."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QAction, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from fewshift_app.widgets.shortening import names_in, shortened
from fewshift_app.widgets.theme import GAP, PAD, TIGHT, set_icon
from fewshift_app.widgets.wording import literal, tip

if TYPE_CHECKING:
    from fewshift.reports import tables

_CELL_PADDING = 20
L = TypeVar("L", bound=QBoxLayout)
Item = QWidget | QLayout | int | tuple[QWidget | QLayout, int] | None
"""A number is a gap, None is stretch, and a pair gives an item its stretch factor."""


def row(*items: Item, gap: int = GAP, margin: int = 0) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, gap, margin)


def column(*items: Item, gap: int = GAP, margin: int = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, gap, margin)


def _filled(layout: L, items: Iterable[Item], gap: int, margin: int) -> L:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def box(layout: QLayout, role: str = "") -> QFrame:
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def card(*items: Item, gap: int = GAP, margin: int = PAD) -> QFrame:
    return box(column(*items, gap=gap, margin=margin), "card")


def explain(widget: QWidget, help: str) -> None:
    """For the pointer, the bar at the bottom and screen readers alike."""
    widget.setToolTip(tip(help))
    widget.setStatusTip(" ".join(help.split()))
    widget.setAccessibleDescription(help)


def empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def scrolling(layout: QLayout) -> QScrollArea:
    content, area = QWidget(), QScrollArea()
    content.setLayout(layout)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def label(text: str = "", role: str = "", *, wrap: bool = False, help: str = "") -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    if help:
        explain(made, help)
        made.setCursor(Qt.CursorShape.WhatsThisCursor)
    if wrap:
        made.setMinimumWidth(40)  # A long path must not widen the window.
    return made


def set_text(target: QLabel, text: str) -> None:
    """Set a label's text, and hide the label while it has none."""
    target.setText(text)
    target.setVisible(bool(text))


class Line(QLabel):
    """One line of plain text that shortens itself, and then shows in full as a tooltip."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def minimumSizeHint(self) -> QSize:
        return QSize(24, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = shortened(self.text(), self.fontMetrics(), self.width() + 1, names_in(self))
        self.setToolTip("" if shown == self.text() else tip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, shown)


def button(
    text: str,
    clicked: Callable[[], object] | None = None,
    role: str = "",
    glyph: str = "",
    help: str = "",
) -> QPushButton:
    made = QPushButton(literal(text))
    made.setProperty("role", role)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    explain(made, help)
    if not text:
        made.setAccessibleName(help)
    if glyph:
        set_icon(made, glyph)
    if clicked:
        made.clicked.connect(lambda: clicked())
    return made


class Tile(QPushButton):
    """A button with any content."""

    def __init__(
        self, name: str, content: QLayout, clicked: Callable[[], object], help: str
    ) -> None:
        super().__init__()
        self._content = content
        self.setLayout(content)
        self.setProperty("role", "tile")
        self.setAccessibleName(name)
        explain(self, help)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: clicked())

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()


def menu_button(
    name: str, fill: Callable[[QMenu], object], glyph: str = "", role: str = "menu", text: str = ""
) -> QPushButton:
    """A button whose menu is filled afresh each time that it opens."""
    made = button(text, role=role, glyph=glyph, help=name)
    menu = QMenu(made)
    menu.setToolTipsVisible(True)

    def refill() -> None:
        for submenu in menu.findChildren(QMenu):
            submenu.deleteLater()
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)
    # The menu takes the pointer, so the button never hears that it left.
    menu.aboutToHide.connect(partial(made.setAttribute, Qt.WidgetAttribute.WA_UnderMouse, False))
    made.setMenu(menu)
    return made


def add_item(
    menu: QMenu, text: str, chosen: Callable[[], object], *, ticked: bool = False, help: str = ""
) -> QAction:
    action = menu.addAction(literal(text))
    action.setCheckable(ticked)
    action.setChecked(ticked)
    action.setToolTip(tip(help))
    action.triggered.connect(lambda: chosen())
    return action


def set_caption(target: QPushButton, text: str, width: int = 190) -> None:
    """A short remark in brackets at the end stays whole."""
    metrics, remark = target.fontMetrics(), "".join(re.findall(r" \([^()]{1,16}\)$", text))
    room = width - metrics.horizontalAdvance(remark)
    shown = metrics.elidedText(text.removesuffix(remark), Qt.TextElideMode.ElideMiddle, room)
    target.setText(literal(shown + remark))


class Segments(QFrame):
    """A choice among a few, all in view."""

    chosen = Signal(str)

    def __init__(self, name: str, titles: Mapping[str, str]) -> None:
        super().__init__()
        self.setProperty("role", "segments")
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.buttons = {key: button(title, role="segment") for key, title in titles.items()}
        self.setLayout(row(*self.buttons.values(), gap=0, margin=2))
        self._group = QButtonGroup(self)
        for option in self.buttons.values():
            option.setCheckable(True)
            self._group.addButton(option)
        self._group.buttonClicked.connect(self._announce)
        self.set_value(next(iter(titles)))

    @property
    def value(self) -> str:
        return next(key for key, option in self.buttons.items() if option.isChecked())

    def set_value(self, key: str) -> None:
        self.buttons[key].setChecked(True)

    def _announce(self) -> None:
        self.chosen.emit(self.value)


class Fold(QWidget):
    """A title that shows or hides its content, which `toggled` is in time to fill."""

    toggled = Signal(bool)

    def __init__(self, title: str, *content: Item, role: str = "fold") -> None:
        super().__init__()
        self.handle = button(title, lambda: self.set_open(not self.is_open), role, "chevron-right")
        self.handle.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._content = box(column(*content))
        self._content.hide()
        self.setLayout(column(self.handle, self._content, gap=TIGHT))
        self.is_open = False

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.toggled.emit(is_open)
        self._content.setVisible(is_open)
        set_icon(self.handle, "chevron-down" if is_open else "chevron-right")


class NameDelegate(QStyledItemDelegate):
    """For lists, whose class names it keeps apart when they do not fit."""

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        mark = 0 if option.icon.isNull() else option.decorationSize.width() + TIGHT
        room = option.rect.width() - mark - _CELL_PADDING
        names = names_in(option.widget) if self._is_painting and option.widget else ""
        if option.text in names.split("\n"):
            option.text = shortened(option.text, option.fontMetrics, room, names)

    _is_painting = False
    """A column's width comes from the whole text."""

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        self._is_painting = True
        super().paint(painter, option, index)
        self._is_painting = False


class Table(QTreeWidget):
    """Rows of plain text. The ``wide`` column takes the spare room."""

    def __init__(self, name: str, columns: Sequence[str], wide: int = 0) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setItemDelegate(NameDelegate(self))
        self.set_columns(columns, wide)

    def set_columns(self, columns: Sequence[str], wide: int | None = 0) -> None:
        self.setColumnCount(len(columns))
        self.setHeaderLabels(list(columns))
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(header.ResizeMode.ResizeToContents)
        if wide is not None:
            header.setSectionResizeMode(wide, header.ResizeMode.Stretch)

    def set_rows(self, rows: Iterable[Sequence[str]]) -> list[QTreeWidgetItem]:
        self.clear()
        items = [QTreeWidgetItem(list(cells)) for cells in rows]
        for item in items:
            for place in range(item.columnCount()):
                item.setToolTip(place, tip(item.text(place)))
        self.addTopLevelItems(items)
        return items

    def show_table(self, table: "tables.Table") -> list[QTreeWidgetItem]:
        """Numbers are set to the right."""
        self.set_columns(table.columns, wide=None)
        items = self.set_rows(table.text_rows())
        self.align_right(*filter(table.is_numeric, range(len(table.columns))))
        return items

    def align_right(self, *columns: int) -> None:
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        items = filter(None, map(self.topLevelItem, range(self.topLevelItemCount())))
        for item in (self.headerItem(), *items):
            for place in columns:
                item.setTextAlignment(place, right)

    @property
    def current_row(self) -> int | None:
        return self.currentIndex().row() if self.selectedItems() else None


def legend_entry(mark: QPixmap, text: str, role: str = "caption") -> QFrame:
    picture = QLabel()
    picture.setPixmap(mark)
    return box(row(picture, (Line(text, role), 1), gap=4))
