"""Dialogs. None but the system's file pickers blocks the code that opens it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from fewshift_app.prompts import Question
from fewshift_app.widgets.parts import column, label, scrolling
from fewshift_app.widgets.theme import GAP, PAD, WIDE

_WIDTH = 440


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str, text: str, verb: str, *body: QWidget) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.setMinimumWidth(_WIDTH)
        self.buttons = QDialogButtonBox()
        self.confirm = self.buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        self.confirm.setProperty("role", "primary")
        self.cancel = self.buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        words = (label(title, "figure", wrap=True), label(text, "muted", wrap=True))
        items = [(widget, 1) for widget in body]
        self.setLayout(column(*words, *items, self.buttons, gap=PAD, margin=WIDE + GAP))


class QuestionDialog(Dialog):
    def __init__(self, parent: QWidget, question: Question, verb: str = "Continue") -> None:
        form = QFormLayout()
        form.setContentsMargins(0, 0, 0, 0)
        editors: dict[str, QComboBox | QLineEdit] = {}
        for name, choices in question.rows.items():
            editor = editors[name] = QComboBox() if choices else QLineEdit()
            editor.setAccessibleName(name)
            if isinstance(editor, QComboBox):
                editor.addItems(choices)
            form.addRow(label(name), editor)
        rows = scrolling(form)
        rows.setFixedHeight(min(360, 38 * len(editors)))
        super().__init__(parent, question.title, question.text, verb, rows)
        self.editors, self._question = editors, question
        next(iter(editors.values())).setFocus()
        self.accepted.connect(self._answer)

    def _answer(self) -> None:
        texts = {
            name: editor.currentText() if isinstance(editor, QComboBox) else editor.text().strip()
            for name, editor in self.editors.items()
        }
        if given := {name: text for name, text in texts.items() if text}:
            self._question.answered(given)


def ask_name(
    parent: QWidget, title: str, text: str, current: str, then: Callable[[str], object]
) -> None:
    question = Question(title, text, {"Name": ()}, lambda given: then(given["Name"]))
    dialog = QuestionDialog(parent, question, "OK")
    if isinstance(editor := dialog.editors["Name"], QLineEdit):
        editor.setText(current)
        editor.selectAll()
    dialog.open()


def confirm(parent: QWidget, title: str, text: str, verb: str, then: Callable[[], object]) -> None:
    dialog = Dialog(parent, title, text, verb)
    dialog.accepted.connect(then)
    dialog.open()


def inform(parent: QWidget, title: str, text: str, *body: QWidget, width: int = _WIDTH) -> Dialog:
    dialog = Dialog(parent, title, text, "Close", *body)
    dialog.setMinimumWidth(width)
    dialog.cancel.hide()
    dialog.open()
    return dialog


def pick_files(parent: QWidget, title: str, patterns: str = "") -> list[str]:
    """Paths are spelled as the engine spells them, which on Windows is not as Qt does."""
    return [str(Path(p)) for p in QFileDialog.getOpenFileNames(parent, title, filter=patterns)[0]]


def pick_folder(parent: QWidget, title: str) -> list[str]:
    """One folder, or none if the user cancelled."""
    return (
        [str(Path(folder))] if (folder := QFileDialog.getExistingDirectory(parent, title)) else []
    )


def reveal(folder: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
