"""Every photo to label: those still to review in the queue's order, or the confirmed ones."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QMenu

from fewshift.data.dataset import Photo
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import Label
from fewshift_app.pages.label.captions import label_caption
from fewshift_app.views.captions import UNKNOWN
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
        self.kind = Segments("Photos to show", {"queue": "Up next", "confirmed": "Confirmed"})
        self.kind.chosen.connect(self.changed)
        self.filter = menu_button("The class to ask about", self._fill_classes)
        self._note = Line(role="caption")
        self.grid = PhotoGrid(workspace, "Photos to label", self._caption, lines=1, sides=(66, 132))
        self.grid.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        heading = row(self.kind, self.filter, TIGHT, (self._note, 1))
        self.setLayout(column(heading, (self.grid, 1), gap=TIGHT, margin=GAP))

    @property
    def _class(self) -> Label:
        return (self._workspace.labelling.only or [_ALL])[0]

    def present(self, queue: Chosen, answers: Mapping[str, Label]) -> None:
        labelling, self._answers = self._workspace.labelling, answers
        if self.kind.value == "queue":
            is_whole = self._class == _ALL or labelling.is_auditing
            queue = queue if is_whole else labelling.guesses.labelled(queue, self._class)
            paths: Sequence[str] = queue.without([labelling.current()])
            order = "The audit's sample" if labelling.is_auditing else "Most worth answering first"
        else:
            paths = [p for p in reversed([*answers]) if self._class in (_ALL, answers[p])]
            order = "Latest first"
        self.grid.set_photos(LazyPhotos(paths, Photo))
        self._note.setText(f"{order}. Click a photo to answer it." if paths else "None.")
        set_caption(self.filter, "All classes" if self._class == _ALL else self._class or UNKNOWN)

    def _caption(self, photo: Photo) -> Caption:
        guesses = self._workspace.labelling.newest(photo.path)
        return label_caption(self._workspace, photo, self._answers, guesses)

    def _fill_classes(self, menu: QMenu) -> None:
        names = self._workspace.episode.current.supports
        for name, title in (
            (_ALL, "All classes"),
            *zip(names, names, strict=True),
            (None, UNKNOWN),
        ):
            add_item(menu, title, partial(self._show_class, name), ticked=name == self._class)

    def _show_class(self, name: Label) -> None:
        self._workspace.labelling.ask_only(None if name == _ALL else [name])
        self.changed.emit()
