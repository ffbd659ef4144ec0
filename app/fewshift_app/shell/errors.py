"""Errors that nobody expected: logged, and shown with details to copy."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDialogButtonBox, QPlainTextEdit, QWidget

from fewshift.storage.home import data_folder
from fewshift_app.widgets.dialogs import Dialog


def log_file() -> Path:
    return data_folder() / "errors.log"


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
    details = "".join(traceback.format_exception(error))
    # A full disk may be the very error, and must not hide the dialog.
    with suppress(OSError), log_file().open("a", encoding="utf-8", errors="replace") as log:
        log.write(f"{datetime.now(UTC).isoformat(timespec='seconds')}\n{details}\n")
    if not any(dialog.isVisible() for dialog in window.findChildren(ErrorDialog)):
        ErrorDialog(window, details).open()
