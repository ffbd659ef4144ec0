"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from fewshift.storage.home import data_folder
from fewshift_app.shell.cache import CacheDialog
from fewshift_app.shell.pages import Pages
from fewshift_app.widgets import pickers, projects
from fewshift_app.widgets.dialogs import Dialog, reveal
from fewshift_app.widgets.drops import is_droppable, read_drop
from fewshift_app.widgets.shipping import export_classifier
from fewshift_app.widgets.theme import MODES, theme
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace

_Key = QKeySequence.StandardKey


def add_menus(window: QMainWindow, workspace: Workspace, pages: Pages) -> None:
    bar = window.menuBar()
    file = bar.addMenu("&File")
    _add(file, "&New project", workspace.projects.new, _Key.New)
    _add(file, "Open a &project…", partial(projects.open_project, window, workspace))
    recent = file.addMenu("Recen&t projects")
    recent.aboutToShow.connect(partial(projects.fill_recent_menu, workspace, recent))
    _add(file, "Ren&ame the project…", partial(projects.rename_project, window, workspace))
    _add(file, "&Save a copy with its photos…", partial(projects.save_copy, window, workspace))
    _add(file, "E&xport the classifier…", partial(export_classifier, window, workspace), "Ctrl+E")
    file.addSeparator()
    _add(file, "New &empty episode", workspace.episode.clear)
    _add(file, "&Open folder…", partial(pickers.open_folder, window, workspace), _Key.Open)
    manifest = partial(pickers.open_manifest, window, workspace)
    _add(file, "Open &manifest or zip…", manifest, "Ctrl+Shift+O")
    _add(file, "Open a &run…", partial(pickers.open_run, window, workspace))
    _add(file, "Open the &demo", workspace.data.open_demo)
    _add(file, "&Close the data set", workspace.data.close)
    file.addSeparator()
    _add(file, "Cac&he…", lambda: CacheDialog(window, workspace).open())
    _add(file, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    edit, history = bar.addMenu("&Edit"), workspace.episode.history
    for action, keys in (
        (history.createUndoAction(window, "&Undo"), _Key.Undo),
        (history.createRedoAction(window, "&Redo"), _Key.Redo),
    ):
        action.setShortcuts(keys)
        edit.addAction(action)
    edit.addSeparator()
    _add(edit, "&Paste photos", partial(_paste, workspace, pages), _Key.Paste)
    _add(edit, "&Add queries…", partial(pickers.add_photos, window, workspace, None), "Ctrl+I")
    _add(edit, "&Deselect", workspace.selection.clear, "Esc")
    edit.addSeparator()
    _add(edit, "&Copy as command", partial(_copy_command, workspace, pages), "Ctrl+Shift+C")

    view = bar.addMenu("&View")
    for number, title in enumerate(pages.buttons, 1):
        _add(view, title, partial(pages.show, title), f"Ctrl+{number}")
    view.addSeparator()
    themes, group = view.addMenu("&Theme"), QActionGroup(window)
    for mode in MODES:
        action = group.addAction(_add(themes, mode.title(), partial(theme().set_mode, mode)))
        action.setCheckable(True)
        action.setChecked(mode == theme().mode)

    help = bar.addMenu("&Help")
    _add(help, "&Terms", partial(_explain_terms, window), _Key.HelpContents)
    _add(help, "Show Fewshift's &folder", lambda: reveal(data_folder()))
    _add(help, "&About Fewshift", partial(_about, window)).setMenuRole(QAction.MenuRole.AboutRole)


def _add(menu: QMenu, text: str, chosen: Callable[[], object], keys: _Key | str = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: chosen())
    return action


def _paste(workspace: Workspace, pages: Pages) -> None:
    data = QGuiApplication.clipboard().mimeData()
    if not data or not is_droppable(data):
        workspace.prompts.tell("The clipboard holds no photo. Copy an image or its file first.")
        return
    if pages.current:
        pages.current.take(read_drop(data))
    else:
        workspace.intake.add(read_drop(data), None)


def _copy_command(workspace: Workspace, pages: Pages) -> None:
    if command := pages.current.command() if pages.current else "":
        QGuiApplication.clipboard().setText(command)
        workspace.prompts.tell(f"Copied: {command}")
    elif workspace.model.is_own and pages.title in ("Episode", "Label"):
        workspace.prompts.tell(
            "A command needs photos to label, and one folder whose class folders hold exactly "
            "these supports."
        )
    elif workspace.data.tags_in_use:
        workspace.prompts.tell(
            "A command needs the tags in a file: export them as a manifest first."
        )
    else:
        workspace.prompts.tell("No command does what this page shows.")


def _explain_terms(window: QMainWindow) -> None:
    names = {term: term.upper() if term in ("ssa", "dsa", "hm") else term.title() for term in TERMS}
    _inform(window, "Terms", "\n\n".join(f"{names[term]}. {text}" for term, text in TERMS.items()))


def _about(window: QMainWindow) -> None:
    from fewshift.storage.versioned import package_versions

    versions = ", ".join(f"{name} {version}" for name, version in package_versions().items())
    purpose = "Classify images from a few examples, and see where attribute shift breaks it."
    _inform(window, "Fewshift", f"{purpose}\n\n{versions}")


def _inform(window: QMainWindow, title: str, text: str) -> None:
    dialog = Dialog(window, title, text, "Close")
    dialog.cancel.hide()
    dialog.setMinimumWidth(560)
    dialog.open()
