"""A heatmap whose squares can be clicked, sorted, searched and zoomed."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from fewshift.data.names import natural_key
from fewshift.reports.matrices import Matrix
from fewshift_app.widgets.heat_table import HeatTable
from fewshift_app.widgets.parts import Line, Segments, button, column, label, row
from fewshift_app.widgets.theme import PAD, TIGHT

_FEWEST_TO_SEARCH = 7
_KEY = "Hatched squares have no queries. Dashed ones rest on too few photos to trust."


class Heatmap(QFrame):
    chosen = Signal(str, str)
    """The row and the column of the square that was clicked."""

    def __init__(self, title: str, *extras: QWidget) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.matrix: Matrix | None = None
        self.table = HeatTable(title)
        self.table.chosen.connect(self.chosen)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName(f"Search {title}")
        self.search.setMinimumWidth(64)
        self.search.setMaximumWidth(110)
        self.search.textChanged.connect(self._arrange)
        self.order = Segments("Order", {"worst": "Worst", "name": "A–Z"})
        self.order.chosen.connect(self._arrange)
        zoom = self.table.zoom
        self._tools: list[QWidget] = [
            self.search,
            self.order,
            button("", partial(zoom, 1 / 1.4), "quiet", "magnify-minus-outline", "Zoom out"),
            button("", partial(zoom, 1.4), "quiet", "magnify-plus-outline", "Zoom in"),
        ]
        self._key = label(role="caption", wrap=True)
        heading = row((Line(title, "heading"), 1), *extras, *self._tools, gap=TIGHT + 2)
        self.setLayout(column(heading, self._key, self.table, None, margin=PAD))

    def present(self, matrix: Matrix) -> None:
        if matrix is self.matrix:
            return
        self.matrix = matrix
        rows, columns = (name.lower() for name in matrix.axes)
        key = f" {_KEY}" if matrix.kind != "confusion" else ""
        self._key.setText(f"Rows: {rows}. Columns: {columns}.{key}")
        has_tools = len(matrix.names) >= _FEWEST_TO_SEARCH
        for tool in self._tools:
            tool.setVisible(has_tools)
        if not has_tools:
            self.search.clear()
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.table.fit()

    def _arrange(self) -> None:
        if (matrix := self.matrix) is None:
            return
        wanted = self.search.text().strip().casefold()
        squares = [
            square
            for square in matrix.squares
            if wanted in square.row.casefold() or wanted in square.column.casefold()
        ]
        names = (
            matrix.names if self.order.value == "worst" else sorted(matrix.names, key=natural_key)
        )
        names = sorted(names, key=lambda name: wanted not in name.casefold())
        self.table.present(matrix, squares, names)
