"""One photo, the guess about it, and every way to answer."""

from collections import Counter
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QTreeWidgetItem

from fewshift.data.dataset import Photo
from fewshift.data.names import clean_name
from fewshift.labelling.review import Label, confirmed
from fewshift_app.views.captions import UNKNOWN
from fewshift_app.views.photo_view import PhotoView, open_viewer
from fewshift_app.widgets.parts import Line, Table, box, button, column, row
from fewshift_app.widgets.theme import NEUTRAL, PAD, TIGHT, dot
from fewshift_app.widgets.wording import counted, literal, native
from fewshift_app.workspace import Workspace

NONE_OF_THESE = "None of these"
_Key = Qt.Key
_ENTER = (_Key.Key_Return, _Key.Key_Enter)


class Finder(QLineEdit):
    """While it is empty, its keys answer; once there is text, they edit that."""

    entered, skipped = Signal(), Signal()
    numbered, stepped = Signal(int), Signal(int)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            if not self.text() and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                return False  # Leaves Undo, Paste and the rest to the window.
            if self.text() and event.key() == _Key.Key_Escape:
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, is_empty = event.key(), not self.text()
        is_number = is_empty and event.text().isdecimal()
        if (key in _ENTER or is_number) and event.isAutoRepeat():
            return  # A held key must not confirm photos that nobody saw.
        if key in _ENTER:
            self.entered.emit()
        elif is_number:
            self.numbered.emit(int(event.text()))
        elif is_empty and key in (_Key.Key_Right, _Key.Key_Space):
            self.skipped.emit()
        elif key in (_Key.Key_Up, _Key.Key_Down):
            self.stepped.emit(1 if key == _Key.Key_Down else -1)
        elif key == _Key.Key_Escape:
            self.clear()
        else:
            super().keyPressEvent(event)


