"""The Label page's side panel."""

from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from fewshift.data.names import counted
from fewshift.labelling.review import Label
from fewshift_app.pages.label.accuracy import advice
from fewshift_app.pages.label.audit import Audit
from fewshift_app.pages.label.batches import Batch, Kind
from fewshift_app.pages.label.classes import ClassList, NameField
from fewshift_app.views.captions import NONE_OF_THESE, UNKNOWN
from fewshift_app.views.estimate import ProjectEstimate
from fewshift_app.views.strictness import Strictness
from fewshift_app.widgets.parts import box, button, column, label, row, set_text
from fewshift_app.widgets.theme import GAP, PAD, TIGHT, WIDE
from fewshift_app.widgets.wording import native
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.session.episode import class_names

_KEYS = {
    "questions": {
        "Enter": "Accept",
        "1 to 9": "Choose that class",
        "Letters": "Find or add a class",
        "0": NONE_OF_THESE,
        "→": "Skip",
        native("Ctrl+Z"): "Undo",
    },
    "grid": {
        "Click": "Mark a photo",
        "Enter": "Confirm the rest on show",
        "0 to 9": "Label the marked",
        "Letters": "Find or add their class",
        native("Ctrl+Z"): "Undo",
    },
}
_STEPS = (
    "Drop a folder of photos.",
    "Say what a few of them are. Every answer teaches.",
    "Check the rest by the page.",
    "Export the labels, sorted folders or the classifier.",
)
_OFFERS = {
    Kind.ALL: ("All {} unanswered", "view-grid-outline"),
    Kind.NEW: ("{} in the latest batch", "image-plus-outline"),
    Kind.STRANGE: ("A new class? See {}", "shape-plus-outline"),
    Kind.SUSPECT: ("{} to look at again", "alert-circle-outline"),
    Kind.MARKED: ("{} marked wrong", "close-circle-outline"),
}
_MOST_ROWS = 13


class Panel(QWidget):
    batch_wanted = Signal(Batch)
    finished = Signal()
    """The keyboard is no longer needed here."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.estimate, self.advice = ProjectEstimate(workspace), label(role="caption", wrap=True)
        self.audit, self.strictness = Audit(workspace), Strictness(workspace)
        self.unreadable = label(role="caption", wrap=True)
        self.classes = ClassList(workspace, UNKNOWN)
        self.classes.chosen.connect(self._open_class)
        self.names = NameField(workspace, "Class names")
        self.names.setPlaceholderText("Type or paste class names")
        self.names.setToolTip("On lines of their own, or between commas")
        self.names.returnPressed.connect(self._add_names)
        self.arrived = button("", self._take_in, "link", "folder-plus-outline")
        self.offers = {
            kind: button("", partial(self.batch_wanted.emit, Batch(kind)), "link", glyph)
            for kind, (_, glyph) in _OFFERS.items()
        }
        self._offers = box(column(self.arrived, *self.offers.values(), gap=0))
        self._heading = label(role="heading")
        self._keys = label(), label(role="muted")
        steps = (
            row(label(str(number), "action"), (label(step, "muted", wrap=True), 1), gap=PAD)
            for number, step in enumerate(_STEPS, 1)
        )
        self._steps = box(column(label("How it works", "heading"), *steps))
        self._accuracy = box(column(self.estimate, self.advice, gap=TIGHT))
        self._key_table = box(row(self._keys[0], (self._keys[1], 1), gap=WIDE))
        classes = column(self._heading, self.classes, self.names, gap=GAP)
        self.setLayout(
            column(
                *(self._steps, self._accuracy, classes, self._offers, self.audit, self.strictness),
                *(self._key_table, self.unreadable),
                gap=WIDE,
            )
        )

    def present(self, view: str, predicted: Counter[Label], batch: Batch | None = None) -> None:
        """``view`` is empty until there are photos to sort."""
        labelling, is_grid = self._workspace.labelling, view == "grid"
        self._steps.setVisible(not view)
        self._accuracy.setVisible(bool(view))
        estimate = labelling.estimate
        set_text(self.advice, advice(estimate) if estimate and view == "questions" else "")
        for widget in (self.audit, self.strictness):
            widget.setVisible(bool(view) and not is_grid)
        self.audit.refresh(predicted.total())
        keys = _KEYS.get(view, {})
        self._key_table.setVisible(bool(keys))
        for shown, lines in zip(self._keys, (keys, keys.values()), strict=True):
            shown.setText("\n".join(lines))
        self._list_classes(view, batch)
        self._offer(view)
        self._report_unreadable()

    def _list_classes(self, view: str, batch: Batch | None) -> None:
        labelling = self._workspace.labelling
        has_counts = batch is not None and labelling.has_guesses
        self._heading.setText("Classes, with photos to check" if has_counts else "Classes")
        is_listed = bool(labelling.classes) and (batch is not None or not view)
        self.classes.setVisible(is_listed)
        if not is_listed:
            return
        listed: list[Label] = [*labelling.classes, None] if batch else [*labelling.classes]
        guesses = labelling.guesses
        waiting = guesses.counts(labelling.unconfirmed().without(labelling.marked()))
        counts: Counter[Label] = waiting if labelling.has_guesses else Counter()
        if not batch:
            counts = Counter(
                {name: len(held) for name, held in self._workspace.episode.current.supports.items()}
            )
        self.classes.present(listed, counts, has_keys=batch is not None)
        self.classes.setFixedHeight(
            min(len(listed), _MOST_ROWS) * self.classes.sizeHintForRow(0) + 2
        )
        if batch and batch.is_of_one_class and batch.label in listed:
            self.classes.setCurrentIndex(self.classes.model().index(listed.index(batch.label), 0))

    def _offer(self, view: str) -> None:
        workspace = self._workspace
        arrived = len(workspace.arrivals.waiting)
        self.arrived.setText(f"Add {counted(arrived, 'new photo')}")
        self.arrived.setVisible(arrived > 0)
        total = arrived
        for kind, offer in self.offers.items():
            is_offered = bool(view) and (kind is not Kind.ALL or view == "grid")
            count = len(Batch(kind).paths(workspace)) if is_offered else 0
            number = (
                f"{count:,}"
                if kind is Kind.ALL
                else counted(count, "label" if kind is Kind.SUSPECT else "photo")
            )
            offer.setText(_OFFERS[kind][0].format(number))
            offer.setVisible(count > 0)
            total += count
        self._offers.setVisible(bool(view) and total > 0)

    def _report_unreadable(self) -> None:
        unreadable = self._workspace.labelling.guesses.unreadable
        lines = [f"{Path(path).name}: {why}." for path, why in islice(unreadable.items(), 5)]
        heading = f"{counted(len(unreadable), 'photo')} cannot be read. The CSV lists them all."
        set_text(self.unreadable, "\n".join([heading, *lines]) if lines else "")

    def _open_class(self, name: Label) -> None:
        if self._workspace.labelling.is_sorting:
            self.batch_wanted.emit(Batch(Kind.PREDICTED, name))

    def _add_names(self) -> None:
        text = self.names.text()
        self.names.clear()
        self._workspace.intake.name_classes(text)
        if len(class_names(text)) != 1:  # One name is likely to be followed by another.
            self.finished.emit()

    def _take_in(self) -> None:
        self._workspace.arrivals.take_in()
        self.batch_wanted.emit(Batch(Kind.NEW))
