"""An evaluation's headline numbers, each a button that leads to its photos."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QPushButton

from fewshift.results.evaluation import Evaluation
from fewshift_app.widgets.parts import Line, Tile, column, label, row
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace.analyses.failures import Focus

_NAMES = {
    "ssa": "SSA · same attribute",
    "dsa": "DSA · shifted attribute",
    "hm": "HM · harmonic mean",
    "gap": "Gap · cost of the shift",
    "accuracy": "Accuracy",
}


def figure_tile(
    name: str, value: float, interval: str, help: str, clicked: Callable[[], object]
) -> QPushButton:
    numbers = row(label(f"{value:.1f}", "figure"), label(interval, "muted"), None)
    layout = column(Line(name, "caption"), numbers, gap=0, margin=4)
    return Tile(
        f"{name}: {value:.1f} {interval}", layout, clicked, f"{help}\nClick for its photos."
    )


def score_tiles(result: Evaluation, chosen: Callable[[Focus], object]) -> list[QPushButton]:
    return [
        figure_tile(
            _NAMES[name],
            estimate.value,
            f"± {estimate.spread:.1f}",
            TERMS[name],
            partial(chosen, Focus.on_metric(name)),
        )
        for name, estimate in result.estimates.items()
    ]


def scores_note(result: Evaluation, notes: Sequence[str]) -> str:
    about = f"Percentages, from {result.describe()}. {result.spread_text}"
    return " ".join([about, *notes])
