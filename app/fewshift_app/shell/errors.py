"""Errors that nobody expected: logged, and shown with details to copy."""

from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDialogButtonBox, QPlainTextEdit, QWidget

from fewshift.storage.log import log_error, log_file
from fewshift_app.widgets.dialogs import Dialog


class ErrorDialog(Dialog):
    def __init__(self, parent: QWidget, details: str) -> None:
        view = QPlainTextEdit(details, readOnly=True)
        view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        view.setAccessibleName("Details")
        text = f"Fewshift is still running. These details are also in {log_file()}."
        super().__init__(parent, "Something went wrong", text, "Close", view)
        self.details = details
        self.cancel.hide()
        copy = self.buttons.addButton("Copy details", QDialogButtonBox.ButtonRole.ActionRole)
        copy.clicked.connect(self._copy)
        self.resize(680, 440)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.details)


def report_error(window: QWidget, error: BaseException) -> None:
    details = log_error(error)
    if not any(dialog.isVisible() for dialog in window.findChildren(ErrorDialog)):
        ErrorDialog(window, details).open()
