"""The one slider that decides when a photo is unknown."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider, QWidget

from fewshift_app.widgets.parts import column, explain, label, row
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace

_STEPS = 20


class Strictness(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._scoring = workspace.scoring
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(_STEPS)
        self.slider.setPageStep(2)
        self.slider.setAccessibleName("Strictness")
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for widget in (self, self.slider):
            explain(widget, TERMS["strictness"])
        self._value = label(role="muted")
        ends = row(label("Never unknown", "caption"), None, label("Often unknown", "caption"))
        heading = row(label("Strictness", "heading"), None, self._value)
        self.setLayout(column(heading, self.slider, ends, gap=2))
        self._follow()
        self.slider.valueChanged.connect(self._moved)
        workspace.scoring.changed.connect(self._follow)

    def _moved(self, step: int) -> None:
        if step != round(self._scoring.strictness * _STEPS):
            self._scoring.set_strictness(step / _STEPS)

    def _follow(self) -> None:
        self.slider.setValue(round(self._scoring.strictness * _STEPS))
        self._value.setText(f"{self._scoring.strictness:.2f}")
