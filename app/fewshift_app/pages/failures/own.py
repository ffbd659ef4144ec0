"""Where the project's own classifier fails, and the photos behind each number."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize
from PySide6.QtWidgets import QFrame

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.reports import tables
from fewshift.results.mistakes import Mistakes, Tally
from fewshift_app.views.estimate import verdict
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.heatmap import Heatmap
from fewshift_app.widgets.parts import (
    Line,
    Table,
    box,
    button,
    card,
    column,
    label,
    row,
    scrolling,
)
from fewshift_app.widgets.theme import TIGHT, WIDE, dot
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.exports import Export, heatmap_export, table_export
from fewshift_app.workspace.analyses.mistakes import HeldOut

_MOST_ROWS, _ROW_HEIGHT = 10, 26
_COLUMNS = ("Wrong", "Share", "Most often taken for")
_ALL_MISTAKES: tuple[str, dict[str, Any]] = ("All mistakes", {"correct": False})


class OwnFailures(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: HeldOut | None = None
        self._mistakes = Mistakes((), ())
        self._focus = _ALL_MISTAKES
        self.note = label(role="caption", wrap=True)
        self.classes = Table("Mistakes by class", ["Class", *_COLUMNS])
        self.classes.itemSelectionChanged.connect(self._look_at_class)
        self.attributes = Table("Mistakes by attribute", ["Attribute", *_COLUMNS])
        self.attributes.itemSelectionChanged.connect(self._look_at_attribute)
        self.origin = Line(role="caption")
        heading = row(label("By attribute", "heading"), (self.origin, 1))
        self._by_attribute = card(heading, self.attributes)
        self.confusion = Heatmap("Confusion matrix")
        self.confusion.chosen.connect(self._look_at_confusion)
        by_class = card(label("By class", "heading"), self.classes)
        content = column(self.note, self._by_attribute, by_class, self.confusion, None)
        self.setLayout(column(scrolling(content)))
        self.focus, self.tally = label(role="heading", wrap=True), label(role="caption", wrap=True)
        self.photos = PhotoGrid(
            workspace, "Photos behind the number", self._caption, sides=(96, 150)
        )
        self._all = button("Show all mistakes", partial(self._look_at, *_ALL_MISTAKES), "link")
        words = (self.focus, self.tally, row(self._all, None))
        self.side = box(column(*words, (self.photos, 1), gap=TIGHT, margin=WIDE))

    def headline(self, held: HeldOut) -> str:
        """With photos to sort, the labelled ones are no fair sample, so Label's estimate stands."""
        count, wrong = len(held.mistakes.rows), len(held.mistakes.select(correct=False))
        photos = counted(count, "labelled photo")
        if held.has_photos_to_sort:
            estimate = self._workspace.labelling.estimate
            start = (
                f"{verdict(estimate)} on the unanswered photos. Below: its" if estimate else "Its"
            )
            return f"{start} mistakes on your {photos}"
        return f"{1 - wrong / count:.0%} of your {photos} are right when held out."

    def present(self, held: HeldOut) -> None:
        if held is self._shown:
            return
        self._shown, mistakes = held, held.mistakes
        self._mistakes = mistakes
        self.note.setText(_note(held))
        _fill(self.classes, mistakes.by_class, self._workspace.colours.of)
        _fill(self.attributes, mistakes.by_attribute)
        self._by_attribute.setVisible(any(tally.name for tally in mistakes.by_attribute))
        tags = [*filter(None, map(self._workspace.data.tags.get, mistakes.by_path))]
        origin = "model-labelled" if any(tag.model_labelled for tag in tags) else ""
        if any(tag.is_arbitrary for tag in tags):
            origin += ", and no more distinct than any other cut through the photos"
        self.origin.setText(origin)
        self.confusion.present(held.confusion)
        self._look_at(*(self._focus if mistakes.select(**self._focus[1]) else _ALL_MISTAKES))

    def exports(self) -> list[Export]:
        if self._shown is None:
            return []
        rows = [
            (r.photo.path, r.photo.label, r.photo.attribute, r.nearest, 100 * r.confidence)
            for r in self._mistakes.rows
        ]
        columns = ("Path", "Label", "Attribute", "Predicted", "Confidence (%)")
        title = "Held-out predictions"
        return [
            table_export(title, partial(tables.Table, title, columns, rows)),
            heatmap_export("Confusion heatmap", self._shown.confusion),
        ]

    def _look_at_class(self) -> None:
        if (place := self.classes.current_row) is not None:
            name = self._mistakes.by_class[place].name
            self._look_at(name, {"label": name}, self.classes)

    def _look_at_attribute(self) -> None:
        if (place := self.attributes.current_row) is not None:
            name = self._mistakes.by_attribute[place].name
            self._look_at(name or "No attribute", {"attribute": name}, self.attributes)

    def _look_at_confusion(self, truth: str, answer: str) -> None:
        self._look_at(f"{truth}, called {answer}", {"label": truth, "predicted": answer})

    def _look_at(self, title: str, filters: dict[str, Any], source: Table | None = None) -> None:
        self._focus, rows = (title, filters), self._mistakes.select(**filters)
        for table in {self.classes, self.attributes} - {source}:
            table.clearSelection()
        wrong, is_all = sum(not row.correct for row in rows), self._focus == _ALL_MISTAKES
        self.focus.setText(title)
        self._all.setVisible(not is_all)
        if is_all:
            more = ", the surest first. A sure mistake may be a wrong label." if rows else "."
            self.tally.setText(f"{counted(wrong, 'photo')} went wrong{more}")
        else:
            self.tally.setText(f"{wrong:,} of {counted(len(rows), 'photo')} wrong.")
        self.photos.set_photos([row.photo for row in rows])
        self.photos.scrollToTop()

    def _caption(self, photo: Photo) -> Caption:
        answer = self._mistakes.by_path[photo.path]
        return Caption(
            photo.label,
            self._workspace.colours.of(photo.label),
            photo.attribute if answer.correct else f"as {answer.nearest}",
            answer.correct,
            f"{answer.confidence:.0%}",
            f"Labelled {photo.label}, and called {answer.nearest}.\n{Path(photo.path).name}",
        )


