"""An analysis as tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fewshift.reports.tables import Cell, Table
from fewshift.results.breakdown import Breakdown

if TYPE_CHECKING:
    from fewshift.explain.maps import Map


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
    note = f"{breakdown.evaluation.task}. The 95% interval allows for photos that repeat."
    return Table(title, [*columns, "Error %", "From", "To"], rows, [note])


def confusion_table(breakdown: Breakdown) -> Table:
    classes, counts = breakdown.confusion
    rows = [[name, *row] for name, row in zip(classes, counts.tolist(), strict=True)]
    title, note = f"Confusion matrix: {breakdown.evaluation.title}", f"{breakdown.evaluation.task}."
    return Table(title, ["True class", *classes], rows, [note])


def points_table(maps: Mapping[str, "Map"]) -> Table:
    rows: list[list[Cell]] = [
        [title, photo.path, photo.label, photo.attribute, kind, *xy]
        for title, drawn in maps.items()
        for photo, kind, xy in zip(
            drawn.photos, drawn.kinds.tolist(), drawn.xy.tolist(), strict=True
        )
    ]
    return Table("Map", ["Model", "Path", "Class", "Attribute", "Kind", "x", "y"], rows)
