"""A finished comparison: its scores, and the photos on which the models disagree."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidgetItem, QWidget

from fewshift.data.names import counted
from fewshift.reports import tables
from fewshift.results.breakdown import PhotoRecord
from fewshift.results.comparison import Comparison, Side
from fewshift_app.views.curve_plot import CurvePlot
from fewshift_app.views.records import RecordGrid
from fewshift_app.widgets.form import EDITOR_WIDTH, Choice
from fewshift_app.widgets.heatmap import Heatmap
from fewshift_app.widgets.parts import Line, Table, box, card, column, label, row, scrolling
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.widgets.wording import TERMS, tip
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.comparing import Outcome, Repeat
from fewshift_app.workspace.analyses.exports import (
    Export,
    heatmap_export,
    plot_export,
    report_export,
    scores_exports,
)
from fewshift_app.workspace.analyses.failures import Focus

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_CURVES_AFTER_MS = 10
"""They lie out of view, and would lengthen the first drawing of the rest."""
_TERMS = (
    "SSA is the accuracy on queries with their supports' attribute, DSA on those without, and HM "
    "their harmonic mean."
)
_ADDED = "Rows that you did not list lend one model another's backbone or whitening."
_HIDDEN_IF_UNIFORM = ("backbone", "additions", "trained_on")


class Results(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self._shown: Outcome | None = None
        self._index, self._focus = 1, Focus()
        self.verdict = label(wrap=True)
        self.table, self._notes = Table("Scores", [""]), label(role="caption", wrap=True)
        self.table.clicked.connect(self._pick_number)
        self.table.activated.connect(self._pick_number)
        self.by_shots = Table("Scores against shots", [""])
        self._shots_heading, self._shots_note = (
            Line(role="heading"),
            label("", "caption", wrap=True),
        )
        self._shots = card(self._shots_heading, self.by_shots, self._shots_note)
        self.seed = Choice("Seed")
        self.seed.setFixedWidth(EDITOR_WIDTH)
        self.seed.activated.connect(self._pick_seed)
        self._by_seed = Line(role="caption")
        self._seeds = box(row(label("Details of"), self.seed, (self._by_seed, 1)))
        self.differences = Heatmap("Points gained over the baseline")
        self.differences.chosen.connect(self._pick_pair)
        self.gained, self.lost = (
            RecordGrid(workspace, name, partial(self._open, by_baseline), sides=(84, 130))
            for name, by_baseline in (("Photos gained", True), ("Photos lost", False))
        )
        self.headings = [(Line(role="heading"), Line(role="caption")) for _ in range(2)]
        self.losses = CurvePlot("Loss", "The total loss in each model's last stage of training.")
        self.validation = CurvePlot("Validation", "On classes kept out of training.", marked=True)
        self._curves = box(row(self.losses, self.validation, gap=WIDE, margin=PAD), "card")
        self._curves.setFixedHeight(240)
        photos = row(*((self._photo_card(place), 1) for place in range(2)))
        scores = card(self.verdict, self.table, self._notes), self._shots
        details = self._seeds, photos, self.differences, self._curves
        self.area = scrolling(column(*scores, *details, None))
        self.setLayout(column(self.area))

    def _photo_card(self, place: int) -> QFrame:
        grid = (self.gained, self.lost)[place]
        grid.setFixedHeight(262)
        return card(*self.headings[place], GAP, grid, gap=0)

    def present(self, outcome: Outcome) -> None:
        if outcome is not self._shown:
            self._shown, self._index, self._focus = outcome, 1, Focus()
            self._show_tables(outcome)
            self.seed.clear()
            first = outcome.request.settings.seed
            self.seed.addItems([f"Seed {first + place}" for place in range(len(outcome.repeats))])
            self._seeds.setVisible(len(outcome.repeats) > 1)
            QTimer.singleShot(_CURVES_AFTER_MS, self, self._show_curves)
        repeat = self._repeat(outcome)
        self.verdict.setText(outcome.verdicts[self._index])
        baseline, model = (outcome.comparison.evaluations[i] for i in (0, self._index))
        pairs = zip(baseline.repeats, model.repeats, strict=True)
        leads = ", ".join(_signed(other.score - first.score) for first, other in pairs)
        self._by_seed.setText(f"The difference, seed by seed: {leads}")
        self.differences.setVisible(bool(outcome.request.dataset.attributes))
        self.differences.present(repeat.differences[self._index])
        found = self.workspace.comparing.disagreements(repeat, self._index, self._focus)
        sides = ((self.gained, self._index, 1), (self.lost, 0, -1))
        for place, (grid, winner, sign) in enumerate(sides):
            heading, detail = self.headings[place]
            heading.setText(f"Better with {repeat.comparison.evaluations[winner].title}")
            grid.set_records(found[place].records if found else ())
            detail.setText(self._worth(found[place], sign) if found else "")

    def _worth(self, side: Side, sign: int) -> str:
        photos = counted(len(side.records), "photo")
        return f"{_signed(sign * side.points)} points, on {photos} · {self._focus.title}"

    def _repeat(self, outcome: Outcome) -> Repeat:
        return outcome.repeats[self.seed.currentIndex()]

    def _show_tables(self, outcome: Outcome) -> None:
        table, rows = outcome.table, outcome.comparison.rows
        items = _show(self.table, table)
        self.table.setCurrentItem(items[max(n for n, (index, _) in enumerate(rows) if index == 1)])
        notes = [*table.notes]
        if len(rows) > len(outcome.comparison.evaluations):
            notes.append(_ADDED)
        if outcome.comparison.evaluations[0].is_shift:
            notes.append(_TERMS)
        self._notes.setText(" ".join([*notes, "Click a number for its photos."]))
        self._shots.setVisible(outcome.by_shots is not None)
        if outcome.by_shots:
            _show(self.by_shots, outcome.by_shots)
            self._shots_heading.setText(outcome.by_shots.title)
            self._shots_note.setText(outcome.by_shots.notes[0])

    def _show_curves(self) -> None:
        found = self._repeat(self._shown).curves if self._shown else {}
        self._curves.setVisible(bool(found))
        stages = {title: [*curves.stages.values()][-1] for title, curves in found.items()}
        for plot, name in ((self.losses, "total"), (self.validation, "validation")):
            plot.draw({title: stage[name] for title, stage in stages.items() if name in stage})
        self.validation.mark_kept({title: stage["validation"] for title, stage in stages.items()})

    def _refresh(self) -> None:
        if self._shown:
            self.present(self._shown)

    def _pick_seed(self) -> None:
        self._refresh()
        self._show_curves()

    def _pick_number(self, cell: QModelIndex) -> None:
        """An added row stands for the model that it was added for."""
        if outcome := self._shown:
            rows = outcome.comparison.rows
            self._index = rows[cell.row()][0] or self._index
            place = max(n for n, (index, _) in enumerate(rows) if index == self._index)
            self.table.setCurrentIndex(cell.siblingAtRow(place if cell.row() else 0))
            self._focus = Focus.on_metric(outcome.table.keys[cell.column()])
            self.present(outcome)

    def _pick_pair(self, support: str, query: str) -> None:
        self._focus = Focus.on_pair(None, support, query)
        self._refresh()
        self.area.ensureWidgetVisible(self.gained)

    def _open(self, by_baseline: bool, record: PhotoRecord) -> None:
        if self._shown:
            index = 0 if by_baseline else self._index
            self.workspace.comparing.open(self._repeat(self._shown), index, record)

    def exports(self) -> list[Export]:
        if (outcome := self._shown) is None:
            return []
        comparison, repeat = outcome.comparison, self._repeat(outcome)
        curves = plot_export("Training curves", partial(_curves_figure, repeat.comparison))
        return [
            *scores_exports("Scores", comparison),
            *(scores_exports("Shots", comparison, by_shots=True) if outcome.by_shots else []),
            heatmap_export("Difference heatmap", repeat.differences[self._index]),
            *([curves] if repeat.curves else []),
            report_export(comparison),
        ]


def _show(view: Table, table: tables.Table) -> list[QTreeWidgetItem]:
    items = view.show_table(table)
    for place, key in enumerate(table.keys):
        view.headerItem().setToolTip(place, tip(TERMS.get(key, "")))
        is_uniform = len({row[place] for row in table.rows}) == 1
        view.setColumnHidden(place, key in _HIDDEN_IF_UNIFORM and is_uniform)
    view.header().setSectionResizeMode(
        table.keys.index("additions"), QHeaderView.ResizeMode.Stretch
    )
    view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    header = view.header().sizeHint().height()
    view.setFixedHeight(header + len(items) * view.sizeHintForRow(0) + PAD)
    return items


def _signed(points: float) -> str:
    return f"{points:+z.1f}".replace("-", "−")


def _curves_figure(comparison: Comparison) -> "Figure":
    from fewshift.reports.figures import curves_figure

    return curves_figure({e.title: e.curves for e in comparison.evaluations if e.curves})
