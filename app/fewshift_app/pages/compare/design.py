"""Seeds, the data to train on, and other numbers of shots."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from fewshift.episodes.plan import LIMITS, MOST_SEEDS
from fewshift.errors import FewshiftError
from fewshift.params import Field
from fewshift_app.views.pickers import pick_manifest
from fewshift_app.widgets.dialogs import pick_folder
from fewshift_app.widgets.form import EDITOR_WIDTH, Form, labelled
from fewshift_app.widgets.parts import add_item, column, label, menu_button, set_caption, set_text
from fewshift_app.workspace import Workspace

_SEEDS = Field(
    "seeds",
    1,
    "Seeds",
    "Repeat the split, the training and the episodes, and show the mean and standard deviation.",
    1,
    MOST_SEEDS,
)
_BY_SHOTS = Field(
    "by_shots", "", "Against shots", "Numbers of shots to score as well, such as 1 2 5 10."
)
_SHOTS = Field("shots", 1, "", "", *LIMITS["shots"])
_TRAIN_ON = "Train on another data set, and score the open one."
_SAME = "This data set"
_ARROW_ROOM = 40


class DesignPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._comparing = workspace.comparing
        self.form = Form()
        self.form.edited.connect(self._change)
        self.train_on = menu_button(_TRAIN_ON, self._fill, text=_SAME)
        self.problem = label(role="caption", wrap=True)
        self.problem.hide()
        train_on = labelled("Train on", self.train_on, _TRAIN_ON)
        self.setLayout(column(label("Experiment", "heading"), train_on, self.form, self.problem))

    def refresh(self) -> None:
        design = self._comparing.design
        shots = " ".join(map(str, design.by_shots))
        self.form.set_fields(
            [replace(_SEEDS, default=design.seeds), replace(_BY_SHOTS, default=shots)]
        )
        set_caption(self.train_on, Path(design.train_on).name or _SAME, EDITOR_WIDTH - _ARROW_ROOM)

    def _change(self, changes: Mapping[str, object]) -> None:
        set_text(self.problem, "")
        if _BY_SHOTS.name not in changes:
            self._comparing.change_design(**changes)
            return
        try:
            words = str(changes[_BY_SHOTS.name]).replace(",", " ").split()
            shots = sorted({int(_SHOTS.parse(word)) for word in words})
        except FewshiftError as error:
            set_text(self.problem, str(error))
            self.refresh()
        else:
            self._comparing.change_design(by_shots=tuple(shots))

    def _fill(self, menu: QMenu) -> None:
        same = partial(self._comparing.change_design, train_on="")
        add_item(menu, _SAME, same, ticked=not self._comparing.design.train_on)
        add_item(menu, "A folder…", partial(self._pick, pick_folder))
        add_item(menu, "A manifest or an archive…", partial(self._pick, pick_manifest))

    def _pick(self, pick: Callable[[QWidget, str], list[str]]) -> None:
        for path in pick(self, "The data set to train on"):
            self._comparing.change_design(train_on=path)
