"""The weak attribute pairs, in plain sentences with their photos."""

from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QWidget

from fewshift.data.names import counted
from fewshift.results.breakdown import Cell, Examples
from fewshift.results.findings import describe_cell, no_findings
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.records import RecordGrid
from fewshift_app.widgets.parts import button, column, empty, label, row
from fewshift_app.widgets.theme import GAP, PAD, TIGHT
from fewshift_app.widgets.tiles import LINE_HEIGHT, Caption
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.failures import Analysis, Focus

_SHOWN_AT_FIRST = 3
_SIDE = 84
_CELL = _SIDE + 8


class FindingCard(QFrame):
    def __init__(
        self,
        workspace: Workspace,
        words: tuple[str, str, str],
        cell: Cell,
        examples: Examples,
        *,
        is_first: bool,
    ) -> None:
        super().__init__()
        self.setProperty("role", "card")
        failures, self._records = workspace.failures, examples.failures
        self.sentence = label(words[0], "heading", wrap=True)
        self.photos = RecordGrid(
            workspace, "Failed queries", failures.open, lines=1, sides=(_SIDE, _SIDE)
        )
        support = PhotoGrid(
            workspace, "Support", lambda _: Caption("Support"), lines=1, sides=(_SIDE, _SIDE)
        )
        support.set_photos([examples.support] if examples.support else [])
        support.setFixedWidth(_CELL)
        for grid in (support, self.photos):
            grid.setFixedHeight(_CELL + LINE_HEIGHT + 2)
        open_first = partial(failures.open, self._records[0])
        role = "primary" if is_first else ""
        self.open = button("Open its episode", open_first, "" if words[2] else role)
        why = "Open the episode, and add two such photos from the data set to its supports."
        cure = button("Add two", partial(failures.cure, self._records[0]), role, help=why)
        self.advice = label(words[2], wrap=True)
        look = partial(failures.look_at, Focus.on_cell(cell))
        actions = row(cure, self.open, button(counted(cell.photos, "photo"), look, "link"), None)
        text = column(
            self.sentence,
            label(words[1], "caption", wrap=True),
            self.advice,
            None,
            actions,
            gap=TIGHT,
        )
        self.setLayout(row((text, 1), support, self.photos, margin=PAD))
        for widget in (cure, self.advice):
            widget.setVisible(bool(words[2]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        count = max(2, self.width() // 2 // _CELL - 1)
        self.photos.setFixedWidth(count * _CELL)
        self.photos.set_records(self._records[:count])


class Findings(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.cards: list[FindingCard] = []
        self._list = column()
        self.verdict = label(wrap=True)
        self._more = button("", self._show_all, "link")
        self.setLayout(column(self.verdict, self._list, row(self._more, None), gap=GAP))

    def present(self, analysis: Analysis) -> None:
        entries = [
            ((f.sentence, f.evidence, f.advice), f.cell, shown) for f, shown in analysis.findings
        ]
        worst, examples = analysis.worst
        self.verdict.setVisible(not entries)
        if not analysis.breakdown.wrong.any():
            self.verdict.setText("No query went wrong. More ways or fewer shots are harder.")
        elif analysis.breakdown.dataset.has_arbitrary_attributes:
            self.verdict.setText(no_findings(analysis.breakdown))
        elif not entries:
            self.verdict.setText(f"{no_findings(analysis.breakdown)} This pair is the worst:")
            entries = [((*describe_cell(analysis.breakdown, worst), ""), worst, examples)]
        empty(self._list)
        self.cards = [
            FindingCard(self._workspace, *entry, is_first=not place)
            for place, entry in enumerate(entries)
        ]
        for place, card in enumerate(self.cards):
            self._list.addWidget(card)
            card.setVisible(place < _SHOWN_AT_FIRST)
        self._more.setText(f"Show {len(entries) - _SHOWN_AT_FIRST} more")
        self._more.setVisible(len(entries) > _SHOWN_AT_FIRST)

    def _show_all(self) -> None:
        self._more.hide()
        for card in self.cards:
            card.show()
