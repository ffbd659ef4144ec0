"""Opening the window. Heavy libraries load after it has appeared."""

import gc
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from importlib import import_module

from fewshift.storage.home import cache_folder, data_folder

SWITCH_SECONDS = 0.0002
"""Painting takes Python's lock hundreds of times, and by default waits 5 ms for each."""


def open_window(path: str | None = None, plugins: Sequence[str] = ()) -> int:
    gc.disable()
    if sys.platform == "win32":
        import_module("torch")  # Its libraries fail to load there once Qt's are in.
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication, QWidget

    from fewshift_app.widgets.dialogs import inform
    from fewshift_app.widgets.theme import theme
    from fewshift_app.window import MainWindow
    from fewshift_app.workers.garbage import GarbageCollector

    sys.setswitchinterval(SWITCH_SECONDS)
    application = QApplication.instance() or QApplication(["Fewshift"])
    application.setApplicationName("Fewshift")
    if problem := _home_problem():
        print(f"fewshift: {problem}", file=sys.stderr)
        theme().set_mode("system")
        parent = QWidget()
        dialog = inform(parent, "Fewshift cannot save its work", problem)
        dialog.setFixedHeight(dialog.heightForWidth(dialog.width()))
        dialog.exec()
        return 2
    GarbageCollector(application)
    window = MainWindow()
    sys.excepthook = lambda _, error, __: window.report(error)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    application.aboutToQuit.connect(window.workspace.close)
    window.show()
    application.processEvents()
    window.workspace.start(path, plugins)
    return application.exec()


def _home_problem() -> str:
    """Only writing shows whether a folder can be written."""
    for folder in (data_folder, cache_folder):
        try:
            tempfile.TemporaryFile(dir=folder()).close()
        except OSError as error:
            place = os.environ.get("FEWSHIFT_HOME") or error.filename
            return (
                f"Cannot write to {place}: {error.strerror}. Make that folder writable, or set "
                "FEWSHIFT_HOME to one that is, and start Fewshift again."
            )
    return ""
