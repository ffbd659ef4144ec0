"""Scores with error bars, sized for the width of a page."""

import itertools
import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from fewshift.reports.figures import COLOURS
from fewshift.reports.scores import Scored, mark_notes, marked_title, rows_of, sweep_text
from fewshift.results.evaluation import METRIC_NAMES, Evaluation

_WIDTH = 6.5
_CAPTION_LETTERS = 115
_MARKERS = "osD^vP*"


def scores_figure(result: Scored) -> Figure:
    """One panel for each score, and one line in it for each model."""
    rows = rows_of(result)
    first = rows[0]
    names = [name for name in first.estimates if name != "gap"]
    figure = Figure(figsize=(_WIDTH, 1.15 + 0.42 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        for place, (row, colour) in enumerate(zip(rows, itertools.cycle(COLOURS))):
            estimate = row.estimates[name]
            point = (estimate.value, place)
            axes.errorbar(*point, xerr=estimate.spread, color=colour, marker="o", ms=4, capsize=3)
            axes.annotate(
                f"{estimate.value:.1f}", point, (0, 5), "data", "offset points", ha="center", size=7
            )
            values = [seed.estimates[name].value for seed in row.seeds]
            axes.plot(values, [place + 0.22] * len(values), "|", color=colour, ms=4, alpha=0.7)
        axes.set_title(f"{METRIC_NAMES[name]} (%)", size=9)
        axes.margins(x=0.15)
        axes.locator_params("x", nbins=4)
        axes.grid(axis="x", color="#e8e8e8")
        axes.tick_params(labelsize=8, left=False)
        axes.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [textwrap.fill(marked_title(r), 30) for r in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.6)
    ticks = " Ticks are single seeds." if first.seeds else ""
    _caption(figure, f"{first.describe()}.{ticks}", rows)
    return figure


def shots_figure(result: Scored) -> Figure:
    rows = rows_of(result)
    figure = Figure(figsize=(_WIDTH, 3.4), layout="constrained")
    axes = figure.subplots()
    shots = [point.episodes.plan.shots for point in rows[0].by_shots]
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(_MARKERS))
    for place, (row, (colour, marker)) in enumerate(zip(rows, styles, strict=False)):
        estimates = [point.estimates[point.metric] for point in row.by_shots]
        values, bars = [e.value for e in estimates], [e.spread for e in estimates]
        name = textwrap.fill(marked_title(row), 28)
        apart = [count * 1.02 ** (place - (len(rows) - 1) / 2) for count in shots]
        axes.errorbar(apart, values, bars, color=colour, marker=marker, ms=4, capsize=3, label=name)
    axes.set_ylim(max(0, axes.get_ylim()[0]), min(100.5, axes.get_ylim()[1]))
    axes.set_xscale("log")
    axes.set_xticks(shots, [*map(str, shots)])
    axes.minorticks_off()
    axes.set_xlabel("Shots", size=9)
    axes.set_ylabel(f"{METRIC_NAMES[rows[0].metric]} (%)", size=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    _caption(figure, f"{sweep_text(rows)}.", rows)
    return figure


def _caption(figure: Figure, task: str, rows: Sequence[Evaluation]) -> None:
    """A figure travels without its table, so it says itself what was measured."""
    parts = [task, rows[0].spread_text.replace("±", "Each bar"), *mark_notes(rows)]
    if trained_on := dict.fromkeys(row.trained_on for row in rows if row.trained_on):
        parts.insert(1, f"Training is on {' or '.join(trained_on)}.")
    figure.supxlabel(textwrap.fill(" ".join(parts), _CAPTION_LETTERS), size=7, color="#444")
