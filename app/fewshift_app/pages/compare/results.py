"""A finished comparison: its scores, and the photos on which the models disagree."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from fewshift.results.breakdown import PhotoRecord
from fewshift.results.comparison import Comparison
from fewshift_app.views.curve_plot import CurvePlot
from fewshift_app.views.records import RecordGrid
from fewshift_app.widgets.heatmap import Heatmap
from fewshift_app.widgets.parts import Line, Table, box, card, column, label, row, scrolling
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.widgets.wording import TERMS, counted, tip
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.comparing import Outcome
from fewshift_app.workspace.analyses.exports import (
    Export,
    heatmap_export,
    plot_export,
    report_export,
    table_export,
)
from fewshift_app.workspace.analyses.failures import Focus

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_CURVES_AFTER_MS = 10
"""They lie out of view, and would lengthen the first drawing of the rest."""
_TERMS = (
    "SSA is the accuracy on queries with their supports' attribute, DSA on those without, and HM "
    "their harmonic mean. "
)


class Results(QWidget):
    def __init__(self, workspace: Workspace, verdict: Line) -> None:
        super().__init__()
        self.workspace, self._verdict = workspace, verdict
        self._shown: Outcome | None = None
        self._index, self._focus = 1, Focus()
        self.table, self._notes = Table("Scores", [""]), label(role="caption", wrap=True)
        self.table.clicked.connect(self._pick_number)
        self.table.activated.connect(self._pick_number)
        self.differences = Heatmap("Points gained over the baseline")
        self.differences.chosen.connect(self._pick_pair)
        self.gained, self.lost = (
            RecordGrid(workspace, name, partial(self._open, by_baseline), sides=(84, 130))
            for name, by_baseline in (("Photos gained", True), ("Photos lost", False))
        )
        self._headings = [(Line(role="heading"), Line(role="caption")) for _ in range(2)]
        self.losses = CurvePlot("Loss", "The total loss in each model's last stage of training.")
        self.validation = CurvePlot("Validation", "On classes kept out of training.", marked=True)
        self._curves = box(row(self.losses, self.validation, gap=WIDE, margin=PAD), "card")
        self._curves.setFixedHeight(240)
        photos = row(*((self._photo_card(place), 1) for place in range(2)))
        table = card(self.table, self._notes)
        self.area = scrolling(column(table, photos, self.differences, self._curves, None))
        self.setLayout(column(self.area))

    def _photo_card(self, place: int) -> QFrame:
        grid = (self.gained, self.lost)[place]
        grid.setFixedHeight(262)
        return card(*self._headings[place], GAP, grid, gap=0)

    def present(self, outcome: Outcome) -> None:
        if outcome is not self._shown:
            self._shown, self._index, self._focus = outcome, 1, Focus()
            self._show_table(outcome)
            QTimer.singleShot(_CURVES_AFTER_MS, self, partial(self._show_curves, outcome))
        self._verdict.setText(outcome.verdicts[self._index])
        self.differences.setVisible(bool(outcome.request.dataset.attributes))
        self.differences.present(outcome.differences[self._index])
        titles = [outcome.comparison.evaluations[index].title for index in (self._index, 0)]
        found = self.workspace.comparing.disagreements(outcome, self._index, self._focus)
        for place, grid in enumerate((self.gained, self.lost)):
            records, (heading, detail) = found[place] if found else (), self._headings[place]
            grid.set_records(records)
            heading.setText(f"Right with {titles[place]}, wrong with {titles[1 - place]}")
            words = f"{counted(len(records), 'photo')} · {self._focus.title} · → the wrong answer"
            detail.setText(words if found else "")

    def _show_table(self, outcome: Outcome) -> None:
        table = outcome.table
        items = self.table.show_table(table)
        weights = table.columns.index("Weights")
        self.table.setColumnHidden(weights, all(r[weights] == "pretrained" for r in table.rows))
        backbones = table.columns.index("Backbone")
        self.table.setColumnHidden(backbones, len({r[backbones] for r in table.rows}) == 1)
        for place, term in enumerate([*map(str.lower, table.columns[:-1]), "difference"]):
            self.table.headerItem().setToolTip(place, tip(TERMS.get(term, "")))
        self.table.setCurrentItem(items[1])
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header = self.table.header().sizeHint().height()
        self.table.setFixedHeight(header + len(items) * self.table.sizeHintForRow(0) + PAD)
        terms = _TERMS if "hm" in outcome.comparison.evaluations[0].estimates else ""
        self._notes.setText(" ".join([*table.notes, f"{terms}Click a number for its photos."]))

    def _show_curves(self, outcome: Outcome) -> None:
        self._curves.setVisible(bool(outcome.curves))
        stages = {title: [*curves.stages.values()][-1] for title, curves in outcome.curves.items()}
        for plot, name in ((self.losses, "total"), (self.validation, "validation")):
            plot.draw({title: stage[name] for title, stage in stages.items() if name in stage})
        self.validation.mark_kept({title: stage["validation"] for title, stage in stages.items()})

    def _refresh(self) -> None:
        if self._shown:
            self.present(self._shown)

    def _pick_number(self, cell: QModelIndex) -> None:
        self._index = cell.row() or self._index
        self._focus = Focus.on_metric(self.table.headerItem().text(cell.column()).lower())
        self._refresh()

    def _pick_pair(self, support: str, query: str) -> None:
        self._focus = Focus.on_pair(None, support, query)
        self._refresh()
        self.area.ensureWidgetVisible(self.gained)

    def _open(self, by_baseline: bool, record: PhotoRecord) -> None:
        self.workspace.comparing.open(0 if by_baseline else self._index, record)

    def exports(self) -> list[Export]:
        if (outcome := self._shown) is None:
            return []
        curves = plot_export("Training curves", partial(_curves_figure, outcome.comparison))
        return [
            table_export("Scores", lambda: outcome.table),
            heatmap_export("Difference heatmap", outcome.differences[self._index]),
            *([curves] if outcome.curves else []),
            report_export(outcome.comparison.evaluations),
        ]


def _curves_figure(comparison: Comparison) -> "Figure":
    from fewshift.reports.figures import curves_figure

    return curves_figure({e.title: e.curves for e in comparison.evaluations if e.curves})
