"""The menus of projects, and of the episodes that were set aside."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from fewshift.data.names import counted
from fewshift.projects.library import recent_projects
from fewshift.projects.project import episode_title
from fewshift.storage.home import data_folder
from fewshift.storage.portable import claim_name, folded
from fewshift_app.widgets.dialogs import ask_name, confirm, pick_folder
from fewshift_app.widgets.parts import add_item
from fewshift_app.workspace import Workspace

_MOST_LISTED = 20


def open_project(parent: QWidget, workspace: Workspace) -> None:
    start = str(data_folder("projects"))
    name, _ = QFileDialog.getOpenFileName(parent, "Open a project", start, "Projects (*.fewshift)")
    if name:
        workspace.projects.open(name)


def rename_project(parent: QWidget, workspace: Workspace) -> None:
    text = "It saves itself, and is listed under this name."
    projects = workspace.projects
    ask_name(parent, "Rename the project", text, projects.current.title, projects.rename)


def save_copy(parent: QWidget, workspace: Workspace) -> None:
    for folder in map(Path, pick_folder(parent, "Where should the project's folder go?")):
        taken = {folded(path.name) for path in folder.iterdir()}
        workspace.projects.save_copy(folder / claim_name(workspace.projects.current.title, taken))


def locate_photos(parent: QWidget, workspace: Workspace) -> None:
    for folder in pick_folder(parent, "Where are the missing photos now?"):
        workspace.reconciler.locate(folder)


def fill_recent_menu(workspace: Workspace, menu: QMenu) -> None:
    menu.clear()
    menu.setToolTipsVisible(True)
    for file, title in [*recent_projects().items()][:_MOST_LISTED]:
        is_open = file == workspace.projects.file
        add_item(
            menu, title, partial(workspace.projects.open, file), ticked=is_open, help=str(file)
        )


def fill_set_aside_menu(parent: QWidget, workspace: Workspace, menu: QMenu) -> None:
    kept = workspace.episode.desk.set_aside
    for episode in reversed(kept):
        supports = counted(sum(map(len, episode.supports.values())), "support")
        title = f"{episode_title(episode) or 'Queries only'}\t{supports}"
        add_item(menu, title, partial(workspace.episode.take_back, episode))
    menu.addSeparator()
    text = f"This forgets {counted(len(kept), 'episode')}. The photos themselves stay."
    discard = workspace.episode.discard_set_aside
    ask = partial(confirm, parent, "Discard your episodes?", text, "Discard", discard)
    add_item(menu, "Discard them…", ask)
