"""Ways to choose data and backbones that several parts of the window offer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from fewshift.data.loading import DATASET_SUFFIXES
from fewshift.features.backbones import (
    BACKBONES,
    CHECKPOINT_SUFFIXES,
    DEFAULT_BACKBONE,
    is_features_file,
    is_file_name,
)
from fewshift.models.spec import ModelSpec
from fewshift_app.widgets.dialogs import ask_name, pick_files, pick_folder
from fewshift_app.widgets.parts import add_item
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.finding import Dropped


def open_folder(parent: QWidget, workspace: Workspace) -> None:
    for folder in pick_folder(parent, "Open a folder of class folders"):
        workspace.data.open(folder)


def open_manifest(parent: QWidget, workspace: Workspace) -> None:
    for path in pick_manifest(parent, "Open a manifest or an archive"):
        workspace.data.open(path)


def pick_manifest(parent: QWidget, title: str) -> list[str]:
    patterns = " ".join(f"*{suffix}" for suffix in DATASET_SUFFIXES)
    return pick_files(parent, title, f"Data sets ({patterns})")[:1]


def open_run(parent: QWidget, workspace: Workspace) -> None:
    for folder in pick_folder(parent, "Open a run's folder"):
        workspace.intake.open_run(folder)


def follow_training(parent: QWidget, workspace: Workspace) -> None:
    for folder in pick_folder(parent, "The folder in which the command's run is to appear"):
        workspace.intake.follow_training(folder)


def load_plugins(parent: QWidget, workspace: Workspace) -> None:
    title = "Load a plugin: a Python file that you trust, since it is run"
    workspace.engine.load_plugins(pick_files(parent, title, "Python files (*.py)"))


def add_photos(parent: QWidget, workspace: Workspace, place: str | None) -> None:
    if paths := pick_files(parent, "Add queries" if place is None else f"Add photos to {place}"):
        workspace.intake.add(Dropped(paths=paths), place)


def backbone_title(name: str, for_demo: bool) -> str:
    if name in ("", "conv4") and for_demo:
        return BACKBONES["conv4"].title
    known = BACKBONES.get(name or DEFAULT_BACKBONE)
    return known.title if known else Path(name).name


def fill_backbone_menu(menu: QMenu, current: str, chosen: Callable[[str], object]) -> None:
    for name, backbone in BACKBONES.items():
        remark = "" if backbone.has_pretrained_weights else "\tno pretrained weights"
        if backbone.needs_download:
            remark = f"\t{backbone.megabytes:,} MB download"
        add_item(menu, backbone.title + remark, partial(chosen, name), ticked=name == current)
    menu.addSeparator()
    parent = menu.parentWidget() or menu
    text = (
        "Type the name of any timm model, such as resnet50.a1_in1k. For weights of your own, add "
        "a colon and their file."
    )
    other = "" if current in BACKBONES or is_features_file(current) else current
    ask = partial(ask_name, parent, "Another backbone", text, other, chosen)
    add_item(menu, "Another timm model…", ask, ticked=bool(other) and not is_file_name(other))

    def pick(title: str, patterns: str) -> None:
        for file in pick_files(parent, title, patterns)[:1]:
            chosen(file)

    patterns = " ".join(f"*{suffix}" for suffix in CHECKPOINT_SUFFIXES)
    add_item(
        menu,
        "A checkpoint…",
        partial(pick, "Use a checkpoint as a frozen backbone", f"Checkpoints ({patterns})"),
        ticked=is_file_name(other),
        help="Your own weights for a ResNet, Conv-4 or DINOv2-S. No code in the file is run.",
    )
    add_item(
        menu,
        "Precomputed features…",
        partial(pick, "Use precomputed features", "NumPy arrays (*.npy)"),
        ticked=is_features_file(current),
        help="An .npy file with one row for each photo of the data set, in the manifest's order.",
    )


def fill_model_menu(
    workspace: Workspace, menu: QMenu, chosen: Callable[[ModelSpec], object]
) -> None:
    """Every saved run, and every method on the backbone in use."""
    for run in workspace.runs.all:
        add_item(menu, f"{run.title}\tsaved run", partial(chosen, ModelSpec(run=str(run.path))))
    menu.addSeparator()
    for name, method in workspace.engine.methods.items():
        if workspace.data.dataset or not method.needs_training:
            spec = ModelSpec(name, backbone=workspace.model.spec.backbone)
            title = method.title + ("\ttrains first" if method.needs_training else "")
            add_item(menu, title, partial(chosen, spec), help=method.summary)


def spec_titles(workspace: Workspace, spec: ModelSpec) -> tuple[str, str]:
    """The name of a method or run, and of its backbone."""
    if spec.run:
        runs = (run for run in workspace.runs.all if str(run.path) == spec.run)
        return next(((r.title, r.backbone.title) for r in runs), (Path(spec.run).name, "deleted"))
    dataset = workspace.data.dataset
    is_shipped = dataset is not None and dataset.is_demo
    method = workspace.engine.methods[spec.method]
    is_shipped &= bool(spec.backbone) or BACKBONES[method.default_backbone].needs_download
    name = spec.backbone or ("" if is_shipped else method.default_backbone)
    return method.title, backbone_title(name, is_shipped)
