"""A line plot of training values against steps."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from fewshift.reports.styles import PALETTE
from fewshift_app.widgets.parts import Line, box, column, empty, label, legend_entry, row
from fewshift_app.widgets.theme import MARK, PAD, colours, dot, theme
from fewshift_app.workspace.analyses.training import Series

_MOST_POINTS = 100
"""Longer series are drawn as means of equal stretches, which also calms their noise."""
_MOST_RAW_POINTS = 600


class _StepAxis(pg.AxisItem):  # type: ignore[misc]
    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        levels = super().tickValues(low, high, size)
        return [(max(1, gap), [step for step in steps if step % 1 == 0]) for gap, steps in levels]


def _moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    """Over ``reach`` points on each side, or as many as there are, so that it does not lag."""
    places, sums = np.arange(len(values)), np.concatenate([[0], np.cumsum(values)])
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach + 1, len(values))
    means: np.ndarray = (sums[high] - sums[low]) / (high - low)
    return means


class CurvePlot(QWidget):
    def __init__(self, title: str, help: str, *, marked: bool = False, unit: str = "step") -> None:
        super().__init__()
        self._marked = marked
        self.lines: dict[str, pg.PlotDataItem] = {}
        self.rings: dict[str, pg.PlotDataItem] = {}
        """Around the step of each line that was kept."""
        self._colours: dict[str, str] = {}
        self.remark = Line(role="muted")
        self._legend = row(gap=PAD)
        self._plot = pg.PlotWidget(
            background=None, enableMenu=False, axisItems={"bottom": _StepAxis("bottom")}
        )
        self._plot.setAccessibleName(title)
        self._plot.setMouseEnabled(False, False)
        self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plot.hideButtons()
        self._plot.setMinimumHeight(80)
        self._plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._plot.showGrid(y=True, alpha=0.12)
        heading = row(label(title, "heading", help=help), None, self.remark)
        self.legend = box(self._legend)
        footing = row(self.legend, None, label(unit, "caption"))
        self.setLayout(column(heading, (self._plot, 1), footing, gap=4))
        theme().changed.connect(self._recolour)
        self._recolour()

    def draw(
        self,
        series: Mapping[str, Series],
        smoothing: float | None = None,
        names: Sequence[str] = (),
    ) -> None:
        """``smoothing`` is the share of the steps that each point is the mean of.

        Plots that are given the same ``names`` give each the same colour.
        """
        hues = {
            name: MARK if name in ("total", "validation") else PALETTE[(place + 1) % len(PALETTE)]
            for place, name in enumerate(names or series)
            if name in series
        }
        if hues != self._colours:
            self._make_lines(hues)
        for name, points in series.items():
            most = _MOST_POINTS if smoothing is None else _MOST_RAW_POINTS
            stretch = -(-len(points.steps) // most)
            starts = np.arange(0, len(points.steps), stretch)
            sizes = np.diff([*starts, len(points.steps)])
            x, y = (
                np.add.reduceat(values, starts) / sizes for values in (points.steps, points.values)
            )
            self.lines[name].setData(x, _moving_mean(y, round((smoothing or 0) * len(y) / 2)))
            self.rings[name].setData([], [])

    def mark_kept(self, series: Mapping[str, Series]) -> None:
        for name, points in series.items():
            self.rings[name].setData(*([value] for value in points.best))

    def set_range(self, low: float, high: float) -> None:
        self._plot.setYRange(low, high, padding=0.12)

    def _make_lines(self, hues: dict[str, str]) -> None:
        self._plot.clear()
        self.lines, self.rings, self._colours = {}, {}, hues
        empty(self._legend)
        for name, colour in hues.items():
            self.rings[name] = self._plot.plot(
                symbol="o", symbolSize=16, symbolBrush=None, symbolPen=pg.mkPen(colour, width=2)
            )
            marks = {"symbol": "o", "symbolSize": 6, "symbolBrush": colour, "symbolPen": None}
            self.lines[name] = self._plot.plot(
                pen=pg.mkPen(colour, width=1.6), antialias=True, **(marks if self._marked else {})
            )
            # Qt strokes separate segments many times faster than one jagged path.
            self.lines[name].curve.setSegmentedLineMode("on")
            self._legend.addWidget(legend_entry(dot(colour).pixmap(14, 14), name))

    def _recolour(self) -> None:
        for side in ("left", "bottom"):
            axis = self._plot.getAxis(side)
            axis.setPen(colours().edge if side == "bottom" else pg.mkPen(None))
            axis.setTickPen(colours().muted)
            axis.setTextPen(colours().muted)
            font = self.font()
            font.setPixelSize(11)
            axis.setStyle(tickFont=font, maxTickLevel=0, tickLength=0, tickTextOffset=6)
