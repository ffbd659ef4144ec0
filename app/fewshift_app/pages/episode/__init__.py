"""The Episode page: supports by class, and what the model makes of each query."""

from functools import partial

from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut

from fewshift.data.names import counted
from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE
from fewshift_app.pages.episode.advice import AdviceStrip
from fewshift_app.pages.episode.browser import Browser
from fewshift_app.pages.episode.guide import Guide
from fewshift_app.pages.episode.queries import Queries
from fewshift_app.pages.episode.settings import Scores, Settings
from fewshift_app.pages.episode.supports import Supports
from fewshift_app.prompts import PageId
from fewshift_app.views.exporting import export_classifier
from fewshift_app.views.page import Page
from fewshift_app.views.projects import fill_set_aside_menu
from fewshift_app.widgets.form import commit_typing
from fewshift_app.widgets.parts import Item, box, button, column, explain, label, menu_button, row
from fewshift_app.widgets.states import Banner, Placeholder
from fewshift_app.widgets.theme import PAD, TIGHT
from fewshift_app.widgets.wording import TERMS, native
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.commands import command_line, episode_command

_WAIT_FOR_PREDICTIONS_MS = 200
"""Most arrive sooner, and drawing the page once rather than twice halves the wait."""
_WHY_SCORE = "Measure the accuracy with and without attribute shift, over many episodes."
_WHY_FAILURES = "Find the attribute pairs that fail most."


class EpisodePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.supports, self.queries = Supports(workspace), Queries(workspace)
        self.scores, self.problem = Scores(workspace), Banner()
        self.advice, self.browser = AdviceStrip(workspace), Browser(workspace)
        self.guide, self.settings = Guide(workspace), Settings(workspace)
        back, forward = (partial(workspace.sampling.step, by) for by in (-1, 1))
        self._previous = button(
            "", back, "", "chevron-left", f"Previous episode ({native('Ctrl+Left')})"
        )
        self._next = button(
            "", forward, "", "chevron-right", f"Next episode ({native('Ctrl+Right')})"
        )
        for keys, target in (("Ctrl+Left", self._previous), ("Ctrl+Right", self._next)):
            QShortcut(QKeySequence(keys), self).activated.connect(target.click)
        self._score = button("Score", self._evaluate, "primary")
        fill = partial(fill_set_aside_menu, self, workspace)
        self.kept = menu_button("Go back to an episode that you edited", fill, text="Your episodes")
        why = "Save the classifier as one ONNX file, to use without Fewshift."
        self._export = button("Export…", partial(export_classifier, self, workspace), help=why)
        go = partial(workspace.prompts.go, PageId.LABEL)
        self._label = button("Label a folder", go, "primary")
        why = "Sort photos of your own, from about five examples of each class."
        self._own = button("Use my photos", go, help=why)
        why = "Show the data set's other photos, to drag into this episode."
        self.browse = button("Browse the data set", self.refresh, help=why)
        self.browse.setCheckable(True)
        steps = row(self._previous, self._next, gap=TIGHT)
        work = column((self.queries, 3), self.advice, (self.browser, 2), gap=6)
        self.state = Placeholder(box(row(self.supports, (work, 1), gap=PAD)))
        actions: list[Item] = [self._own, self.kept, self.browse, steps]
        actions += (self._score, self._export, self._label)
        self.lay_out(actions, self.problem, (self.state, 1))
        self.title.setStatusTip(TERMS["episode"])
        backbone = BACKBONES[DEFAULT_BACKBONE]
        why = "The demo is using a small built-in backbone, which knows only these drawings."
        download = button(
            f"Get {backbone.title} ({backbone.megabytes} MB)",
            workspace.recovery.download_default_backbone,
            glyph="download",
        )
        self._offer = box(column(label(why, "caption", wrap=True), download, margin=PAD), "info")
        self.lay_out_side(self.scores, self.guide, self.settings, None, self._offer)
        self._shown_problem: object = None

        self.follow(
            workspace.episode.changed,
            workspace.insight.changed,
            workspace.selection.changed,
            workspace.sampling.changed,
            workspace.evaluator.changed,
            workspace.jobs.analysis.changed,
            workspace.jobs.files.changed,
        )

    def refresh(self) -> None:
        workspace = self.workspace
        episode, sampling, evaluator = workspace.episode, workspace.sampling, workspace.evaluator
        is_opening = not episode.current.supports and (
            workspace.data.is_loading or sampling.is_drawing
        )
        if is_opening:
            self.state.wait("Opening the photos…", "", workspace.jobs.progress)
        else:
            self.state.show_content()
        self.title.setText("Episode" if is_opening else episode.title)
        self.subtitle.setText("" if is_opening else self._summary())
        has_data = workspace.data.dataset is not None
        is_own = workspace.ownership.is_own
        for widget in (self._previous, self._next, self.browse):
            widget.setVisible(has_data)
        self._score.setVisible(has_data and not is_own)
        for widget in (self._export, self._label):
            widget.setVisible(is_own and workspace.scoring.has_enough_classes)
        self._label.setText(
            "Go on labelling" if workspace.review.current.photos else "Label a folder"
        )
        self.kept.setVisible(bool(episode.desk.set_aside))
        self._own.setVisible(workspace.ownership.shows_demo and not episode.desk.set_aside)
        self._previous.setEnabled(bool(episode.index))
        self._score.setEnabled(evaluator.can_start)
        episodes = counted(sampling.settings.episodes, "episode")
        text = "See where it fails" if evaluator.result else f"Score {episodes}"
        self._score.setText("Scoring…" if evaluator.is_running else text)
        explain(self._score, _WHY_FAILURES if evaluator.result else _WHY_SCORE)
        if workspace.scoring.problem is not self._shown_problem:
            self._shown_problem = workspace.scoring.problem
            self.problem.present(workspace.scoring.problem)
        self.scores.present(evaluator.result, evaluator.notes)
        self.guide.refresh(is_wanted=not evaluator.result)
        self._offer.setVisible(workspace.model.uses_demo_backbone and has_data)
        is_browsing = has_data and self.browse.isChecked()
        self.browser.setVisible(is_browsing)
        if is_browsing:
            self.advice.hide()
        below = self.browser if is_browsing else self.advice
        for part in (self.supports, self.queries, below, self.settings):
            part.refresh()

    def refresh_delay(self) -> int:
        return _WAIT_FOR_PREDICTIONS_MS if self.workspace.scoring.is_running else 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh_soon()

    def command(self) -> str:
        workspace = self.workspace
        if workspace.ownership.is_own:
            return episode_command(workspace.projects)
        spec, settings = workspace.model.spec, workspace.sampling.settings
        return command_line(["evaluate"], workspace.data, spec, settings)

    def _evaluate(self) -> None:
        commit_typing(self)
        self.workspace.selection.clear()  # The scores go where the selected photo is shown.
        if self.workspace.evaluator.result and not self.workspace.sampling.is_drawing:
            self.workspace.prompts.go(PageId.FAILURES)
        else:
            self.workspace.evaluator.start()

    def _summary(self) -> str:
        workspace = self.workspace
        scoring = workspace.scoring

        if not scoring.has_enough_classes:
            return "Give at least two classes a photo each, and predictions start by themselves."
        if scoring.predictions is None:
            return "No predictions yet." if scoring.problem else "Predictions are on their way…"
        if flips := list(scoring.flips.values()):
            right = counted(flips.count(True), "query", "queries")
            return f"That change turned {right} right and {flips.count(False):,} wrong."
        shifted = [row for row in scoring.predictions.rows if row.attribute_in_support is False]
        if wrong := sum(row.correct is False for row in shifted):
            share = f"{wrong} of {len(shifted)}"
            return f"Attribute shift: {share} queries unlike their supports go wrong."
        return "Drag photos in, or between classes. Predictions update by themselves."
