"""The Export menu of a page."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QFileDialog, QMenu, QPushButton, QWidget

from fewshift_app.widgets.dialogs import confirm
from fewshift_app.widgets.parts import add_item, menu_button
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.exports import Export


def ask_target(parent: QWidget, title: str, suffix: str, then: Callable[[Path], object]) -> None:
    """Ask where to save a file, and give it ``suffix`` if the user left that out."""
    folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    suggestion = Path(folder) / (title.lower().replace(" ", "-") + suffix)
    name, _ = QFileDialog.getSaveFileName(parent, title, str(suggestion), f"*{suffix}")
    if not name:
        return
    path = Path(name if name.lower().endswith(suffix) else name + suffix)
    if path != Path(name) and path.exists():
        confirm(parent, "Replace the file?", f"{path} exists.", "Replace", partial(then, path))
    else:
        then(path)


def export_button(workspace: Workspace, offers: Callable[[], Sequence[Export]]) -> QPushButton:
    def fill(menu: QMenu) -> None:
        for export in offers():
            is_alone = len(export.formats) == 1
            choices = menu if is_alone else menu.addMenu(export.title)
            save = partial(workspace.exports.save, export)
            for suffix, name in export.formats.items():
                text = f"{export.title} as {name}…" if is_alone else f"{name}…"
                add_item(choices, text, partial(ask_target, made, export.title, suffix, save))

    made = menu_button("Export", fill)
    made.setText("Export")
    return made
