"""Every photo to label: those still to review in the queue's order, or the confirmed ones."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QMenu

from fewshift.data.dataset import Photo
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import Label
from fewshift_app.pages.label.question import NONE_OF_THESE
from fewshift_app.views.captions import UNKNOWN, verdict
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import (
    Line,
    Segments,
    add_item,
    column,
    menu_button,
    row,
    set_caption,
)
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

_ALL = ""


class Results(QFrame):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self._answers: Mapping[str, Label] = {}
        self._class: Label = _ALL
        self.kind = Segments("Photos to show", {"queue": "Up next", "confirmed": "Confirmed"})
        self.kind.chosen.connect(self.changed)
        self.filter = menu_button("Class to show", self._fill_classes)
        self._note = Line(role="caption")
        self.grid = PhotoGrid(workspace, "Photos to label", self._caption, lines=1, sides=(88, 132))
        self.grid.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        heading = row(self.kind, self.filter, TIGHT, (self._note, 1))
        self.setLayout(column(heading, (self.grid, 1), gap=TIGHT, margin=GAP))

    def present(self, queue: Chosen, answers: Mapping[str, Label]) -> None:
        labelling, self._answers = self._workspace.labelling, answers
        if self._class and self._class not in self._workspace.episode.current.supports:
            self._class = _ALL
        if self.kind.value == "queue":
            queue = queue if self._class == _ALL else labelling.guesses.labelled(queue, self._class)
            paths: Sequence[str] = queue.without([labelling.current()])
            order = "The audit's sample" if labelling.is_auditing else "Least certain first"
        else:
            paths = [p for p in reversed([*answers]) if self._class in (_ALL, answers[p])]
            order = "Latest first"
        self.grid.set_photos(LazyPhotos(paths, Photo))
        self._note.setText(f"{order}. Click a photo to answer it." if paths else "None.")
        set_caption(self.filter, "All classes" if self._class == _ALL else self._class or UNKNOWN)

    def _caption(self, photo: Photo) -> Caption:
        colour, file = self._workspace.colours.of, Path(photo.path).name
        if photo.path in self._answers:
            name = self._answers[photo.path]
            return Caption(name or NONE_OF_THESE, colour(name) if name else "", help=file)
        if (guess := self._workspace.labelling.guesses.get(photo.path)) is None:
            return Caption("…", help=file)
        help = f"{verdict(guess)}\n{file}"
        if guess.label is None:
            return Caption(f"near {guess.nearest}", help=help, is_unknown=True)
        return Caption(guess.label, colour(guess.label), tag=f"{guess.confidence:.0%}", help=help)

    def _fill_classes(self, menu: QMenu) -> None:
        names = self._workspace.episode.current.supports
        for name, title in (
            (_ALL, "All classes"),
            *zip(names, names, strict=True),
            (None, UNKNOWN),
        ):
            add_item(menu, title, partial(self._show_class, name), ticked=name == self._class)

    def _show_class(self, name: Label) -> None:
        self._class = name
        self.changed.emit()
