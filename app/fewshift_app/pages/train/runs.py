"""The saved runs, and what can be done with one."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame

from fewshift.models.runs import Run
from fewshift_app.views.decoupling import show_decoupling
from fewshift_app.views.pickers import follow_training, open_run
from fewshift_app.widgets.dialogs import ask_name, confirm, reveal
from fewshift_app.widgets.parts import Table, button, column, label, row
from fewshift_app.widgets.theme import GAP, MARK, NEUTRAL, PAD, TIGHT, WIDE, icon
from fewshift_app.widgets.wording import TERMS, tip
from fewshift_app.workspace import Workspace

_COLUMNS = ("Name", "Method", "Backbone", "Recipe", "Validation", "Saved")


class RunList(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self._runs: list[Run] = []
        self._shown: tuple[list[Run], Run | None] | None = None
        self.table = Table("Saved runs", _COLUMNS)
        self.table.headerItem().setToolTip(
            4, tip(f"On validation classes, so not a test score. HM: {TERMS['hm']}")
        )
        self.table.itemSelectionChanged.connect(self._selected)
        self.table.itemActivated.connect(self._use)
        self._hint = label(
            "Each training is saved here. You can also drop a run's folder on the window.",
            "muted",
            wrap=True,
        )
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._actions = [
            button("Use", self._use, help="Predict with this run"),
            button(
                "Probe…",
                self._probe,
                help="Use this run, and see whether it separates class from attribute",
            ),
            button("", self._rename, "quiet", "pencil-outline", "Rename"),
            button("", self._reveal, "quiet", "folder-outline", "Show its folder"),
            button("", self._delete, "quiet", "trash-can-outline", "Delete"),
        ]
        opener = button("Open a run…", partial(open_run, self, workspace), "link")
        follower = button(
            "Follow a command…",
            partial(follow_training, self, workspace),
            "link",
            help="Watch the curves of “fewshift train … --out RUN”, and then use its run.",
        )
        title = label("Saved runs", "heading")
        heading = row(title, WIDE, opener, GAP, follower, None, *self._actions, gap=TIGHT)
        self.setLayout(column(heading, (self.table, 1), (self._hint, 1), gap=TIGHT, margin=PAD))

    @property
    def current(self) -> Run | None:
        place = self.table.current_row
        return None if place is None else self._runs[place]

    def refresh(self) -> None:
        runs, in_use = self._workspace.runs, self._workspace.model.run
        if (runs.all, in_use) == self._shown:
            return
        kept = (self._shown and self._shown[1] == in_use and self.current) or in_use
        self._runs, self._shown = runs.all, (runs.all, in_use)
        self.table.setVisible(bool(self._runs))
        self._hint.setVisible(not self._runs)
        with QSignalBlocker(self.table):
            items = self.table.set_rows(map(self._cells, self._runs))
            for run, item in zip(self._runs, items, strict=True):
                item.setIcon(0, icon("circle-outline", NEUTRAL))
                if runs.is_in_use(run):
                    item.setIcon(0, icon("check-circle", MARK))
                    item.setToolTip(0, tip(f"{run.title} (in use)"))
                if kept and kept.path == run.path:
                    self.table.setCurrentItem(item)
        self._selected()

    def _cells(self, run: Run) -> tuple[str, ...]:
        method = self._workspace.engine.methods.get(run.method)
        return (
            run.title,
            method.title if method else run.method,
            run.backbone.title,
            run.recipe.title(),
            run.validation_text,
            datetime.fromisoformat(run.created).astimezone().strftime("%d %b %H:%M"),
        )

    def _selected(self) -> None:
        for action in self._actions:
            action.setVisible(bool(self._runs))
            action.setEnabled(self.current is not None)
        if run := self.current:
            self._workspace.training.show_run(run)

    def _use(self) -> None:
        if run := self.current:
            self._workspace.model.use_run(run)

    def _probe(self) -> None:
        if run := self.current:
            if not self._workspace.runs.is_in_use(run):
                self._use()
            show_decoupling(self, self._workspace, run.title)

    def _rename(self) -> None:
        if run := self.current:
            rename = partial(self._workspace.runs.rename, run)
            ask_name(self, "Rename run", "The name shows in menus and tables.", run.name, rename)

    def _reveal(self) -> None:
        if run := self.current:
            reveal(run.path)

    def _delete(self) -> None:
        if run := self.current:
            text = f"{run.name} and its weights will be deleted. This cannot be undone."
            confirm(
                self, "Delete this run?", text, "Delete", partial(self._workspace.runs.delete, run)
            )
