"""The episode's settings, and its score over many episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from fewshift.episodes.plan import DIRICHLET_LIMITS, LIMITS, PROTOCOLS, USUAL_WAYS
from fewshift.params import Field
from fewshift.results.evaluation import Evaluation
from fewshift_app.pages.episode.health import SupportCheck
from fewshift_app.pages.episode.picker import ClassPicker
from fewshift_app.prompts import PageId
from fewshift_app.views.scores import score_tiles, scores_note
from fewshift_app.views.strictness import Strictness
from fewshift_app.widgets.form import Form
from fewshift_app.widgets.parts import Fold, button, column, empty, explain, label
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.wording import TERMS, literal
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.failures import Focus

_FIELDS = (
    Field(
        "protocol",
        "shift",
        "Protocol",
        "shift gives each class supports of one attribute, and queries with and without it. "
        "standard ignores attributes.",
        choices=PROTOCOLS,
    ),
    Field("ways", USUAL_WAYS, "Ways (classes)", TERMS["ways"], *LIMITS["ways"]),
    Field("all_classes", False, "All classes", "Put every scored class in every episode."),
    Field("shots", 1, "Shots (photos)", TERMS["shots"], *LIMITS["shots"]),
    Field(
        "queries",
        1,
        "Queries",
        "Photos to classify for each class. Under shift, this many with the supports' attribute "
        "and as many without.",
        *LIMITS["queries"],
    ),
    Field(
        "dirichlet",
        0.0,
        "Dirichlet α",
        "Above 0, classes get unequal shares of the queries, drawn for each episode from a "
        "Dirichlet distribution. The usual is 2, and less is more uneven.",
        *DIRICHLET_LIMITS,
    ),
    Field("seed", 0, "Seed", "The same seed draws the same episodes.", *LIMITS["seed"]),
    Field("episodes", 1, "Episodes", "How many the Score button scores.", *LIMITS["episodes"]),
)


class Settings(QWidget):
    """Each form is filled only while it is unfolded."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.episode_form, self.model_form = Form(), Form()
        self.episode_form.edited.connect(self._change)
        self.model_form.edited.connect(workspace.model.change_settings)
        self._pick = button("Pick classes by hand…", self._open_picker)
        self.check, self.strictness = SupportCheck(workspace), Strictness(workspace)
        self._summary = label(role="caption", wrap=True)
        self.drawing = Fold("Episodes", self.episode_form, self._pick, GAP)
        self.method = Fold("Method", self._summary, self.strictness, self.model_form)
        explain(self.drawing.handle, "Ways are classes, and shots are supports for each class.")
        self.setLayout(column(self.check, self.drawing, self.method, gap=TIGHT))
        for name, fold in (("episodes", self.drawing), ("method", self.method)):
            fold.set_open(workspace.preferences.is_unfolded(name))
            fold.toggled.connect(partial(workspace.preferences.set_unfolded, name))
            fold.toggled.connect(self.refresh)

    def refresh(self) -> None:
        workspace = self._workspace
        sampling, model = workspace.sampling, workspace.model
        self.check.refresh()
        self.drawing.setVisible(bool(workspace.data.dataset) and not workspace.ownership.is_own)
        self._pick.setEnabled(sampling.plan is not None)
        source = sampling.plan or sampling.settings
        ways = source.ways or USUAL_WAYS
        self.drawing.handle.setText(f"Episodes: {ways}-way {source.shots}-shot")
        if self.drawing.is_open and (not sampling.is_drawing or not self.episode_form.editors):
            values = vars(sampling.settings) | vars(source)
            self.episode_form.set_fields(
                [replace(f, default=values[f.name] or f.default) for f in _FIELDS]
            )
        method = workspace.engine.methods.get(model.run.method if model.run else model.spec.method)
        self.method.setVisible(method is not None)
        self.method.handle.setText(literal(f"Method: {method.title if method else ''}"))
        self._summary.setText(method.summary if method else "")
        if self.method.is_open and (model.loaded or model.error):
            self.model_form.set_fields(model.scoring_fields())

    def _change(self, changes: Mapping[str, object]) -> None:
        self._workspace.prompts.withdraw()
        if "ways" in changes or "all_classes" in changes:  # Each replaces the other.
            changes = {"ways": None, "all_classes": False, **changes}
        self._workspace.sampling.change(changes)

    def _open_picker(self) -> None:
        if plan := self._workspace.sampling.plan:
            ClassPicker(self, self._workspace, plan).open()


class Scores(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._result: Evaluation | None = None
        self._figures, self._footnote = column(gap=0), label(role="caption", wrap=True)
        self.setLayout(column(label("Scores", "heading"), self._figures, self._footnote, GAP))
        self.hide()

    def present(self, result: Evaluation | None, notes: Sequence[str]) -> None:
        self.setVisible(result is not None)
        if result is None or result is self._result:
            return
        self._result = result
        empty(self._figures)
        for tile in score_tiles(result, self._look_at):
            self._figures.addWidget(tile)
        self._footnote.setText(scores_note(result, notes))

    def _look_at(self, focus: Focus) -> None:
        self._workspace.failures.look_at(focus)
        self._workspace.prompts.go(PageId.FAILURES)
