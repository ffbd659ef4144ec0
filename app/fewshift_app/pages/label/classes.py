"""Choosing a class: by its number, by typing, or from a list."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit, QTreeWidgetItem

from fewshift.data.names import clean_name
from fewshift.labelling.review import Label
from fewshift_app.views.captions import NONE_OF_THESE
from fewshift_app.views.drops import is_droppable
from fewshift_app.widgets.parts import Table
from fewshift_app.widgets.theme import NEUTRAL, dot
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.session.episode import class_names

_Key = Qt.Key
ENTER = (_Key.Key_Return, _Key.Key_Enter)


def numbered(workspace: Workspace, number: int) -> list[Label]:
    """What a number key stands for, if anything."""
    return [None, *workspace.labelling.classes][number : number + 1]


class NameField(QLineEdit):
    """While it is empty, Undo and the pasting of photos are left to the window."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__()
        self._workspace = workspace
        self.setAccessibleName(name)
        self.setAcceptDrops(False)  # A folder dropped here is meant for the page.

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_command = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            if not self.text() and is_command and not _pasted_text(event):
                return False
            if self.text() and event.key() == _Key.Key_Escape:
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == _Key.Key_Escape:
            self.clear()
        elif len((text := _pasted_text(event)).strip().splitlines()) > 1:
            self._workspace.intake.name_classes(text)
        else:
            super().keyPressEvent(event)


def _pasted_text(event: QKeyEvent) -> str:
    if not event.matches(QKeySequence.StandardKey.Paste):
        return ""
    data = QGuiApplication.clipboard().mimeData()
    return data.text() if data and not is_droppable(data) else ""


class Finder(NameField):
    """While it is empty, its keys answer; once there is text, they edit that."""

    entered, skipped = Signal(), Signal()
    numbered, stepped = Signal(int), Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Find a class")

    @property
    def typed(self) -> str:
        """A leading slash lets a search start with a digit."""
        return clean_name(self.text().removeprefix("/"))

    def matches(self) -> list[Label]:
        """The classes that fit the text, the best first, and then the text as a new class."""
        wanted, names = self.typed.casefold(), self._workspace.labelling.classes
        found = sorted(
            (name for name in names if wanted in name.casefold()),
            key=lambda name: (name.casefold() != wanted, not name.casefold().startswith(wanted)),
        )
        is_new = wanted not in map(str.casefold, names) and not self.new_names()
        return [*found, self.typed] if is_new else [*found]

    def new_names(self) -> list[str]:
        """The names in a typed list, unless it is part of one class's name."""
        names, wanted = class_names(self.typed), self.typed.casefold()
        is_known = any(wanted in name.casefold() for name in self._workspace.labelling.classes)
        return names if len(names) > 1 and not is_known else []

    def add_names(self) -> bool:
        if names := self.new_names():
            self._workspace.intake.name_classes(self.typed)
            self.clear()
        return bool(names)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, is_empty = event.key(), not self.text()
        is_number = is_empty and event.text().isdecimal()
        if (key in ENTER or is_number) and event.isAutoRepeat():
            return  # A held key must not confirm photos that nobody saw.
        if key in ENTER:
            self.entered.emit()
        elif is_number:
            self.numbered.emit(int(event.text()))
        elif is_empty and key in (_Key.Key_Right, _Key.Key_Space):
            self.skipped.emit()
        elif key in (_Key.Key_Up, _Key.Key_Down):
            self.stepped.emit(1 if key == _Key.Key_Down else -1)
        else:
            super().keyPressEvent(event)


class ClassList(Table):
    """Each class with its key and a count. It never takes the keyboard."""

    chosen = Signal(object)

    def __init__(self, workspace: Workspace, unnamed: str = NONE_OF_THESE) -> None:
        super().__init__("Classes", ["Key", "Class", "Photos"], wide=1)
        self._workspace, self._unnamed = workspace, unnamed
        self.listed: list[Label] = []
        self.setHeaderHidden(True)
        header = self.header()
        header.setSectionResizeMode(0, header.ResizeMode.Fixed)
        header.setMinimumSectionSize(20)
        header.resizeSection(0, 20)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("QTreeView::item { padding: 2px 4px }")
        self.itemClicked.connect(self._clicked)

    def present(
        self, listed: Sequence[Label], counts: Mapping[Label, int], *, has_keys: bool = True
    ) -> None:
        names, self.listed = self._workspace.labelling.classes, [*listed]
        keys: dict[Label, str] = {None: "0", **dict(zip(names, "123456789", strict=False))}
        scrolled = self.verticalScrollBar().value()
        items = self.set_rows(
            (
                keys.get(name, "") if has_keys else "",
                (name or self._unnamed) if name is None or name in names else f"New class “{name}”",
                f"{counts[name]:,}" if counts.get(name) else "",
            )
            for name in listed
        )
        for name, item in zip(listed, items, strict=True):
            is_class = name is not None and name in names
            item.setIcon(1, dot(self._workspace.colours.of(name or "") if is_class else NEUTRAL))
        self.align_right(2)
        self.verticalScrollBar().setValue(scrolled)

    def _clicked(self, item: QTreeWidgetItem) -> None:
        self.chosen.emit(self.listed[self.indexOfTopLevelItem(item)])
