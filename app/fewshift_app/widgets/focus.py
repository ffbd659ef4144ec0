"""The Tab key, which follows the layout however late a widget was made."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QLayout, QScrollArea, QSplitter, QWidget


def tab_stops(part: QWidget | QLayout | None) -> Iterator[QWidget]:
    """The controls in view, in reading order."""
    if isinstance(part, QLayout):
        for item in filter(None, map(part.itemAt, range(part.count()))):
            yield from tab_stops(item.widget() or item.layout())
    elif part is None or not part.isVisible() or not part.isEnabled():
        return
    elif isinstance(part, QScrollArea):
        yield from tab_stops(part.widget())
    elif isinstance(part, QSplitter):
        for place in range(part.count()):
            yield from tab_stops(part.widget(place))
    elif part.focusPolicy() & Qt.FocusPolicy.TabFocus:
        for child in part.findChildren(QFrame, options=Qt.FindChildOption.FindDirectChildrenOnly):
            yield from tab_stops(child.layout() if child.isVisible() else None)  # A search bar.
        yield part
    else:
        yield from tab_stops(part.layout())


def move_focus(root: QWidget, is_forward: bool) -> QWidget:
    stops, focused = [*tab_stops(root)], root.window().focusWidget()
    stops = stops if is_forward else stops[::-1]
    if focused in stops:
        target = stops[(stops.index(focused) + 1) % len(stops)]
    else:  # A page that has just been shown holds the focus itself.
        target = next((stop for stop in stops if focused and focused.isAncestorOf(stop)), stops[0])
    target.setFocus(Qt.FocusReason.TabFocusReason)
    if isinstance(target, QAbstractScrollArea) and target.hasFocus():
        _Ring(target)
    for area in root.findChildren(QScrollArea):
        if area.isAncestorOf(target):
            area.ensureWidgetVisible(target)
    return target


class _Ring(QFrame):
    """Outlines a list, grid or plot, which have no border of their own, until it loses focus."""

    def __init__(self, target: QWidget) -> None:
        super().__init__(target)
        self.setProperty("role", "ring")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(target.size())
        target.installEventFilter(self)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.deleteLater()
        elif event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.resize(watched.size())
        return False
