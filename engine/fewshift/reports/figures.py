"""Figures for files and reports, drawn without a window."""

import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from fewshift.errors import FewshiftError
from fewshift.jobs import CurvePoint
from fewshift.reports.scores import FIGURE_FORMATS
from fewshift.results.evaluation import Estimate
from fewshift.storage.atomic import staged

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

Series = Mapping[str, Sequence[tuple[float, Estimate]]]


def sweep_figure(panels: Mapping[str, Series], x_label: str, y_label: str) -> Figure:
    """One panel per title, and in it one line with error bars per series."""
    figure = Figure(figsize=(4.6 * len(panels), 3.4), layout="constrained")
    for axes, (title, lines) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for colour, (name, points) in zip(COLOURS, lines.items(), strict=False):
            xs, estimates = zip(*points, strict=True)
            values, intervals = [e.value for e in estimates], [e.ci95 for e in estimates]
            axes.errorbar(xs, values, intervals, color=colour, marker="o", capsize=3, label=name)
            if min(xs) > 0 and max(xs) / min(xs) >= 100:
                axes.set_xscale("log")
                axes.set_xticks(xs, [f"{x:g}" for x in xs])
                axes.minorticks_off()
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure


def curves_figure(curves: Mapping[str, Sequence[CurvePoint]]) -> Figure:
    """The last stage's total loss and validation score, one line per model.

    A ring marks the step that was kept.
    """
    figure = Figure(figsize=(9.2, 3.2), layout="constrained")
    panels = {"total": "Loss", "validation": "Validation score (%), kept step ringed"}
    for axes, (name, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for colour, (model, points) in zip(itertools.cycle(COLOURS), curves.items()):
            shown = [p for p in points if p.stage == points[-1].stage and name in p.values]
            if shown:
                table = np.array([(point.step, point.values[name]) for point in shown])
                means = np.array(
                    [part.mean(0) for part in np.array_split(table, min(60, len(table)))]
                )
                axes.plot(
                    *means.T, color=colour, label=model, marker="o" if name != "total" else ""
                )
                if name == "validation":
                    axes.scatter(*table[table[:, 1].argmax()], 180, "none", edgecolors=colour)
        axes.set(title=title, xlabel="Step")
        axes.locator_params("x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(axes.lines, [str(line.get_label()) for line in axes.lines], frameon=False)
    return figure


def figure_bytes(figure: Figure, kind: str) -> bytes:
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # Or a name between dollar signs turns into a formula.
    output = io.BytesIO()
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # Missing glyphs.
        rc_context({"pdf.fonttype": 42}),  # Publishers refuse the default, Type 3 fonts.
    ):
        figure.savefig(output, format=kind, dpi=150)
    return output.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in FIGURE_FORMATS:
        raise FewshiftError(f"A figure is saved as .pdf, .svg or .png, not as {path.name}.")
    with staged(path) as draft:
        draft.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))
