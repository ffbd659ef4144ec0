"""The loss and validation curves of one stage of training."""

from functools import cached_property

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame

from fewshift_app.views.curve_plot import CurvePlot
from fewshift_app.widgets.parts import Line, Segments, box, column, empty, label, row, set_text
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.workspace import Workspace

_REDRAW_MS, _BUILD_AFTER_MS = 250, 50


class StageCurves(QFrame):
    """Shows the latest stage, until the user picks another."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace, self._training = workspace, workspace.training
        self._stages: list[str] = []
        self._stage = ""
        self._drawn: object = None
        self._title, self._tabs = Line(role="heading"), row()
        self._notes = label(role="caption", wrap=True)
        self.state = Placeholder()
        QTimer.singleShot(_BUILD_AFTER_MS, self, self._build_ahead)
        self.setLayout(column(self.state, margin=PAD))
        timer = QTimer(self, interval=_REDRAW_MS)
        timer.timeout.connect(self._tick)
        timer.start()

    @cached_property
    def losses(self) -> CurvePlot:
        return CurvePlot("Loss", "Each term of the loss, and their total. Lower is better.")

    @cached_property
    def validation(self) -> CurvePlot:
        help = "The score in percent on classes kept out of training. The best step is saved."
        return CurvePlot("Validation", help, marked=True)

    def refresh(self) -> None:
        training = self._training
        curves = training.curves
        if not curves.stages:
            if training.is_running:
                text = "Photos become features first, once."
                self.state.wait("Getting ready…", text, self._workspace.jobs.progress)
            else:
                text = "Choose a method on the right and press Train. Its curves appear here."
                self.state.say("chart-bell-curve-cumulative", "Nothing is training", text)
            return
        self.state.show_content(self._plots)
        self._title.setText(training.curves_title)
        set_text(self._notes, " ".join(training.notes))
        if list(curves.stages) != self._stages:
            self._offer_stages(list(curves.stages))
        if (drawn := (curves, curves.revision, self._stage)) == self._drawn:
            return
        self._drawn = drawn
        series = dict(curves.stages[self._stage])
        scores = series.pop("validation", None)
        if len(series) == 2:
            series.pop("total", None)  # It would hide the only term.
        self.losses.setVisible(bool(series))  # Whitening alone takes no steps.
        self.losses.draw(series)
        self.validation.draw({"validation": scores} if scores else {})
        self.validation.remark.setText(f"best {max(scores.values):.1f}" if scores else "")

    def _build_ahead(self) -> None:
        """Neither with the page nor with the first curve, since either sum would be a stall."""
        self.state.prepare(self._plots)

    @cached_property
    def _plots(self) -> QFrame:
        plots = row((self.losses, 3), (self.validation, 2), gap=WIDE + GAP)
        return box(column(row((self._title, 1), self._tabs), (plots, 1), self._notes))

    def _tick(self) -> None:
        if self.isVisible() and self._training.is_running:
            self.refresh()

    def _offer_stages(self, stages: list[str]) -> None:
        self._stages, self._stage = stages, stages[-1]
        empty(self._tabs)
        if len(stages) > 1:
            tabs = Segments("Stage", {stage: stage for stage in stages})
            tabs.set_value(self._stage)
            tabs.chosen.connect(self._choose)
            self._tabs.addWidget(tabs)

    def _choose(self, stage: str) -> None:
        self._stage = stage
        self.refresh()
