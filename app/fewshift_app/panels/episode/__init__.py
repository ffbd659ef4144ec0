"""The Episode page: supports by class, and what the model makes of each query."""

from functools import partial

from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut

from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE
from fewshift_app.panels.episode.queries import Queries
from fewshift_app.panels.episode.settings import Scores, Settings
from fewshift_app.panels.episode.supports import Supports
from fewshift_app.widgets.form import commit_typing
from fewshift_app.widgets.page import Page
from fewshift_app.widgets.parts import box, button, column, label, row
from fewshift_app.widgets.states import Banner
from fewshift_app.widgets.theme import TIGHT, WIDE
from fewshift_app.widgets.wording import counted
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.commands import command_line


class EpisodePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.supports, self.queries = Supports(workspace), Queries(workspace)
        self.scores, self.problem = Scores(), Banner()
        self.settings = Settings(workspace)
        back, forward = (partial(workspace.sampling.step, by) for by in (-1, 1))
        self._previous = button("", back, "", "chevron-left", "Previous episode (Ctrl+Left)")
        self._next = button("", forward, "", "chevron-right", "Next episode (Ctrl+Right)")
        for keys, target in (("Ctrl+Left", self._previous), ("Ctrl+Right", self._next)):
            QShortcut(QKeySequence(keys), self).activated.connect(target.click)
        self._score = button("Score", self._evaluate, "primary")
        self.lay_out(
            [row(self._previous, self._next, gap=TIGHT), self._score],
            self.problem,
            self.scores,
            (row(self.supports, (self.queries, 1), gap=WIDE - 4), 1),
        )
        backbone = BACKBONES[DEFAULT_BACKBONE]
        why = "The demo is using a small built-in backbone, which knows only these drawings."
        download = button(
            f"Get {backbone.title} ({backbone.megabytes} MB)",
            workspace.model.download_default_backbone,
            glyph="download",
        )
        self._offer = box(column(label(why, "caption", wrap=True), download, margin=12), "info")
        self.lay_out_side(self.settings, None, self._offer)
        self._shown_problem: object = None
        self.follow(
            workspace.episode.changed,
            workspace.scoring.changed,
            workspace.sampling.changed,
            workspace.evaluator.changed,
            workspace.jobs.analysis.changed,
            workspace.jobs.files.changed,
        )

    def refresh(self) -> None:
        workspace = self.workspace
        episode, sampling, evaluator = workspace.episode, workspace.sampling, workspace.evaluator
        name = "Your episode" if episode.index is None else f"Episode {episode.index + 1:,}"
        self.title.setText(name + ", edited" * (episode.is_edited and episode.index is not None))
        self.subtitle.setText(self._summary())
        has_data = workspace.data.dataset is not None
        for widget in (self._previous, self._next, self._score):
            widget.setVisible(has_data)
        self._previous.setEnabled(bool(episode.index))
        self._score.setEnabled(evaluator.can_start)
        episodes = counted(sampling.settings.episodes, "episode")
        self._score.setText("Scoring…" if evaluator.is_running else f"Score {episodes}")
        if workspace.scoring.problem is not self._shown_problem:
            self._shown_problem = workspace.scoring.problem
            self.problem.present(workspace.scoring.problem)
        self.scores.present(evaluator.result, evaluator.notes)
        self._offer.setVisible(workspace.model.uses_demo_backbone)
        for part in (self.supports, self.queries, self.settings):
            part.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh_soon()

    def command(self) -> str:
        workspace = self.workspace
        spec, settings = workspace.model.spec, workspace.sampling.settings
        return command_line(["evaluate"], workspace.data, spec, settings)

    def _evaluate(self) -> None:
        commit_typing(self)
        self.workspace.evaluator.start()

    def _summary(self) -> str:
        workspace = self.workspace
        scoring, episode = workspace.scoring, workspace.episode.current
        if workspace.data.is_loading and not episode.supports:
            return "Opening the photos…"
        if not scoring.has_enough_classes:
            return "Give at least two classes a photo each, and predictions start by themselves."
        if scoring.predictions is None:
            return "No predictions yet." if scoring.problem else "Predictions are on their way…"
        shifted = [row for row in scoring.predictions.rows if row.attribute_in_support is False]
        if wrong := sum(row.correct is False for row in shifted):
            return (
                f"With an attribute that their supports lack, {wrong} of {len(shifted)} go wrong."
            )
        return "Drag photos in, or between classes. Predictions update by themselves."
