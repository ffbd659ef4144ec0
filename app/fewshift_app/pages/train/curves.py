"""The loss and validation curves of one stage of training."""

from functools import cached_property, partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QMenu, QSlider

from fewshift_app.views.curve_plot import CurvePlot
from fewshift_app.widgets.parts import (
    Line,
    Segments,
    add_item,
    box,
    column,
    empty,
    explain,
    label,
    menu_button,
    row,
    set_text,
)
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.training import Series

_REDRAW_MS, _BUILD_AFTER_MS = 250, 50
_MOST_SMOOTHING, _USUAL_SMOOTHING = 30, 4
"""In percent of the steps."""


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
        self.overlay = menu_button(
            "Draw other runs over this one", self._fill_overlay, text="Overlay"
        )
        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setMaximum(_MOST_SMOOTHING)
        self.smoothing.setValue(_USUAL_SMOOTHING)
        self.smoothing.setFixedWidth(80)
        self.smoothing.setAccessibleName("Smoothing")
        self.smoothing.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        explain(self.smoothing, "Draws the loss as a moving mean. Validation is never smoothed.")
        self.smoothing.valueChanged.connect(lambda: self.refresh())
        self._smoother = box(row(label("Smooth", "muted"), self.smoothing))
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
        help = "The score in percent on classes kept out of training. The ringed step is saved."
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
        self._caption()
        if list(curves.stages) != self._stages:
            self._offer_stages(list(curves.stages))
        self.overlay.setVisible(len(self._workspace.runs.all) > bool(training.shown_run))
        smoothing, overlaid = self.smoothing.value() / 100, training.overlaid
        drawn = curves, curves.revision, self._stage, smoothing, overlaid, training.is_running
        if drawn != self._drawn:
            self._drawn = drawn
            self._draw(smoothing)

    def _caption(self) -> None:
        """The notes that the task above does not already give."""
        training = self._training
        preview, run = training.preview(), training.shown_run
        given = preview.outline.notes if preview else ()
        notes = [run.untrained_note] if run and run.is_untrained else []
        set_text(self._notes, " ".join(notes + [n for n in training.notes if n not in given]))

    def _draw(self, smoothing: float) -> None:
        training, is_last = self._training, self._stage == self._stages[-1]
        own = training.curves.stages[self._stage]
        stages = {training.curves_title: own}
        for run, curves in training.overlaid:
            # Each method names its last stage after itself.
            if (
                stage := [*curves.stages.values()][-1]
                if is_last
                else curves.stages.get(self._stage)
            ):
                stages[f"{run.title} · {len(stages) + 1}" if run.title in stages else run.title] = (
                    stage
                )
        if len(stages) > 1:
            names = list(stages)
            losses, scores = (
                {title: stage[name] for title, stage in stages.items() if name in stage}
                for name in ("total", "validation")
            )
        else:
            names, losses = [], dict(own)
            scores = {"validation": losses.pop("validation")} if "validation" in own else {}
            if len(losses) == 2:
                losses.pop("total", None)  # It would hide the only term.
        for widget in (self.losses, self._smoother):
            widget.setVisible(bool(losses))  # Whitening alone takes no steps.
        self.losses.draw(losses, smoothing, names)
        self.validation.draw(scores, 0, names)
        self.validation.legend.setVisible(list(scores) != list(losses))
        if values := [value for series in scores.values() for value in series.values]:
            self.validation.set_range(max(0, min(values) - 1), min(100, max(values) + 1))
        if is_last:
            self.validation.mark_kept(scores)
        self.validation.remark.setText(self._remark(own.get("validation"), is_last))

    def _remark(self, scores: Series | None, is_last: bool) -> str:
        if scores is None:
            return ""
        step, score = scores.best
        is_kept = is_last and self._training.shown_run
        return f"kept step {step:,}" if is_kept else f"best {score:.1f}, at step {step:,}"

    def _fill_overlay(self, menu: QMenu) -> None:
        training = self._training
        overlaid = [run for run, _ in training.overlaid]
        add_item(menu, "One run only", training.clear_overlay, ticked=not overlaid)
        menu.addSeparator()
        for run in self._workspace.runs.all:
            if run != training.shown_run:
                toggle = partial(training.toggle_overlay, run)
                add_item(menu, run.title, toggle, ticked=run in overlaid)

    def _build_ahead(self) -> None:
        """Neither with the page nor with the first curve, since either sum would be a stall."""
        self.state.prepare(self._plots)

    @cached_property
    def _plots(self) -> QFrame:
        plots = row((self.losses, 3), (self.validation, 2), gap=WIDE + GAP)
        heading = row((self._title, 1), self._tabs, self._smoother, self.overlay)
        return box(column(heading, (plots, 1), self._notes))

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
