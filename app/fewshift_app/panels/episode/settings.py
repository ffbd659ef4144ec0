"""The episode's settings, and its score over many episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFrame, QWidget

from fewshift.analysis.results import Evaluation
from fewshift.episodes.plan import LIMITS, PROTOCOLS, USUAL_WAYS
from fewshift.params import Field
from fewshift_app.panels.episode.health import SupportCheck
from fewshift_app.panels.episode.picker import ClassPicker
from fewshift_app.widgets.form import Form
from fewshift_app.widgets.parts import Line, box, button, column, empty, label, row, set_text
from fewshift_app.widgets.scores import score_tiles
from fewshift_app.widgets.strictness import Strictness
from fewshift_app.widgets.theme import GAP, WIDE
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.failures import Focus

_FIELDS = (
    Field(
        "protocol",
        "shift",
        "Protocol",
        "shift gives each class supports of one attribute, and queries with and without it. "
        "standard ignores attributes.",
        choices=PROTOCOLS,
    ),
    Field("ways", USUAL_WAYS, "Ways", "Classes in an episode.", *LIMITS["ways"]),
    Field("shots", 1, "Shots", "Support photos for each class.", *LIMITS["shots"]),
    Field(
        "queries",
        1,
        "Queries",
        "For each class. Under shift, this many with the supports' attribute and as many without.",
        *LIMITS["queries"],
    ),
    Field("seed", 0, "Seed", "The same seed draws the same episodes.", *LIMITS["seed"]),
    Field("episodes", 1, "Episodes", "How many the Score button scores.", *LIMITS["episodes"]),
)


class Settings(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.episode_form, self.model_form = Form(), Form()
        self.episode_form.edited.connect(self._change)
        self.model_form.edited.connect(workspace.model.change_settings)
        self._pick = button("Pick classes by hand…", self._open_picker)
        self.check, self.strictness = SupportCheck(workspace), Strictness(workspace)
        self._method, self._summary = Line(role="heading"), label(role="caption", wrap=True)
        self._drawing = box(
            column(label("Episodes", "heading"), self.episode_form, self._pick, GAP)
        )
        self.setLayout(
            column(
                self.check,
                self._drawing,
                self.strictness,
                GAP,
                self._method,
                self._summary,
                self.model_form,
            )
        )

    def refresh(self) -> None:
        workspace = self._workspace
        sampling, model = workspace.sampling, workspace.model
        self.check.refresh()
        self._drawing.setVisible(workspace.data.dataset is not None and not model.is_own)
        self._pick.setEnabled(sampling.plan is not None)
        if not sampling.is_drawing or not self.episode_form.editors:
            source = sampling.plan or sampling.settings
            self.episode_form.set_fields(
                [replace(f, default=getattr(source, f.name) or f.default) for f in _FIELDS]
            )
        method = workspace.engine.methods.get(model.run.method if model.run else model.spec.method)
        self._method.setText(method.title if method else "")
        self._summary.setText(method.summary if method else "")
        if model.loaded or model.problem:
            self.model_form.set_fields(model.scoring_fields())

    def _change(self, changes: Mapping[str, object]) -> None:
        self._workspace.prompts.withdraw()
        self._workspace.sampling.change(changes)

    def _open_picker(self) -> None:
        if plan := self._workspace.sampling.plan:
            ClassPicker(self, self._workspace, plan).open()


class Scores(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self._result: Evaluation | None = None
        self._figures = row(gap=WIDE)
        self._footnote = label(role="caption", wrap=True)
        go = partial(workspace.prompts.page_wanted.emit, "Failures")
        where = button("See where it fails", go, "link")
        layout = column(self._figures, row(4, (self._footnote, 1), where), gap=0)
        layout.setContentsMargins(GAP, GAP // 2, WIDE - 4, 2)
        self.setLayout(layout)
        self.hide()

    def present(self, result: Evaluation | None, notes: Sequence[str]) -> None:
        if result is None or result is self._result:
            return
        self._result = result
        empty(self._figures)
        for tile in score_tiles(result, self._look_at):
            self._figures.addWidget(tile, 1)
        about = f"Percentages with 95% intervals, from {result.episodes.plan.describe()}."
        set_text(self._footnote, " ".join([about, *notes]))

    def _look_at(self, focus: Focus) -> None:
        self._workspace.failures.look_at(focus)
        self._workspace.prompts.page_wanted.emit("Failures")
