"""The task that Train will really set, shown before it starts."""

from functools import partial

from PySide6.QtWidgets import QFrame, QLabel, QMenu

from fewshift.data.dataset import SPLITS
from fewshift.data.names import counted, listing
from fewshift.data.splits import SPLIT_TITLES
from fewshift.models.runs import from_other_data
from fewshift.training.outline import episode_kind
from fewshift_app.pages.train.classes import SplitDialog
from fewshift_app.views.pickers import open_run
from fewshift_app.widgets.parts import (
    Line,
    add_item,
    box,
    button,
    column,
    explain,
    label,
    menu_button,
    row,
)
from fewshift_app.widgets.theme import GAP, PAD, TIGHT, WIDE, colours, icon
from fewshift_app.workspace import Workspace


class TaskCard(QFrame):
    """Its ``warning`` is for the page to place, where it takes no room from the curves."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self.heads = {split: Line(role="heading") for split in SPLITS}
        self.kinds = {split: Line(role="muted") for split in SPLITS}
        self.names = {split: Line(role="caption") for split in SPLITS}
        parts = [(column(self.heads[s], self.kinds[s], self.names[s], gap=0), 1) for s in SPLITS]
        self.caution, self._sign = label(wrap=True), QLabel()
        self.other_runs = menu_button(
            "A run learns from one data set, and serves any other",
            self._offer_runs,
            text="Use a run from other data",
        )
        heading = row(self._sign, (label("Check the task", "heading"), 1))
        self.warning = box(
            column(heading, self.caution, self.other_runs, gap=TIGHT, margin=GAP), "problem"
        )
        choose = button("Choose classes…", self._choose, help="Which train, validate and test")
        self.setLayout(row(*parts, choose, gap=WIDE, margin=PAD))

    def refresh(self) -> None:
        training = self._workspace.training
        self.setVisible(training.request is not None and not training.is_following)
        preview, problem = training.preview(), training.preview_problem
        cautions = [problem.text] if problem else []
        for split in SPLITS:
            self.heads[split].setText(SPLIT_TITLES[split].title())
            self.kinds[split].setText("" if problem else "Planning…")
            self.names[split].setText("")
        if preview:
            outline = preview.outline
            cautions = [*outline.cautions, preview.problem]
            plans = outline.training, outline.validation, preview.test
            for (split, names), plan in zip(outline.split.parts.items(), plans, strict=True):
                usable = [name for name in names if not plan or name in plan.classes]
                count = counted(len(names), "class", "classes")
                count = count if len(usable) == len(names) else f"{len(usable):,} of {count}"
                self.heads[split].setText(f"{SPLIT_TITLES[split].title()}: {count}")
                self.kinds[split].setText(episode_kind(plan) if plan else "No episodes")
                self.names[split].setText(", ".join(usable[:40]))
                short = [name for name in names if name not in usable]
                why = f"Too few photos or attributes for these episodes: {listing(short, 12)}."
                explain(self.heads[split], why if short else "")
        self.caution.setText("\n".join(filter(None, cautions)))
        self.other_runs.setVisible(preview is not None and preview.outline.has_too_few_classes)
        self.warning.setVisible(any(cautions))
        self._sign.setPixmap(icon("alert-circle", colours().wrong).pixmap(18, 18))

    def _offer_runs(self, menu: QMenu) -> None:
        workspace = self._workspace
        fingerprint = workspace.data.dataset.fingerprint if workspace.data.dataset else ""
        offered = from_other_data(workspace.runs.all, fingerprint)
        for run in offered:
            text = f"{run.title} ({len(run.classes['train']):,} classes)"
            use = partial(workspace.model.use_run, run)
            add_item(menu, text, use, ticked=workspace.runs.is_in_use(run))
        if not offered:
            menu.addAction("None is saved yet. Open larger data, and train on it.").setEnabled(
                False
            )
        menu.addSeparator()
        add_item(menu, "Open a run…", partial(open_run, self, workspace))

    def _choose(self) -> None:
        if dataset := self._workspace.data.dataset:
            SplitDialog(self, self._workspace, dataset).open()
