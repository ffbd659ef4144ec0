"""The Failures page: where the model goes wrong, down to the photos."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QStackedWidget

from fewshift.data.names import counted
from fewshift.reports.matrices import error_matrix
from fewshift.reports.summaries import cells_table, confusion_table
from fewshift_app.pages.failures.attributes import AttributesView
from fewshift_app.pages.failures.breaks import BreaksView
from fewshift_app.pages.failures.findings import Findings
from fewshift_app.pages.failures.gaps import GapsView
from fewshift_app.pages.failures.own import OwnFailures
from fewshift_app.pages.failures.section import SectionView
from fewshift_app.prompts import PageId
from fewshift_app.views.exporting import export_button
from fewshift_app.views.page import Page
from fewshift_app.views.records import RecordGrid
from fewshift_app.views.scores import figure_tile, score_tiles, scores_note
from fewshift_app.views.tagging import attribute_origin, attributes_button, groupings
from fewshift_app.widgets.form import Choice
from fewshift_app.widgets.heatmap import Heatmap
from fewshift_app.widgets.parts import (
    Item,
    Segments,
    box,
    button,
    card,
    column,
    empty,
    label,
    row,
    scrolling,
    set_text,
)
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, PAD, TIGHT, WIDE
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.exports import (
    Export,
    heatmap_export,
    report_export,
    scores_exports,
    table_export,
)
from fewshift_app.workspace.analyses.failures import Analysis, Focus, Section
from fewshift_app.workspace.project.commands import check_command, command_line

_NO_ATTRIBUTES = (
    "These photos have no attributes, so failures show by class alone. Let a model find some, "
    "or select photos on the Data or Map page and tag them."
)
_EPISODES = "Analyse these folders as a few-shot benchmark, with a few supports at a time."
_VIEWS: dict[Section, Callable[[Workspace], SectionView]] = {
    Section.ATTRIBUTES: AttributesView,
    Section.GAPS: GapsView,
    Section.BREAKS: BreaksView,
}


class FailuresPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._shown: Analysis | None = None
        self.findings = Findings(workspace)
        self.classes = Choice("Class")
        self.classes.setFixedWidth(136)
        self.classes.activated.connect(self._show_errors)
        self.errors = Heatmap("Error rate by attribute", self.classes)
        self.errors.chosen.connect(self._look_at_pair)
        self.confusion = Heatmap("Confusion matrix")
        self.confusion.chosen.connect(self._look_at_confusion)
        self.scores, self._footnote = column(gap=TIGHT), label(role="caption", wrap=True)
        scores = card(self.scores, None, margin=GAP)
        scores.setFixedWidth(204)
        ways = (button(title, find) for title, find in groupings(workspace).items())
        offer = column(label(_NO_ATTRIBUTES, wrap=True), row(*ways, None), margin=PAD)
        self._offer, self.origin = box(offer, "info"), label(role="caption", wrap=True)
        content = column(
            *(self._offer, self.origin, self.findings, self.errors),
            *(row(scores, (self.confusion, 1)), self._footnote, None),
        )
        self.area = scrolling(content)
        self.state, self.own = Placeholder(), OwnFailures(workspace)
        self._views = QStackedWidget()
        self._views.addWidget(self.area)
        self._views.addWidget(self.own)
        self.state.prepare(self._views)
        self.attributes = attributes_button(workspace)
        self.export = export_button(workspace, self._exports)
        self._episodes = button("Score episodes", workspace.evaluator.start, help=_EPISODES)
        self.tabs = Segments("Section", {section.name: section for section in Section})
        self.tabs.chosen.connect(lambda name: workspace.failures.show(Section[name]))
        self.sections: dict[Section, SectionView] = {}
        """Each is built when it is first shown."""
        self._stack, self._sides = QStackedWidget(), QStackedWidget()
        self._stack.addWidget(self.state)
        actions: list[Item] = [self._episodes, self.attributes, self.export]
        self.lay_out(actions, row(self.tabs, None), (self._stack, 1))
        self.focus, self.tally = label(role="heading", wrap=True), label(role="caption", wrap=True)
        self.photos = RecordGrid(workspace, "Photos behind the number", workspace.failures.open)
        self._records = box(
            column(self.focus, self.tally, (self.photos, 1), gap=TIGHT, margin=WIDE)
        )
        self._sides.addWidget(box(column(self._records, self.own.side)))
        self.side = self._sides
        self.follow(
            workspace.failures.changed,
            workspace.mistakes.changed,
            workspace.attributes.changed,
            workspace.breaking.changed,
            workspace.labelling.changed,
            workspace.jobs.analysis.changed,
        )

    def refresh(self) -> None:
        workspace = self.workspace
        known, has_data = workspace.photos.known, workspace.data.dataset is not None
        self.title.setText(f"Where {workspace.model.title} fails")
        self.attributes.setVisible(has_data)
        self.tabs.setVisible(has_data or known is not None)
        self.tabs.set_value(workspace.failures.section.name)
        view = self._view()
        can_score = known and known.folders and workspace.evaluator.can_start
        self._episodes.setVisible(bool(can_score and not view))
        is_leaving = self._stack.currentWidget() is not (view or self.state)
        if is_leaving and self._stack.isAncestorOf(self.window().focusWidget() or self):
            self.setFocus()  # Otherwise Qt hands the focus to the rail.
        self._stack.setCurrentWidget(view or self.state)
        self._sides.setCurrentIndex(self._sides.indexOf(view.side) if view else 0)
        if view:
            self.subtitle.setText(view.refresh())
            self.export.setVisible(workspace.checking.subject is not None)
            return
        self._views.setCurrentWidget(self.own if known else self.area)
        self._records.setVisible(known is None)
        if known:
            self._shown = None
            self._refresh_own()
            return
        self.own.side.hide()
        analysis = workspace.failures.analysis()
        self.subtitle.setText(analysis.headline if analysis else "")
        self.export.setVisible(analysis is not None)
        if analysis is None:
            self._shown = None
            self._say_why()
        elif analysis is not self._shown:
            self._shown = analysis
            self._present(analysis)
        self._show_photos(analysis)

    def command(self) -> str:
        workspace = self.workspace
        section, known = workspace.failures.section, workspace.photos.known
        is_of_data = section == Section.ATTRIBUTES and workspace.attributes.dataset is not None
        if section in (Section.GAPS, Section.BREAKS) or (known and not is_of_data):
            subject = workspace.checking.subject
            return check_command(workspace.projects, subject) if subject else ""
        spec, settings = workspace.model.spec, workspace.sampling.settings
        groups = workspace.tagging.grouping
        if is_of_data and not workspace.data.tags_in_use:
            groups = {"groups": "words", "values": ", ".join(workspace.attributes.values)}
        return command_line(["failures"], workspace.data, spec, settings, groups=groups)

    @property
    def _label(self) -> str | None:
        return self.classes.currentText() if self.classes.currentIndex() > 0 else None

    def _view(self) -> SectionView | None:
        """None for the mistakes, which also say what to do while nothing is open."""
        section = self.workspace.failures.section
        if section == Section.MISTAKES or self.tabs.isHidden():
            return None
        if section not in self.sections:
            view = self.sections[section] = _VIEWS[section](self.workspace)
            self._stack.addWidget(view)
            self._sides.addWidget(view.side)
        return self.sections[section]

    def _refresh_own(self) -> None:
        workspace = self.workspace
        held = workspace.mistakes.held_out()
        is_shown = held is not None and bool(held.mistakes.rows)
        self.export.setVisible(is_shown)
        self.own.side.setVisible(is_shown)
        self.subtitle.setText(self.own.headline(held) if held and is_shown else "")
        if held and is_shown:
            self.state.show_content()
            self.own.present(held)
        elif held:
            text = (
                "Each labelled photo is tested against the others. That takes two classes, and "
                "two different photos of one of them."
            )
            go = {"Label some photos": partial(workspace.prompts.go, PageId.LABEL)}
            self.state.say("tag-multiple-outline", "Too few labels to find mistakes", text, go)
        elif problem := workspace.recovery.model_problem or workspace.mistakes.problem:
            self.state.say("alert-circle-outline", "No results", problem.text, problem.actions)
        else:
            text = "Each labelled photo is being classified by the others."
            self.state.wait("Looking for mistakes…", text, workspace.jobs.progress)

    def _say_why(self) -> None:
        workspace = self.workspace
        sampling, go = workspace.sampling, workspace.prompts.go
        if workspace.data.dataset is None:
            self.ask_for_data(
                self.state, "Failures are found among labelled photos: a data set's, or your own."
            )
        elif problem := workspace.recovery.model_problem or workspace.failures.problem:
            self.state.say("alert-circle-outline", "No scores", problem.text, problem.actions)
        elif sampling.plan is None and not sampling.is_drawing:
            text = "The data cannot fill episodes with these settings."
            actions = {"Change the settings": partial(go, PageId.EPISODE)}
            self.state.say("alert-circle-outline", "No episodes", text, actions)
        else:
            title = f"Scoring {counted(sampling.settings.episodes, 'episode')}…"
            text = "The findings appear as soon as that is done."
            self.state.wait(title, text, workspace.jobs.progress)

    def _present(self, analysis: Analysis) -> None:
        workspace, breakdown = self.workspace, analysis.breakdown
        self.state.show_content()
        self._offer.setVisible(not breakdown.dataset.attributes)
        self.errors.setVisible(bool(breakdown.dataset.attributes))
        origin = attribute_origin(workspace)
        set_text(self.origin, f"Attributes: {origin}." if origin else "")
        self.findings.present(analysis)
        self.classes.clear()
        self.classes.addItems(["All classes", *breakdown.confusion[0]])
        self._show_errors()
        self.confusion.present(analysis.confusion)
        empty(self.scores)
        worst, look_at = analysis.worst[0], workspace.failures.look_at
        focus = Focus.on_cell(worst)
        worst_tile = figure_tile(
            "Worst group",
            100 * (1 - worst.rate),
            f"{100 * (1 - worst.high):.0f} to {100 * (1 - worst.low):.0f}",
            f"{focus.title}.\n{TERMS['worst group']}",
            partial(look_at, focus),
        )
        for tile in (*score_tiles(breakdown.evaluation, look_at), worst_tile):
            self.scores.addWidget(tile)
        self.scores.addWidget(box(row(4, label(focus.title, "caption", wrap=True), gap=0)))
        self._footnote.setText(scores_note(breakdown.evaluation, workspace.evaluator.notes))

    def _show_errors(self) -> None:
        if analysis := self._shown:
            name = self._label
            self.errors.present(error_matrix(analysis.breakdown, name) if name else analysis.errors)

    def _show_photos(self, analysis: Analysis | None) -> None:
        failures = self.workspace.failures
        records = failures.records(analysis) if analysis else None
        self.focus.setText(failures.focus(analysis).title if analysis else "Photos")
        self.photos.set_records(records or ())
        errors, queries = (sum(getattr(r, n) for r in records or ()) for n in ("errors", "queries"))
        self.tally.setText(
            f"{errors:,} of {queries:,} queries wrong, on {counted(len(records), 'photo')}. Click "
            "a photo for its episode, or any number on the left for other photos."
            if records is not None
            else "The photos behind any number show here."
        )

    def _look_at_pair(self, support: str, query: str) -> None:
        self.workspace.failures.look_at(Focus.on_pair(self._label, support, query))

    def _look_at_confusion(self, truth: str, answer: str) -> None:
        title = f"{truth}, called {answer}"
        self.workspace.failures.look_at(Focus(title, {"label": truth, "predicted": answer}))

    def _exports(self) -> list[Export]:
        workspace = self.workspace
        check, result = workspace.checking.exports(), workspace.evaluator.result
        reports = [report_export([result], workspace.attributes.for_report())] if result else []
        if self._view():
            return [*reports, *check]
        if workspace.photos.known:
            return [*self.own.exports(), *check]
        if self._shown is None or self.errors.matrix is None:
            return []
        breakdown = self._shown.breakdown
        return [
            *scores_exports("Scores", breakdown.evaluation),
            table_export("Errors by attribute", partial(cells_table, breakdown, self._label)),
            table_export("Confusion table", partial(confusion_table, breakdown)),
            heatmap_export("Error heatmap", self.errors.matrix),
            heatmap_export("Confusion heatmap", self._shown.confusion),
            *reports,
            *check,
        ]
