"""The Studies page: the papers' tables and figures, rebuilt on the open data set."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget

from fewshift.data.dataset import Photo
from fewshift.data.names import listing
from fewshift.studies import STUDIES, Study
from fewshift_app.prompts import Notice
from fewshift_app.views.page import Page
from fewshift_app.views.photo_view import PhotoView, open_viewer
from fewshift_app.views.recipe import RecipeChoices
from fewshift_app.widgets.dialogs import reveal
from fewshift_app.widgets.form import Form, commit_typing
from fewshift_app.widgets.parts import Table, box, button, card, column, label, row, set_text
from fewshift_app.widgets.states import Banner, Placeholder
from fewshift_app.widgets.theme import GAP, MARK, icon
from fewshift_app.widgets.wording import stage_times
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.commands import command_line

if TYPE_CHECKING:
    from fewshift.studies.run import StudyResult


class StudiesPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._studies = list(STUDIES.values())
        self.list = QListWidget()
        self.list.setAccessibleName("Studies")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.addItems([study.title.replace(": ", "\n") for study in self._studies])
        self.list.setCurrentRow(0)
        self.table, self.figure = Table("Results", [""]), PhotoView(workspace)
        self.figure.on_click(self._open_figure)
        self._notes = label(role="caption", wrap=True)
        self.state = Placeholder(box(column((self.table, 2), (self.figure, 3), self._notes)))
        self.start = button("Run", self._start, "primary", "play")
        self._enlarge = button("Open the figure", self._open_figure, glyph="magnify")
        self._folder = button("Open its folder", self._reveal, glyph="folder-outline")
        studies = card(self.list, margin=GAP)
        studies.setFixedWidth(272)
        self.estimate = Banner()
        body = row(studies, (card(self.state), 1))
        self.lay_out([self._enlarge, self._folder, self.start], self.estimate, (body, 1))
        self.choices = RecipeChoices()
        self.choices.chosen.connect(workspace.studies.choose)
        self.form = Form()
        self.form.edited.connect(workspace.studies.change)
        self._estimated: object = None
        about = (
            "Every row faces the same episodes, as many as in the paper. Trained rows are kept, "
            "so a study that is cancelled goes on from where it was. The folder holds the table "
            "as CSV, Markdown and LaTeX."
        )
        self.lay_out_side(
            label("For every row", "heading"),
            self.choices,
            self.form,
            GAP,
            label(about, "caption", wrap=True),
            None,
        )
        self._shown: StudyResult | None = None
        self.follow(workspace.studies.changed, workspace.engine.ready, self.list.currentRowChanged)

    @property
    def study(self) -> Study:
        return self._studies[self.list.currentRow()]

    def refresh(self) -> None:
        studies, dataset, study = self.workspace.studies, self.workspace.data.dataset, self.study
        result, is_running = studies.result(study.name), studies.is_running(study.name)
        self.title.setText(study.title)
        self.subtitle.setText(study.description)
        self.choices.present(studies.spec, is_demo=bool(dataset and dataset.is_demo))
        if self.workspace.engine.is_ready:
            self.form.set_fields(studies.fields(study.name))
            if (stages := studies.estimate(study.name)) is not self._estimated:
                self._estimated = stages
                text = f"{stage_times(stages or {})}. Each trained row repeats the last stage."
                self.estimate.present(Notice(f"On this machine: {text}") if stages else None)
        verb = "Resume" if studies.would_resume(study.name) else "Run again" if result else "Run"
        self.start.setText("Running…" if is_running else verb)
        self.start.setEnabled(not is_running)
        self.start.setVisible(dataset is not None)
        self._folder.setVisible(result is not None)
        self._enlarge.setVisible(bool(result and result.figure))
        for place, other in enumerate(self._studies):
            glyph = "check-circle" if studies.result(other.name) else "circle-outline"
            glyph = "timer-sand" if studies.is_running(other.name) else glyph
            self.list.item(place).setIcon(icon(glyph, MARK))
        if result:
            self._present(result)
        elif dataset is None:
            self.ask_for_data(self.state, "A study is rebuilt on the data set that is open.")
        elif is_running:
            text = "You can cancel, and resume later."
            self.state.wait("Running…", text, self.workspace.jobs.progress)
        else:
            rows = [r.label for r in study.rows if r.recipe in ("", studies.spec.recipe)]
            text = f"It compares {listing(rows, 12)}." if len(rows) > 1 else ""
            self.state.say("table", f"Not yet run on {dataset.name}", text)

    def command(self) -> str:
        studies, name = self.workspace.studies, self.study.name
        options = studies.episode_options.items()
        flags = [part for flag, value in options for part in (f"--{flag}", str(value))]
        return command_line(
            ["reproduce", *flags, name], self.workspace.data, studies.spec_for(name)
        )

    def _present(self, result: "StudyResult") -> None:
        self.state.show_content()
        if result is self._shown:
            return
        self._shown, table = result, result.table
        self.table.show_table(table)
        self.figure.setVisible(result.figure is not None)
        self.figure.set_path(str(result.figure or ""))
        set_text(self._notes, " ".join(table.notes))

    def _start(self) -> None:
        commit_typing(self)
        self.workspace.studies.start(self.study.name)

    def _reveal(self) -> None:
        if self._shown:
            reveal(self._shown.folder)

    def _open_figure(self) -> None:
        open_viewer(self, self.workspace, [Photo(self.figure.path)], 0)
