"""Asking where to save a table, a plot or the classifier."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QFileDialog, QMenu, QPushButton, QWidget

from fewshift.projects.classifier import can_estimate, teaching_of
from fewshift_app.views.export_dialog import ExportDialog
from fewshift_app.widgets.dialogs import confirm
from fewshift_app.widgets.parts import add_item, menu_button
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.drafts import Drafts
from fewshift_app.workspace.analyses.exports import Export

_LAST_FOLDER = "exportFolder"


def ask_target(
    parent: QWidget, title: str, formats: Mapping[str, str], then: Callable[[Path], object]
) -> None:
    """``formats`` are names by suffix. A suffix that the user types wins over the one chosen."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    folder = parent.window().property(_LAST_FOLDER) or documents
    suffixes = {f"{name} (*{suffix})": suffix for suffix, name in formats.items()}
    suggestion = Path(folder) / title.lower().replace(" ", "-")
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(suggestion), ";;".join(suffixes))
    if not name:
        return
    parent.window().setProperty(_LAST_FOLDER, str(Path(name).parent))
    has_suffix = Path(name).suffix.lower() in formats
    path = Path(name if has_suffix else name + suffixes.get(chosen, next(iter(formats))))
    if not has_suffix and path.exists():
        confirm(parent, "Replace the file?", f"{path} exists.", "Replace", partial(then, path))
    else:
        then(path)


def ask_to_export(parent: QWidget, workspace: Workspace, export: Export) -> None:
    ask_target(parent, export.title, export.formats, partial(export.save, workspace.jobs))


def export_button(workspace: Workspace, offers: Callable[[], Sequence[Export]]) -> QPushButton:
    def fill(menu: QMenu) -> None:
        for export in offers():
            text = f"{export.title}…\t{', '.join(export.formats.values())}"
            add_item(menu, text, partial(ask_to_export, made, workspace, export))

    made = menu_button("Save a table, a figure or the whole report", fill, text="Export")
    return made


def export_classifier(parent: QWidget, workspace: Workspace) -> None:
    model, project = workspace.model.loaded, workspace.projects.current
    classes = teaching_of(project).episode.supports
    if sum(map(bool, classes.values())) < 2:
        workspace.prompts.tell("To export a classifier, label a photo in each of two classes.")
    elif model is None:
        workspace.prompts.tell("There is no classifier to export until predictions are showing.")
    else:
        ExportDialog(
            parent,
            workspace.jobs,
            Drafts(workspace.jobs, model, project),
            partial(ask_target, parent, "Classifier", {".onnx": "ONNX"}),
            has_estimate=can_estimate(project),
            left_out=[name for name, photos in classes.items() if not photos],
        ).open()