class QuestionCard(QFrame):
    answered = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self.path = ""
        self._proposed: list[Label] = []
        """The label on show, which Enter gives; empty if there is none."""
        self._listed: list[Label] = []
        self._counts: Counter[Label] = Counter()
        self.view = PhotoView(workspace)
        self.view.setMinimumHeight(160)
        self.view.on_click(self._open)
        self.guess, self.detail = Line(role="title"), Line(role="muted")
        self._file = Line(role="caption")
        self._file.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.finder = Finder(placeholderText="Wrong? Press its number, or type a class")
        self.finder.setAccessibleName("Find a class")
        self.finder.entered.connect(self._enter)
        self.finder.skipped.connect(self._skip)
        self.finder.numbered.connect(self._choose_number)
        self.finder.stepped.connect(self._step)
        self.finder.textChanged.connect(self._list_classes)
        self.classes = Table("Classes", ["Key", "Class", "Photos"], wide=1)
        self.classes.setHeaderHidden(True)
        header = self.classes.header()
        header.setSectionResizeMode(0, header.ResizeMode.Fixed)
        header.setMinimumSectionSize(24)
        header.resizeSection(0, 24)
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.setStyleSheet("QTreeView::item { padding: 3px 4px }")
        self.classes.itemClicked.connect(self._clicked)
        self.accept = button("Accept  ↵", self._enter, "primary", help="Enter")
        self.skip = button("Skip  →", self._skip, help="Ask again at the end (Right arrow)")
        undo = button("", workspace.episode.history.undo, "", "undo", f"Undo ({native('Ctrl+Z')})")
        answers = box(
            column(
                column(self.guess, self.detail, gap=0),
                row((self.accept, 1), self.skip, undo, gap=6),
                self.finder,
                (self.classes, 1),
            )
        )
        answers.setFixedWidth(310)
        photo = column((self.view, 1), self._file, gap=TIGHT)
        self.setLayout(row((photo, 1), answers, gap=PAD, margin=PAD))
        self.setFocusProxy(self.finder)

    def present(self, path: str, counts: Counter[Label]) -> None:
        workspace = self._workspace
        answers = confirmed(workspace.review.current, workspace.episode.current)
        guess = workspace.labelling.guesses.get(path)
        before = (self.path, self._proposed)
        self.path, self._counts = path, counts
        self.view.set_path(path)
        self._file.setText(Path(path).name)
        if path in answers:
            self._proposed, detail = [answers[path]], "You confirmed this."
        elif guess is None:
            self._proposed = []
            detail = workspace.labelling.guesses.unreadable.get(path, "No prediction yet.")
        elif guess.label is None:
            self._proposed, detail = [None], f"Unlike every class. The nearest is {guess.nearest}."
        else:
            self._proposed, detail = [guess.label], f"Predicted, {guess.confidence:.0%} confident."
        unnamed = NONE_OF_THESE if path in answers else UNKNOWN
        self.guess.setText((self._proposed[0] or unnamed) if self._proposed else "…")
        self.detail.setText(detail)
        self.skip.setEnabled(not workspace.labelling.is_auditing)
        kept = self._highlighted() if before == (path, self._proposed) else []
        self._list_classes()
        if kept and kept[0] in self._listed:
            self._highlight(self._listed.index(kept[0]))

    def _list_classes(self) -> None:
        names = list(self._workspace.episode.current.supports)
        # A leading slash lets a search start with a digit.
        typed = clean_name(self.finder.text().removeprefix("/"))
        wanted = typed.casefold()
        found = sorted(
            (name for name in names if wanted in name.casefold()),
            key=lambda name: (name.casefold() != wanted, not name.casefold().startswith(wanted)),
        )
        is_new = bool(typed) and wanted not in map(str.casefold, names)
        self._listed = [*found, typed] if is_new else [*found] if typed else [*names, None]
        keys: dict[Label, str] = {None: "0", **dict(zip(names, "123456789", strict=False))}
        scrolled = self.classes.verticalScrollBar().value()
        items = self.classes.set_rows(
            (
                "" if typed else keys.get(name, ""),
                f"New class “{name}”" if is_new and name == typed else name or NONE_OF_THESE,
                counted(self._counts[name], "photo") if self._counts[name] else "",
            )
            for name in self._listed
        )
        for name, item in zip(self._listed, items, strict=True):
            item.setIcon(1, dot(self._workspace.colours.of(name) if name in names else NEUTRAL))

            item.setToolTip(2, "Photos that have this label now")
        self.classes.align_right(2)
        self.classes.verticalScrollBar().setValue(scrolled)
        if typed:
            self._highlight(0)
        elif self._proposed and self._proposed[0] in self._listed:
            self._highlight(self._listed.index(self._proposed[0]))
        self._name_the_answer()

    def _name_the_answer(self) -> None:
        """The button says what Enter would do."""
        labels = self._highlighted() or self._proposed
        text = NONE_OF_THESE if labels == [None] else "Accept"
        if labels and labels[0] and labels != self._proposed:
            text = self.fontMetrics().elidedText(
                f"It is {labels[0]}", Qt.TextElideMode.ElideRight, 120
            )
        self.accept.setText(literal(f"{text}  ↵"))
        self.accept.setEnabled(bool(labels))

    def _highlight(self, place: int) -> None:
        if item := self.classes.topLevelItem(place):
            self.classes.setCurrentItem(item)
            self._name_the_answer()

    def _highlighted(self) -> list[Label]:
        place = self.classes.current_row
        return [] if place is None else [self._listed[place]]

    def _step(self, by: int) -> None:
        self._highlight(((self.classes.current_row or 0) + by) % len(self._listed))

    def _enter(self) -> None:
        self._give(self._highlighted() or self._proposed)

    def _clicked(self, item: QTreeWidgetItem) -> None:
        self._give([self._listed[self.classes.indexOfTopLevelItem(item)]])

    def _choose_number(self, number: int) -> None:
        self._give([None, *self._workspace.episode.current.supports][number : number + 1])

    def _give(self, labels: list[Label]) -> None:
        if labels and self.path:
            self._workspace.labelling.answer(self.path, labels[0])
            self._move_on()

    def _skip(self) -> None:
        if self.skip.isEnabled() and self.path:
            self._workspace.labelling.skip(self.path)
            self._move_on()

    def _move_on(self) -> None:
        self.path = ""
        self.finder.clear()
        self.answered.emit()

    def _open(self) -> None:
        open_viewer(self, self._workspace, [Photo(self.path)], 0)
