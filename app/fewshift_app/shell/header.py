"""The strip that says, and lets the user change, what data and model are in use."""

from functools import partial

from PySide6.QtWidgets import QFrame, QMenu

from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE, is_file_name
from fewshift.models.spec import ModelSpec
from fewshift_app.prompts import PageId
from fewshift_app.shell.menus import Menus
from fewshift_app.views.pickers import backbone_title, fill_backbone_menu, open_folder
from fewshift_app.views.projects import fill_recent_menu
from fewshift_app.widgets.parts import (
    add_item,
    button,
    explain,
    label,
    menu_button,
    row,
    set_caption,
)
from fewshift_app.widgets.theme import GAP, WIDE, set_icon
from fewshift_app.widgets.wording import TERMS, literal, native, tip
from fewshift_app.workspace import Workspace

_PRECISIONS = {
    "auto": ("Automatic", "The fastest that was measured to cost under 0.3 points of accuracy."),
    "float": ("Floating point", "The device's fastest: 16 bits if it has them."),
    "fp32": ("fp32\tfull precision", "The slowest, and the most alike from machine to machine."),
    "int8": (
        "int8\tfastest",
        "8-bit integers, for the pretrained DINOv2-S, SigLIP 2 and ResNet-18 on a CPU. They can "
        "cost up to 0.7 points of accuracy.",
    ),
}


class Header(QFrame):
    def __init__(self, workspace: Workspace, menus: Menus) -> None:
        super().__init__()
        self.setObjectName("header")
        self._workspace, self._menus = workspace, menus
        self.project = menu_button("Project", self._fill_projects)
        self.data = menu_button("Data", lambda menu: menu.addActions(menus.data))
        self.method = menu_button("Method", self._fill_methods)
        self.backbone = menu_button("Backbone", self._fill_backbones)
        explain(self.project, "Your classes, answers and settings. It saves itself.")
        explain(self.data, "The data set that episodes are drawn from.")
        explain(self.method, "How a few supports become a classifier, or a saved run.")
        explain(self.backbone, TERMS["backbone"])
        self.device = menu_button("Device and precision", self._fill_devices, "chip", "quiet")
        copy = f"Copy as command ({native('Ctrl+Shift+C')})"
        layout, self._labels = row(), []
        for choice in (self.project, self.data, self.method, self.backbone):
            name = label(choice.accessibleName(), "muted", help=choice.accessibleDescription())
            self._labels.append(name)
            layout.addLayout(row(name, choice, GAP))
        layout.addLayout(
            row(
                None, self.device, button("", menus.command.trigger, "quiet", "console-line", copy)
            ),
            1,
        )
        layout.setContentsMargins(WIDE, GAP, GAP, GAP)
        self.setLayout(layout)
        for signal in (workspace.data.changed, workspace.model.changed, workspace.engine.fell_back):
            signal.connect(self._refresh)
        workspace.projects.changed.connect(self._name)
        self._refresh()
        self._name()

    def set_compact(self, is_compact: bool) -> None:
        for name in self._labels:
            name.setVisible(not is_compact)

    def _name(self) -> None:
        set_caption(self.project, self._workspace.projects.current.title, 140)

    def _refresh(self) -> None:
        workspace = self._workspace
        dataset, model, device = workspace.data.dataset, workspace.model, workspace.engine.device
        set_caption(self.data, dataset.name if dataset else "None", 110)
        set_caption(self.method, model.title, 150)
        backbone = (
            model.loaded.extractor.backbone if model.loaded else model.run and model.run.backbone
        )
        unknown = backbone_title(model.training_backbone, False) if device else "Loading…"
        set_caption(self.backbone, backbone.title if backbone else unknown, 110)
        for choice in (self.method, self.backbone, self.device):
            choice.setEnabled(device is not None)
        if device is None:
            self.device.setText("Starting…")
            return
        precision = model.loaded.extractor.precision if model.loaded else device.precision
        title = "GPU not in use" if device.problem else device.title
        set_caption(self.device, f"{title} · {precision}", 150)
        set_icon(self.device, "alert-outline" if device.problem else "chip")
        about = f"Fewshift computes on the {device.title}. Click for other devices and precisions."
        explain(self.device, device.problem or about)

    def _fill_devices(self, menu: QMenu) -> None:
        engine = self._workspace.engine
        menu.addAction("Device").setEnabled(False)
        for name, device in engine.devices.items():
            title = f"{device.title}\t{name}" if ":" in name else device.title
            if name == "auto":
                title = f"Default\t{device.title}"
            use = partial(engine.choose_device, name)
            add_item(menu, title, use, ticked=name == engine.choice)
        if engine.device and engine.device.problem:
            tell = partial(self._workspace.prompts.tell, engine.device.problem)
            add_item(menu, "Why is the GPU not in use?", tell)
        menu.addSeparator()
        self._fill_precisions(menu)

    def _fill_precisions(self, menu: QMenu) -> None:
        model, device = self._workspace.model, self._workspace.engine.device
        backbone = BACKBONES.get(self._backbone_in_use())
        can_be_int8 = bool(backbone and backbone.has_int8 and device and device.name == "cpu")
        menu.addAction("The backbone's precision").setEnabled(False)
        for name, (title, help) in _PRECISIONS.items():
            use = partial(model.use_precision, name)
            item = add_item(menu, title, use, ticked=name == model.spec.precision, help=help)
            item.setEnabled(name != "int8" or can_be_int8)

    def _fill_projects(self, menu: QMenu) -> None:
        fill_recent_menu(self._workspace, menu)
        menu.addSeparator()
        menu.addActions(self._menus.project)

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
                    f"{run.title}\t{run.backbone.title}",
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
        menu.addActions([*self._menus.runs, self._menus.plugin])

    def _train(self, method: str) -> None:
        self._workspace.training.train_method(method)
        self._workspace.prompts.go(PageId.TRAIN)

    def _set_up(self, method: str) -> None:
        workspace = self._workspace
        workspace.training.choose(
            ModelSpec(method=method, backbone=workspace.model.training_backbone)
        )
        workspace.prompts.go(PageId.TRAIN)

    def _fill_backbones(self, menu: QMenu) -> None:
        model = self._workspace.model
        if model.run:
            menu.addAction(
                "A run keeps its backbone; these switch to an untrained method"
            ).setEnabled(False)
        fill_backbone_menu(menu, self._backbone_in_use(), model.use_backbone)

    def _backbone_in_use(self) -> str:
        model = self._workspace.model
        if is_file_name(model.spec.backbone):
            return model.spec.backbone
        name = model.loaded.extractor.backbone.name if model.loaded else model.training_backbone
        return name or DEFAULT_BACKBONE
