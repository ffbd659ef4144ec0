"""A form generated from the engine's `Field` records."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFrame, QLineEdit, QSpinBox, QWidget

from fewshift.errors import FewshiftError
from fewshift.params import Field, Value
from fewshift_app.widgets.dialogs import pick_files
from fewshift_app.widgets.parts import (
    Fold,
    box,
    button,
    column,
    empty,
    explain,
    label,
    row,
    set_text,
)

EDITOR_WIDTH = 128
_FILE_FIELDS = ("checkpoint",)


class _Number(QSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change a setting.


class Choice(QComboBox):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMaxVisibleItems(16)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def labelled(title: str, editor: QWidget, help: str = "", *extras: QWidget) -> QFrame:
    """One row of a form."""
    editor.setAccessibleName(title)
    explain(editor, help)
    control = box(row(editor, *extras, gap=0))
    control.setFixedWidth(EDITOR_WIDTH)
    control.setMinimumHeight(28)
    return box(row((label(title, wrap=True, help=help), 1), control))


class Form(QWidget):
    """Shows each field's ``default`` as its value, and folds the advanced ones away."""

    edited = Signal(dict)
    """The one setting that changed, by name."""

    def __init__(self) -> None:
        super().__init__()
        self.editors: dict[str, QWidget] = {}
        self._fields: dict[str, Field] = {}
        self._plain, self._advanced = column(), column()
        self._problem = label(role="caption", wrap=True)
        self.fold = Fold("Advanced", self._advanced, role="link")
        self.fold.toggled.connect(self._add_rows)
        self.setLayout(column(self._plain, self.fold, self._problem))
        for widget in (self.fold, self._problem):
            widget.hide()

    def set_fields(self, fields: Sequence[Field]) -> None:
        def shapes(given: Sequence[Field]) -> list[Field]:
            return [replace(field, default=type(field.default)()) for field in given]

        is_new = shapes(fields) != shapes([*self._fields.values()])
        self._fields = {field.name: field for field in fields}
        if is_new:
            empty(self._plain)
            empty(self._advanced)
            self.editors = {}
            self.fold.setVisible(any(field.advanced for field in fields))
            self._problem.hide()
            self._add_rows()
        for name, editor in self.editors.items():
            if not _is_being_typed(editor):
                _show(editor, self._fields[name].default)

    def _add_rows(self) -> None:
        """Advanced rows wait until they are unfolded."""
        for name, field in self._fields.items():
            if name in self.editors or (field.advanced and not self.fold.is_open):
                continue
            editor = self.editors[name] = self._editor(field)
            _show(editor, field.default)
            extras = []
            if name in _FILE_FIELDS:
                pick = partial(self._pick, field)
                extras.append(button("", pick, "quiet", "folder-outline", "Browse"))
            help = field.help + (" Not in the paper." if field.addition else "")
            layout = self._advanced if field.advanced else self._plain
            layout.addWidget(labelled(field.label, editor, help, *extras))

    def _editor(self, field: Field) -> QWidget:
        def commit(value: object) -> None:
            self._commit(field.name, value)

        if isinstance(field.default, bool):
            check = QCheckBox()
            check.toggled.connect(commit)
            return check
        if field.choices:
            choice = Choice(field.label)
            choice.addItems(field.choices)
            choice.currentTextChanged.connect(commit)
            return choice
        if isinstance(field.default, int):
            number = _Number()
            number.setKeyboardTracking(False)
            number.setSpecialValueText(field.zero)
            number.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            number.setRange(int(field.low), min(int(field.high), 2**31 - 1))
            number.valueChanged.connect(commit)
            return number
        text = QLineEdit(placeholderText="None" if isinstance(field.default, str) else "")
        text.editingFinished.connect(lambda: commit(text.text()))
        return text

    def _commit(self, name: str, given: object) -> None:
        if (field := self._fields.get(name)) is None:
            return
        try:
            value = field.parse(given)
        except FewshiftError as error:
            _show(self.editors[name], field.default)
            set_text(self._problem, str(error))
            return
        self._problem.hide()
        if value != field.default:
            self._fields[name] = replace(field, default=value)
            _show(self.editors[name], value)
            self.edited.emit({name: value})

    def _pick(self, field: Field) -> None:
        for path in pick_files(self, field.label)[:1]:
            self._commit(field.name, path)


def commit_typing(widget: QWidget) -> None:
    """Take what is typed but not yet entered; a click on a button leaves the focus where it is."""
    widget.setFocus()


def _is_being_typed(editor: QWidget) -> bool:
    text = editor if isinstance(editor, QLineEdit) else editor.findChild(QLineEdit)
    if isinstance(editor, QSpinBox) and editor.cleanText() == str(editor.value()):
        return False
    return editor.hasFocus() and text is not None and text.isModified()


def _show(editor: QWidget, value: Value) -> None:
    with QSignalBlocker(editor):
        if isinstance(editor, QCheckBox):
            editor.setChecked(bool(value))
        elif isinstance(editor, QComboBox):
            editor.setCurrentText(str(value))
        elif isinstance(editor, QSpinBox):
            editor.setValue(int(value))
        elif isinstance(editor, QLineEdit):
            editor.setText(f"{value:.10g}" if isinstance(value, float) else str(value))
