"""How well the class and the attribute can be read from each of a model's features."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QProgressBar, QWidget

from fewshift_app.widgets.dialogs import inform
from fewshift_app.widgets.parts import box, column, label, row
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.decoupling import Decoupling

_ABOUT = (
    "A model that decouples keeps the class in its query and class features, and moves the "
    "attribute out of them."
)


class DecouplingView(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.shown: Decoupling | None = None
        self._state = Placeholder()
        self.setLayout(column(self._state))
        self.setMinimumHeight(250)
        workspace.insight.changed.connect(self._refresh)
        workspace.model.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        insight = self._workspace.insight
        result = insight.decoupling()
        if result is not None:
            if result is not self.shown:
                self._state.show_content(_bars(result))
        elif self._workspace.data.dataset is None:
            self._state.say("alert-circle-outline", "Nothing to probe", "Open a data set first.")
        elif error := self._workspace.model.error:
            self._state.say("alert-circle-outline", "The run cannot be loaded", str(error))
        elif problem := insight.decoupling_problem:
            self._state.say("alert-circle-outline", "Not probed", problem.text, problem.actions)
        else:
            text = "The test photos are read first."
            self._state.wait("Fitting probes…", text, self._workspace.jobs.progress)
        self.shown = result


def _bars(result: "Decoupling") -> QFrame:
    from fewshift.explain.decoupling import FEATURE_TITLES

    grid = QGridLayout()
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(WIDE + GAP)
    grid.setVerticalSpacing(GAP)
    for place, title in enumerate(("Read from", "Class, % right", "Attribute, % right")):
        grid.addWidget(label(title, "muted"), 0, place)
        grid.setColumnStretch(place, min(1, place))
    for line, (name, reading) in enumerate(result.readings.items(), 1):
        grid.addWidget(label(FEATURE_TITLES[name]), line, 0)
        for place, percent in enumerate((reading.of_class, reading.of_attribute), 1):
            bar, number = QProgressBar(textVisible=False), label(f"{percent:.1f}")
            bar.setValue(round(percent))
            bar.setAccessibleName(FEATURE_TITLES[name])
            number.setFixedWidth(number.fontMetrics().horizontalAdvance("100.0 "))
            number.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            grid.addLayout(row(number, (bar, 1)), line, place)
    verdict, basis = label(result.verdict, wrap=True), label(result.basis, "caption", wrap=True)
    return box(column(grid, verdict, basis, None, gap=PAD))


def show_decoupling(parent: QWidget, workspace: Workspace, name: str) -> None:
    title = f"Does {name} separate class from attribute?"
    inform(parent, title, _ABOUT, DecouplingView(workspace), width=640).resize(640, 430)
