"""Heatmaps for files and reports. An empty cell is hatched and a thin one is faded."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fewshift.reports.matrices import Matrix, confusion_matrix, difference_matrix, error_matrix
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison

_MOST_NAMES = 24
_CELL_INCHES = (0.8, 0.44)
_LUMINANCE = (0.2126, 0.7152, 0.0722)
_COLOURS = {"errors": "OrRd", "confusion": "Blues", "difference": "RdBu"}


def error_heatmap(breakdown: Breakdown, label: str | None = None) -> Figure:
    return matrix_figure(error_matrix(breakdown, label))


def difference_heatmap(comparison: Comparison, index: int = 1, label: str | None = None) -> Figure:
    return matrix_figure(difference_matrix(comparison, index, label))


def confusion_heatmap(breakdown: Breakdown) -> Figure:
    return matrix_figure(confusion_matrix(breakdown))


def matrix_figure(matrix: Matrix) -> Figure:
    everything, title = matrix.names, matrix.title
    names = everything[:_MOST_NAMES]
    if names != everything:
        title += f" (the {len(names)} of {len(everything)} that matter most)"
    title = f"{title}\n{matrix.task}".strip()
    squares = [s for s in matrix.squares if s.row in names and s.column in names]
    width, height = (max(3, len(names)) * inches for inches in _CELL_INCHES)
    figure = Figure(figsize=(width + 2.6, height + 1.6), layout="constrained")
    axes = figure.subplots()
    lowest = -matrix.reach if matrix.kind == "difference" else 0
    scale = ScalarMappable(Normalize(lowest, matrix.reach), colormaps[_COLOURS[matrix.kind]])
    for square in squares:
        x, y = names.index(square.column), names.index(square.row)
        corner, fill = (x - 0.5, y - 0.5), tuple(scale.to_rgba(np.array([square.value]))[0])
        axes.add_patch(Rectangle(corner, 1, 1, facecolor=fill, edgecolor="white", linewidth=2))
        if square.is_thin:
            axes.add_patch(Rectangle(corner, 1, 1, facecolor="white", alpha=0.65))
            inner = (x - 0.45, y - 0.42), 0.9, 0.84
            axes.add_patch(Rectangle(*inner, fill=False, edgecolor="#888", ls="--", linewidth=0.5))
        is_dark = np.dot(fill[:3], _LUMINANCE) < 0.5 and not square.is_thin
        colour = "white" if is_dark else "#666" if square.is_thin else "#1c2128"
        for offset, text, size in ((-0.13, matrix.text(square), 8.5), (0.22, square.tally, 6.5)):
            axes.text(x, y + offset, text, ha="center", va="center", size=size, color=colour)
    axes.patch.set(hatch="////", edgecolor="#e4e4e4")
    ticks = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_xticks(range(len(names)), ticks, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), ticks)
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.set(title=title, ylabel=matrix.axes[0], xlabel=matrix.axes[1])
    figure.colorbar(scale, ax=axes, label=matrix.scale, shrink=0.8).outline.set_visible(False)
    return figure
