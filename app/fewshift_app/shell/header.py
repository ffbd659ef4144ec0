"""The strip that says, and lets the user change, what data and model are in use."""

from functools import partial

from PySide6.QtWidgets import QFrame, QMenu

from fewshift.features.backbones import DEFAULT_BACKBONE
from fewshift.models.spec import ModelSpec
from fewshift_app.widgets.parts import add_item, button, label, menu_button, row, set_caption
from fewshift_app.widgets.pickers import (
    backbone_title,
    fill_backbone_menu,
    open_folder,
    open_manifest,
    open_run,
)
from fewshift_app.widgets.projects import fill_project_menu
from fewshift_app.widgets.theme import GAP, WIDE, set_icon
from fewshift_app.widgets.wording import TERMS, literal, tip
from fewshift_app.workspace import Workspace


class Header(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setObjectName("header")
        self._workspace = workspace
        self.project = menu_button("Project", partial(fill_project_menu, self, workspace))
        self.data = menu_button("Data set", self._fill_data)
        self.method = menu_button("Method", self._fill_methods)
        self.backbone = menu_button("Backbone", self._fill_backbones)
        self.backbone.setToolTip(tip(TERMS["backbone"]))
        self.device = button("Starting…", self._explain_device, "quiet", "chip")
        layout = row(
            *(label("Project", "muted"), self.project, GAP),
            *(label("Data", "muted"), self.data, GAP),
            *(label("Method", "muted"), self.method, GAP),
            *(label("Backbone", "muted", help=TERMS["backbone"]), self.backbone),
            *(None, self.device),
        )
        layout.setContentsMargins(WIDE, GAP, WIDE, GAP)
        self.setLayout(layout)
        for signal in (workspace.data.changed, workspace.model.changed):
            signal.connect(self._refresh)
        workspace.projects.changed.connect(self._name)
        self._refresh()
        self._name()

    def _name(self) -> None:
        set_caption(self.project, self._workspace.projects.current.title, 170)

    def _refresh(self) -> None:
        workspace = self._workspace
        dataset, model, device = workspace.data.dataset, workspace.model, workspace.engine.device
        set_caption(self.data, dataset.name if dataset else "None", 130)
        set_caption(self.method, model.title, 170)
        backbone = (
            model.loaded.extractor.backbone if model.loaded else model.run and model.run.backbone
        )
        unknown = backbone_title(model.training_backbone, False) if device else "Loading…"
        set_caption(self.backbone, backbone.title if backbone else unknown)
        self.method.setEnabled(device is not None)
        self.backbone.setEnabled(device is not None)
        if device:
            unused = " · GPU not in use" * bool(device.problem)
            set_caption(self.device, f"{device.title} · {device.precision}{unused}", 260)
            set_icon(self.device, "alert-outline" if device.problem else "chip")
            self.device.setToolTip(
                tip(device.problem or "The device that computes, and its precision.")
            )

    def _explain_device(self) -> None:
        if device := self._workspace.engine.device:
            usual = f"Fewshift computes on the {device.title}, in {device.precision} precision."
            self._workspace.prompts.tell(device.problem or usual)

    def _fill_data(self, menu: QMenu) -> None:
        workspace = self._workspace
        add_item(menu, "Open folder…", partial(open_folder, self, workspace))
        add_item(menu, "Open manifest or zip…", partial(open_manifest, self, workspace))
        add_item(menu, "Open the demo", workspace.data.open_demo)
        if workspace.data.dataset:
            menu.addSeparator()
            add_item(menu, "Close the data set", workspace.data.close)

    def _fill_methods(self, menu: QMenu) -> None:
        workspace = self._workspace
        model, dataset = workspace.model, workspace.data.dataset
        for name, method in workspace.engine.methods.items():
            saved = [run for run in workspace.runs.all if run.method == name]
            saved.sort(key=lambda run: run.backbone.name != self._backbone_in_use())
            choices = menu
            if method.needs_training:
                choices = menu.addMenu(literal(method.title))
                choices.menuAction().setToolTip(tip(method.summary))
            else:
                use = partial(model.use_method, name)
                is_used = not model.run and model.spec.method == name
                add_item(menu, method.title, use, ticked=is_used, help=method.summary)
            for run in saved:
                use = partial(model.use_run, run)
                add_item(
                    choices,
                    f"{run.name}\t{run.backbone.title}",
                    use,
                    ticked=workspace.runs.is_in_use(run),
                )
            if method.needs_training:
                choices.addSeparator()
                if dataset:
                    add_item(choices, f"Train on {dataset.name} now", partial(self._train, name))
                else:
                    pick = partial(open_folder, self, workspace)
                    add_item(choices, "Open a data set to train on…", pick)
                add_item(choices, "Training settings…", partial(self._set_up, name))
        menu.addSeparator()
        add_item(menu, "Open a run…", partial(open_run, self, workspace))

    def _train(self, method: str) -> None:
        self._workspace.training.train_method(method)
        self._workspace.prompts.page_wanted.emit("Train")

    def _set_up(self, method: str) -> None:
        workspace = self._workspace
        workspace.training.choose(
            ModelSpec(method=method, backbone=workspace.model.training_backbone)
        )
        workspace.prompts.page_wanted.emit("Train")

    def _fill_backbones(self, menu: QMenu) -> None:
        model = self._workspace.model
        if model.run:
            menu.addAction(
                "A run keeps its backbone; these switch to an untrained method"
            ).setEnabled(False)
        fill_backbone_menu(menu, self._backbone_in_use(), model.use_backbone)

    def _backbone_in_use(self) -> str:
        model = self._workspace.model
        name = model.loaded.extractor.backbone.name if model.loaded else model.training_backbone
        return name or DEFAULT_BACKBONE
