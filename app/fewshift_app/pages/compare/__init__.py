"""The Compare page: models on identical episodes, and the photos on which they disagree."""

from functools import cached_property

from fewshift_app.pages.compare.design import DesignPanel
from fewshift_app.pages.compare.entries import Entries
from fewshift_app.pages.compare.results import Results
from fewshift_app.views.exporting import export_button
from fewshift_app.views.page import Page
from fewshift_app.widgets.form import commit_typing
from fewshift_app.widgets.parts import button
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import PAD
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.comparing import Outcome
from fewshift_app.workspace.project.commands import command_line


class ComparePage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.state = Placeholder()
        self.export = export_button(workspace, lambda: self.results.exports())
        self.start = button("Compare", self._start, "primary", "play")
        self.lay_out([self.export, self.start], (self.state, 1))
        self.entries = Entries(workspace)
        self.design = DesignPanel(workspace)
        self.lay_out_side(self.entries, PAD, self.design, None)
        self.follow(workspace.comparing.changed, workspace.runs.changed)

    @cached_property
    def results(self) -> Results:
        return Results(self.workspace)

    def refresh(self) -> None:
        comparing = self.workspace.comparing
        outcome = comparing.outcome
        self.entries.refresh()
        self.design.refresh()
        self.title.setText("Compare")
        self.subtitle.setText("Methods, runs and backbones on identical episodes")
        self.export.setVisible(outcome is not None)
        self.start.setVisible(outcome is None and self.workspace.data.dataset is not None)
        self.start.setText("Comparing…" if comparing.is_running else "Compare")
        self.start.setEnabled(bool(comparing.request) and not comparing.is_running)
        if outcome:
            self.subtitle.setText(_scope(outcome))
            self.state.show_content(self.results)
            self.results.present(outcome)
        elif self.workspace.data.dataset is None:
            self.ask_for_data(self.state, "Models are compared on episodes of labelled photos.")
        elif comparing.is_running:
            self.state.prepare(self.results)
            text = "Methods that need it are trained first."
            self.state.wait("Comparing…", text, self.workspace.jobs.progress)
        else:
            text = "Press Compare to score the models on the right. The first is the baseline."
            self.state.say("compare-horizontal", "Which model is better, and where?", text)

    def command(self) -> str:
        workspace = self.workspace
        if (asked := workspace.comparing.request) is None:
            return ""
        return command_line(
            ["compare"],
            workspace.data,
            asked.shared,
            asked.settings,
            entries=asked.entries,
            more=asked.design.options,
        )

    def _start(self) -> None:
        commit_typing(self)
        self.workspace.comparing.start()


def _scope(outcome: Outcome) -> str:
    seeds = f", over {len(outcome.repeats)} seeds" if len(outcome.repeats) > 1 else ""
    return outcome.comparison.evaluations[0].task + seeds