def _note(held: HeldOut) -> str:
    sentences = [
        "Each labelled photo is classified without its own label or those of its near copies. "
        "Click a row or a square for its photos."
    ]
    if held.has_photos_to_sort:
        sentences.append(
            "Label asks about the hard photos, so these counts show where mistakes lie, and not "
            "how often the other photos are wrong."
        )
    if held.untaught:
        sentences.append(f"It learns from some of your labels, and leaves out {held.untaught:,}.")
    if untested := held.mistakes.untested:
        more = f" and {len(untested) - 3:,} more" if len(untested) > 3 else ""
        sentences.append(f"Too few different photos to test: {', '.join(untested[:3])}{more}.")
    return " ".join(sentences)


def _fill(
    table: Table, tallies: Sequence[Tally], colour: Callable[[str], str] | None = None
) -> None:
    with QSignalBlocker(table):  # Removing the old rows reports one as selected.
        items = table.set_rows(
            (
                tally.name or "No attribute",
                f"{tally.errors:,} of {tally.photos:,}",
                f"{tally.errors / tally.photos:.0%}",
                tally.taken_for,
            )
            for tally in tallies
        )
    for item in items:
        item.setSizeHint(0, QSize(0, _ROW_HEIGHT))
        if colour:
            item.setIcon(0, dot(colour(item.text(0))))
    table.align_right(1, 2)
    header = table.header()
    header.setSectionResizeMode(3, header.ResizeMode.Stretch)
    table.ensurePolished()
    rows = min(len(tallies), _MOST_ROWS) * _ROW_HEIGHT
    table.setFixedHeight(header.sizeHint().height() + rows + 2 * TIGHT)
