"""The menu bar and its shortcuts. The header's menus show the same actions."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from fewshift.storage.home import data_folder
from fewshift_app.prompts import PageId
from fewshift_app.shell.cache import CacheDialog
from fewshift_app.shell.help import show_about, show_terms
from fewshift_app.shell.pages import Pages
from fewshift_app.views import pickers, projects
from fewshift_app.views.drops import is_droppable, read_drop
from fewshift_app.views.exporting import export_classifier
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.dialogs import reveal
from fewshift_app.widgets.theme import MODES, theme
from fewshift_app.workspace import Workspace

_Key = QKeySequence.StandardKey


class Menus:
    def __init__(self, window: QMainWindow, workspace: Workspace, pages: Pages) -> None:
        self._workspace, self._pages = workspace, pages

        def asking(ask: Callable[[QMainWindow, Workspace], object]) -> Callable[[], object]:
            return partial(ask, window, workspace)

        file, edit, view, run, help = map(
            window.menuBar().addMenu, ("&File", "&Edit", "&View", "&Run", "&Help")
        )
        self.project = [
            _add(file, "&New project", workspace.projects.new, _Key.New),
            _add(file, "Open a &project…", asking(projects.open_project)),
            _add(file, "Ren&ame the project…", asking(projects.rename_project)),
            _add(file, "&Save a copy with its photos…", asking(projects.save_copy), _Key.SaveAs),
            _add(file, "&Locate missing photos…", asking(projects.locate_photos)),
        ]
        recent = file.addMenu("Recen&t projects")
        recent.aboutToShow.connect(partial(projects.fill_recent_menu, workspace, recent))
        file.addSeparator()
        self.data = [
            _add(file, "&Open a folder…", asking(pickers.open_folder), _Key.Open),
            _add(file, "Open a &manifest or zip…", asking(pickers.open_manifest), "Ctrl+Shift+O"),
            _add(file, "Open the &demo", workspace.data.open_demo),
            _add(file, "&Close the data set", workspace.data.close),
        ]
        file.addSeparator()
        self.runs = [
            _add(file, "Open a &run…", asking(pickers.open_run)),
            _add(file, "&Follow a command's training…", asking(pickers.follow_training)),
        ]
        self.plugin = _add(file, "Load a plu&gin…", asking(pickers.load_plugins))
        workspace.recovery.plugin_wanted.connect(self.plugin.trigger)
        _add(file, "E&xport the classifier…", asking(export_classifier), "Ctrl+E")
        file.addSeparator()
        _add(file, "Cac&he…", lambda: CacheDialog(window, workspace).open())
        _add(file, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

        history = workspace.episode.history
        for action, keys in (
            (history.createUndoAction(window, "&Undo"), _Key.Undo),
            (history.createRedoAction(window, "&Redo"), _Key.Redo),
        ):
            action.setShortcuts(keys)
            edit.addAction(action)
        edit.addSeparator()
        _add(edit, "&Paste photos", self._paste, _Key.Paste)
        _add(edit, "&Add queries…", partial(pickers.add_photos, window, workspace, None), "Ctrl+I")
        _add(edit, "New &empty episode", workspace.episode.clear)
        _add(edit, "&Search the photos…", self._search, _Key.Find)
        _add(edit, "Find si&milar photos", self._find_similar, "Ctrl+Shift+F")
        _add(edit, "&Deselect", workspace.selection.clear, "Esc")
        edit.addSeparator()
        self.command = _add(edit, "&Copy as command", self._copy_command, "Ctrl+Shift+C")

        for number, (page, button) in enumerate(pages.buttons.items(), 1):
            _add(view, button.text(), partial(pages.show, page), f"Ctrl+{number}")
        view.addSeparator()
        themes, group = view.addMenu("&Theme"), QActionGroup(window)
        for mode in MODES:
            action = group.addAction(_add(themes, mode.title(), partial(theme().set_mode, mode)))
            action.setCheckable(True)
            action.setChecked(mode == theme().mode)

        _add(run, "&Press the page's main button", self._take_next_action, "Ctrl+R")
        _add(run, "&Cancel the running job", self._cancel, "Ctrl+.")

        _add(help, "&Terms", partial(show_terms, window), _Key.HelpContents)
        _add(help, "Show Fewshift's &folder", lambda: reveal(data_folder()))
        about = _add(help, "&About Fewshift", partial(show_about, window))
        about.setMenuRole(QAction.MenuRole.AboutRole)

    def _take_next_action(self) -> None:
        for action in self._pages.current.next_actions()[:1] if self._pages.current else ():
            action.click()

    def _grid(self) -> PhotoGrid | None:
        """The one that has the keyboard, or else the largest in view."""
        window = self._pages.centre.window()
        grids = [grid for grid in window.findChildren(PhotoGrid) if grid.isVisible()]
        focused = window.focusWidget() or window
        return max(
            grids,
            key=lambda grid: (grid.isAncestorOf(focused), grid.width() * grid.height()),
            default=None,
        )

    def _search(self) -> None:
        if grid := self._grid():
            grid.start_search()
        else:
            self._workspace.prompts.tell("This page shows no photos to search. Try the Data page.")

    def _find_similar(self) -> None:
        if (grid := self._grid()) and (photo := self._workspace.selection.current):
            grid.find_similar(photo)
        else:
            self._workspace.prompts.tell("Select a photo in a grid first.")

    def _cancel(self) -> None:
        self._workspace.jobs.cancel(next(iter(self._workspace.jobs.active), None))

    def _paste(self) -> None:
        workspace, data = self._workspace, QGuiApplication.clipboard().mimeData()
        if not data or not is_droppable(data):
            workspace.prompts.tell("The clipboard holds no photo. Copy an image or its file first.")
        elif self._pages.current:
            self._pages.current.take(read_drop(data))
        else:
            workspace.intake.add(read_drop(data), None)

    def _copy_command(self) -> None:
        workspace, pages = self._workspace, self._pages
        if command := pages.current.command() if pages.current else "":
            if workspace.engine.choice != "auto" and pages.shown != PageId.DATA:
                command += f" --device {workspace.engine.choice}"
            QGuiApplication.clipboard().setText(command)
            text = f"Copied: {command}"
        elif workspace.ownership.is_own and pages.shown in (PageId.EPISODE, PageId.LABEL):
            text = "A command needs the project, which could not be saved."
        elif workspace.data.tags_in_use:
            text = "A command needs the tags in a file: export them as a manifest first."
        else:
            text = "No command does what this page shows."
        workspace.prompts.tell(text)


def _add(menu: QMenu, text: str, chosen: Callable[[], object], keys: _Key | str = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: chosen())
    return action
