"""The list of models to compare."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFrame, QMenu, QWidget

from fewshift.models.spec import ModelSpec
from fewshift.params import Field
from fewshift_app.views.pickers import fill_backbone_menu, fill_model_menu, spec_titles
from fewshift_app.widgets.form import Form
from fewshift_app.widgets.parts import Line, add_item, box, column, empty, label, menu_button, row
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.comparing import recipe_of

_STEPS = Field(
    "steps",
    0,
    "Training steps",
    "For the methods that train first. By default, each has its own.",
    0,
    10**6,
    zero="Default",
)
_ABOUT = (
    "All face the same episodes, as set on the Episode page. Methods that need training are "
    "trained first with the Quick recipe, and kept. For other settings, train a run and add it."
)
_AGAIN = "With the run's settings, for each seed and on the data chosen below. The run is kept."


class Entries(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._comparing = workspace, workspace.comparing
        self._shown: object = None
        self._list = column(gap=6)
        fill = partial(fill_model_menu, workspace, chosen=self._add)
        self.add = menu_button("Add a model to compare", fill, text="Add a method or a run")
        self.form = Form()
        self.form.edited.connect(self._change_steps)
        about = label(_ABOUT, "caption", wrap=True)
        self.setLayout(column(label("Models", "heading"), self._list, self.add, self.form, about))

    def refresh(self) -> None:
        entries = self._comparing.entries
        steps = self._comparing.shared.settings.get("steps", 0)
        self.form.set_fields([replace(_STEPS, default=_STEPS.parse(steps))])

        self.form.setVisible(self._trains(entries))
        titles = [spec_titles(self._workspace, spec) for spec in entries]
        if (entries, titles) != self._shown:
            self._shown = (entries, titles)
            empty(self._list)
            for place, (name, backbone) in enumerate(titles):
                self._list.addWidget(self._card(place, name, backbone))

    def _trains(self, entries: tuple[ModelSpec, ...]) -> bool:
        methods = self._workspace.engine.methods
        return any(not spec.run and methods[spec.method].needs_training for spec in entries)

    def _card(self, place: int, name: str, backbone: str) -> QFrame:
        fill = partial(self._fill, place)
        options = menu_button(f"Options for model {place + 1}", fill, "dots-horizontal", "quiet")
        settings = self._comparing.entries[place].settings
        facts = [backbone, *(f"{setting}={value}" for setting, value in settings.items())]
        detail = Line(" · ".join(facts if place else [*facts, "baseline"]), "caption")
        words = column(Line(name), detail, gap=0)
        return box(row(TIGHT, (words, 1), options, gap=0, margin=GAP), "card")

    def _fill(self, place: int, menu: QMenu) -> None:
        entries = self._comparing.entries
        spec, before, after = entries[place], entries[:place], entries[place + 1 :]
        if not spec.run:
            fill_backbone_menu(
                menu.addMenu("Backbone"),
                spec.backbone,
                lambda name: self._choose(*before, replace(spec, backbone=name), *after),
            )
        run = next((run for run in self._workspace.runs.all if str(run.path) == spec.run), None)
        if recipe := run and recipe_of(run):
            again = partial(self._choose, *before, recipe, *after)
            add_item(menu, "Train it again here", again, help=_AGAIN)
        if place:
            add_item(menu, "Make it the baseline", partial(self._choose, spec, *before, *after))
        add_item(menu, "Remove", partial(self._choose, *before, *after))

    def _add(self, spec: ModelSpec) -> None:
        self._choose(*self._comparing.entries, spec)

    def _choose(self, *entries: ModelSpec) -> None:
        shared = self._comparing.shared
        self._comparing.choose(
            entries, shared if self._trains(entries) else replace(shared, settings={})
        )

    def _change_steps(self, changes: Mapping[str, object]) -> None:
        settings = {name: value for name, value in changes.items() if value}
        comparing = self._comparing
        comparing.choose(comparing.entries, replace(comparing.shared, settings=settings))
