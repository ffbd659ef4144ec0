"""An analysis as tables."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from fewshift.reports.tables import Cell, Table
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import METRIC_NAMES, Evaluation

if TYPE_CHECKING:
    from fewshift.explain.maps import Map


def scores_table(evaluations: Sequence[Evaluation]) -> Table:
    """One row per model and, for more than one, the paired difference from the first."""
    first = evaluations[0]
    columns = ["Model", "Backbone", "Weights", *(METRIC_NAMES[name] for name in first.estimates)]
    rows: list[list[Cell]] = [
        [e.title, e.provenance.get("backbone"), e.provenance.get("weights"), *e.estimates.values()]
        for e in evaluations
    ]
    if len(rows) > 1:
        comparison = Comparison(tuple(evaluations))
        columns.append(f"{METRIC_NAMES[first.metric]} difference")
        for index, row in enumerate(rows):
            row.append(comparison.difference(index) if index else None)
    note = f"{first.episodes.plan.describe()}. Intervals are 95%, over episodes."
    remarks = (remark for e in evaluations for remark in e.provenance.get("notes", ()))
    return Table("Scores", columns, rows, [note, *dict.fromkeys(remarks), *_whitening(evaluations)])


def _whitening(evaluations: Sequence[Evaluation]) -> list[str]:
    """It gives most of a Quick run's lead, which a reader would credit to the method."""
    titles = [e.title for e in evaluations if e.provenance.get("settings", {}).get("whiten")]
    if len(titles) in (0, len(evaluations)):
        return []
    return [
        f"Features are whitened only for {', '.join(titles)}. That is in neither paper, and can "
        "explain most of a lead; ProtoNet with whitening is the fair baseline."
    ]


def cells_table(breakdown: Breakdown, label: str | None = None, most: int | None = None) -> Table:
    """Surest failures first."""
    cells = sorted(breakdown.cells(label), key=lambda cell: -cell.low)[:most]
    columns = ["Support attribute", "Query attribute", "Queries", "Errors", "Photos"]
    rows: list[list[Cell]] = [
        [
            *(cell.support_attribute, cell.query_attribute, cell.queries, cell.errors, cell.photos),
            *(100 * share for share in (cell.rate, cell.low, cell.high)),
        ]
        for cell in cells
    ]
    title = f"Errors by attribute: {breakdown.evaluation.title}, {label or 'all classes'}"
    note = "The 95% interval allows for photos that repeat."
    return Table(title, [*columns, "Error %", "From", "To"], rows, [note])


def confusion_table(breakdown: Breakdown) -> Table:
    classes, counts = breakdown.confusion
    rows = [[name, *row] for name, row in zip(classes, counts.tolist(), strict=True)]
    return Table(f"Confusion matrix: {breakdown.evaluation.title}", ["True class", *classes], rows)


def points_table(maps: Mapping[str, "Map"]) -> Table:
    rows: list[list[Cell]] = [
        [title, photo.path, photo.label, photo.attribute, kind, *xy]
        for title, drawn in maps.items()
        for photo, kind, xy in zip(
            drawn.photos, drawn.kinds.tolist(), drawn.xy.tolist(), strict=True
        )
    ]
    return Table("Map", ["Model", "Path", "Class", "Attribute", "Kind", "x", "y"], rows)
