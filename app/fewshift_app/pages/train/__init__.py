"""The Train page: what to train, its live curves, and the saved runs."""

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt

from fewshift_app.pages.train.curves import StageCurves
from fewshift_app.pages.train.runs import RunList
from fewshift_app.pages.train.task import TaskCard
from fewshift_app.prompts import Notice
from fewshift_app.views.page import Page
from fewshift_app.views.recipe import RecipeChoices
from fewshift_app.widgets.form import Choice, Form, commit_typing, labelled
from fewshift_app.widgets.parts import button, label
from fewshift_app.widgets.states import Banner
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.widgets.wording import duration, literal, stage_times, tip
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.commands import command_line


class TrainPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        training = workspace.training
        self.method = Choice("Method")
        self._list_methods()
        workspace.engine.changed.connect(self._list_methods)
        self.method.currentIndexChanged.connect(self._choose_method)
        self._summary = label(role="caption", wrap=True)
        self.choices, self.form = RecipeChoices(), Form()
        self.choices.chosen.connect(training.choose)
        self.form.edited.connect(self._change_settings)
        self.start = button("Train", self._proceed, "primary", "play")
        self.estimate = Banner()
        self.curves, self.runs = StageCurves(workspace), RunList(workspace)
        self.task = TaskCard(workspace)
        self.runs.setMinimumHeight(130)
        self.lay_out([self.start], self.estimate, self.task, (self.curves, 2), (self.runs, 1))
        self.lay_out_side(
            self.task.warning,
            label("What to train", "heading"),
            labelled("Method", self.method, "The few-shot method to train."),
            self._summary,
            TIGHT,
            self.choices,
            self.form,
            None,
        )
        self._estimated: object = None
        self.follow(training.changed, workspace.runs.changed, workspace.model.changed)

    def refresh(self) -> None:
        training = self.workspace.training
        spec, request = training.spec, training.request
        method = self.workspace.engine.methods[spec.method]
        with QSignalBlocker(self.method):
            self.method.setCurrentIndex(self.method.findData(spec.method))
        self._summary.setText(method.summary)
        is_demo = request is not None and request.dataset.is_demo
        self.choices.present(spec, is_demo=is_demo, reads_words=method.reads_words)
        self.form.set_fields(training.fields())
        self.title.setText("Train")
        self.subtitle.setText(self._situation())
        self.start.setText(literal(self._next_step(method.title)))
        self.start.setEnabled(
            bool(request) and not training.is_submitted and not training.is_estimating
        )
        estimate = None if training.is_submitted else training.estimate
        if estimate is not self._estimated:
            self._estimated = estimate
            self.estimate.present(Notice(_describe(estimate)) if estimate else None)
        if request or training.is_running or training.curves.stages:
            self.curves.refresh()
        else:
            self.ask_for_data(self.curves.state, "A method learns from its training classes.")
        self.start.setVisible(request is not None)
        self.task.refresh()
        self.runs.refresh()

    def command(self) -> str:
        request = self.workspace.training.request
        if request is None:
            return ""
        return command_line(["train"], self.workspace.data, request.spec, request.settings)

    def _list_methods(self) -> None:
        with QSignalBlocker(self.method):
            self.method.clear()
            for place, method in enumerate(self.workspace.engine.methods.values()):
                self.method.addItem(method.title, method.name)
                self.method.setItemData(place, tip(method.summary), Qt.ItemDataRole.ToolTipRole)
            self.method.setCurrentIndex(self.method.findData(self.workspace.training.spec.method))

    def _situation(self) -> str:
        training = self.workspace.training
        if training.is_following:
            return "Following a command's training. Cancel stops watching; the command goes on."
        if (request := training.request) is None:
            return "Open a data set to train on."
        if training.would_resume and not training.is_submitted:
            return "Stopped. With the same settings, training goes on from where it was."
        return (
            f"On {request.dataset.name} with seed {request.settings.seed}. Ways, shots and seed "
            "are set on the Episode page."
        )

    def _next_step(self, method: str) -> str:
        training = self.workspace.training
        if training.is_submitted:
            return "Training…"
        if training.is_estimating:
            return "Estimating…"
        if training.would_resume:
            return f"Resume {method}"
        if training.spec.recipe == "paper" and not training.estimate:
            return "Estimate the time"
        return f"{'Queue' if training.is_running else 'Train'} {method}"

    def _choose_method(self) -> None:
        training = self.workspace.training
        training.choose(replace(training.spec, method=self.method.currentData(), settings={}))

    def _change_settings(self, changes: Mapping[str, object]) -> None:
        training = self.workspace.training
        training.choose(replace(training.spec, settings={**training.spec.settings, **changes}))

    def _proceed(self) -> None:
        commit_typing(self)
        self.workspace.training.proceed()


def _describe(estimate: Mapping[str, float]) -> str:
    stages = stage_times(estimate)
    return (
        f"This takes about {duration(sum(estimate.values()))} on this machine ({stages}). "
        "You can cancel at any time, and resume later."
    )
