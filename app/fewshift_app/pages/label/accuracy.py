"""Whether to go on: the learning curve, each class's accuracy, and the likely confusions."""

from collections import Counter

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTreeWidgetItem

from fewshift.labelling.estimate import Estimate
from fewshift.reports.matrices import Matrix, Square
from fewshift_app.pages.label.batches import Batch, Kind
from fewshift_app.views.curve_plot import CurvePlot
from fewshift_app.views.estimate import percent
from fewshift_app.widgets.heatmap import Heatmap
from fewshift_app.widgets.parts import Table, card, column, label, row, scrolling
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import PAD, dot
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.training import Series

_TOP_HEIGHT = 310


class Accuracy(Placeholder):
    batch_wanted = Signal(Batch)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: Estimate | None = None
        help = "The estimate for the unanswered photos, after each number of answers."
        self.curve = CurvePlot("Learning curve", help, marked=True, unit="answers")
        self.advice = label(wrap=True)
        self.classes = Table("Accuracy by class", ["Class", "Confirmed", "Predicted", "Right"])
        self.classes.setStyleSheet("QTreeView::item { padding: 2px 4px }")
        self.classes.itemClicked.connect(self._open_class)
        self.classes.itemActivated.connect(self._open_class)
        self.confusion = Heatmap("Likely confusions, among the unanswered photos")
        self.confusion.chosen.connect(self._open_square)
        heading = label("By class, the weakest first", "heading")
        cards = card((self.curve, 1), self.advice), card(heading, (self.classes, 1))
        for made in cards:
            made.setMinimumHeight(_TOP_HEIGHT)
        top = row(*((made, 1) for made in cards), gap=PAD)
        self.prepare(scrolling(column((top, 1), self.confusion, gap=PAD)))

    def refresh(self) -> None:
        labelling = self._workspace.labelling
        if (estimate := labelling.estimate) is None:
            text = "It needs two classes, three answers for each, and some unanswered photos."
            self.say("chart-line", "There is no estimate", text)
            return
        self.show_content()
        if estimate is self._shown:
            return
        self._shown = estimate
        # The points from before there was an estimate to show are no truer now.
        first = len(labelling.answers()) + labelling.answers_before_estimate
        points = [point for point in estimate.curve[:-1] if point[0] >= first]
        counts, levels = zip(*points, estimate.curve[-1], strict=True)
        self.curve.draw({"Estimated % right": Series([*counts], [*levels])})
        self.curve.set_range(min(*levels, 85) - 5, 100)
        self.advice.setText(advice(estimate))
        answered = Counter(labelling.answers().values())
        sizes = dict(zip(estimate.classes, estimate.confusion.sum(0), strict=True))
        right = estimate.by_class
        names = sorted(estimate.classes, key=lambda name: right.get(name, 0))
        items = self.classes.set_rows(
            (
                name,
                f"{answered[name]:,}",
                f"{sizes[name]:,.0f}",
                f"≈ {percent(right[name])}" if name in right else "",
            )
            for name in names
        )
        for name, item in zip(names, items, strict=True):
            item.setIcon(0, dot(self._workspace.colours.of(name)))
        self.classes.align_right(1, 2, 3)
        self.confusion.present(_matrix(estimate))

    def _open_class(self, item: QTreeWidgetItem) -> None:
        self.batch_wanted.emit(Batch(Kind.PREDICTED, item.text(0)))

    def _open_square(self, true: str, guessed: str) -> None:
        is_right = true == guessed
        self.batch_wanted.emit(
            Batch(Kind.PREDICTED, guessed) if is_right else Batch(Kind.CONFUSED, guessed, true)
        )


def advice(estimate: Estimate) -> str:
    if estimate.would_more_help:
        return "More answers are likely to help."
    wrong = round(estimate.photos * (100 - estimate.accuracy) / 100)
    if wrong < 2:
        return "More answers would add little: hardly any label is likely to be wrong."
    return f"More answers would add little. Look for the {wrong:,} or so wrong labels in the grid."


def _matrix(estimate: Estimate) -> Matrix:
    names, counts = estimate.classes, estimate.confusion
    shares = (100 * counts / counts.sum(1, keepdims=True).clip(1e-9)).tolist()
    squares = [
        Square(
            names[i],
            names[j],
            shares[i][j],
            f"≈ {count:,.0f}" if count > 0.5 else "< 1",
            0 if i == j else shares[i][j],
            remark="Estimated. Click for the photos among which they would be.",
        )
        for (i, j), count in np.ndenumerate(counts)
    ]
    axes = ("Likely true class", "Predicted class")
    return Matrix("confusion", "Likely confusions", axes, "Share of the row (%)", squares)
