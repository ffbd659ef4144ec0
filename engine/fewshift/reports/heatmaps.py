"""Heatmaps for files and reports. An empty cell is hatched and a thin one is faded."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fewshift.analysis.breakdown import Breakdown
from fewshift.analysis.comparison import Comparison

_MOST_NAMES = 30
_ATTRIBUTE_AXES = ("Support attribute", "Query attribute")


class _Square(NamedTuple):
    row: str
    column: str
    value: float
    text: str
    importance: float
    is_thin: bool = False


def error_heatmap(breakdown: Breakdown, label: str | None = None) -> Figure:
    squares = [
        _Square(
            c.support_attribute,
            c.query_attribute,
            100 * c.rate,
            f"{c.errors}\nof {c.queries}",
            c.errors,
            c.is_thin,
        )
        for c in breakdown.cells(label)
    ]
    title = f"{breakdown.evaluation.title}, {label or 'all classes'}"
    return _draw(squares, title, _ATTRIBUTE_AXES, "Error rate (%)", "Oranges", (0, 100))


def difference_heatmap(comparison: Comparison, index: int = 1, label: str | None = None) -> Figure:
    squares = []
    for first, other in comparison.paired_cells(index, label):
        gain = 100 * (first.rate - other.rate)
        pair = first.support_attribute, first.query_attribute
        squares.append(_Square(*pair, gain, f"{gain:+.0f}", first.queries, first.is_thin))
    reach = max(10, *(abs(square.value) for square in squares))
    title = f"{comparison.evaluations[index].title} minus {comparison.evaluations[0].title}"
    return _draw(squares, title, _ATTRIBUTE_AXES, "Accuracy (points)", "PuOr", (-reach, reach))


def confusion_heatmap(breakdown: Breakdown) -> Figure:
    classes, counts = breakdown.confusion
    shares = 100 * counts / counts.sum(1, keepdims=True)
    squares = [
        _Square(classes[i], classes[j], shares[i, j], str(count), count * (i != j))
        for (i, j), count in np.ndenumerate(counts)
    ]
    axes = ("True class", "Predicted class")
    return _draw(
        squares, breakdown.evaluation.title, axes, "Share of the row (%)", "Blues", (0, 100)
    )


def _draw(
    squares: Sequence[_Square],
    title: str,
    axis_names: tuple[str, str],
    scale_name: str,
    colours: str,
    limits: tuple[float, float],
) -> Figure:
    importance: Counter[str] = Counter()
    for square in squares:
        importance.update({square.row: square.importance} | {square.column: square.importance})
    kept = {name for name, _ in importance.most_common(_MOST_NAMES)}
    if len(kept) < len(importance):
        title += f" (the {len(kept)} of {len(importance)} that matter most)"
    names = [
        name for name in dict.fromkeys([s.row for s in squares] + list(importance)) if name in kept
    ]
    values, opacity = np.full((len(names),) * 2, np.nan), np.ones((len(names),) * 2)
    side = max(4.0, 0.42 * len(names) + 1.8)
    figure = Figure(figsize=(side + 1.2, side), layout="constrained")
    axes = figure.subplots()
    for square in squares:
        if square.row in kept and square.column in kept:
            row, column = names.index(square.row), names.index(square.column)
            values[row, column], opacity[row, column] = square.value, 0.4 if square.is_thin else 1
            dark = abs(square.value) > 0.6 * limits[1] and not square.is_thin
            colour = "white" if dark else "#777" if square.is_thin else "black"
            axes.text(column, row, square.text, ha="center", va="center", size=6.5, color=colour)
    axes.patch.set(hatch="////", edgecolor="#e4e4e4")
    axes.imshow(values * 0, cmap="Greys", vmin=0, vmax=1)  # Hides the hatching under thin cells.
    image = axes.imshow(values, cmap=colours, vmin=limits[0], vmax=limits[1], alpha=opacity)
    ticks = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_xticks(range(len(names)), ticks, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), ticks)
    axes.set(title=title, ylabel=axis_names[0], xlabel=axis_names[1])
    figure.colorbar(image, label=scale_name, shrink=0.6)
    return figure
