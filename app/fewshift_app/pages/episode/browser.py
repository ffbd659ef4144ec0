"""The data set's photos by class and attribute, to drag into the episode."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtWidgets import QFrame

from fewshift.data.dataset import NONE, Dataset, Photo
from fewshift.data.names import counted
from fewshift.episodes.edits import all_photos
from fewshift_app.views.captions import labelled_caption
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.form import Choice
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import Line, button, column, label, row
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.workspace import Workspace


class Browser(QFrame):
    """It turns to the class and attribute of whichever photo of the episode is selected."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self._label = self._attribute = ""
        self._followed: Photo | None = None
        self._shown: object = None
        self._paths: Sequence[str] = ()
        self.classes, self.attributes = Choice("Class"), Choice("Attribute")
        for choice in (self.classes, self.attributes):
            choice.activated.connect(self._choose)
        caption = partial(labelled_caption, workspace)
        self.grid = PhotoGrid(workspace, "Photos of the data set", caption, lines=0, sides=(64, 96))
        self.note = Line(role="caption")
        why = (
            "Add the selected photos to their class. A drag or a right-click can put them anywhere."
        )
        self.add = button("Add as supports", self._add, help=why)
        heading = row(TIGHT, label("Data set", "heading"), (self.note, 1), gap=TIGHT)
        filters = row((self.classes, 1), (self.attributes, 1), self.add, gap=TIGHT)
        self.setLayout(column(heading, filters, (self.grid, 1), gap=TIGHT, margin=GAP))

    def refresh(self) -> None:
        workspace = self._workspace
        dataset, episode = workspace.data.dataset, workspace.episode.current
        if dataset is None:
            return
        photo, held = workspace.selection.current, {p.path for p in all_photos(episode)}
        if photo and photo != self._followed and photo in episode.queries and photo.label:
            self._label, self._attribute = photo.label, photo.attribute
        self._followed = photo
        if self._shown != (dataset, held, self._label, self._attribute):
            self._present(dataset, held)
            self._shown = (dataset, held, self._label, self._attribute)
        self.add.setEnabled(bool(self._selected()))

    def _present(self, dataset: Dataset, held: set[str]) -> None:
        in_episode = filter(dataset.classes.__contains__, self._workspace.episode.current.supports)
        classes = [*dict.fromkeys((*in_episode, *dataset.classes))]
        self._label = self._label if self._label in classes else classes[0]
        rows = dataset.rows_of([self._label])
        ids = dataset.attribute_ids[rows]
        names = [dataset.attributes[index] for index in np.unique(ids) if index != NONE]
        self._attribute = self._attribute if self._attribute in names else ""
        if self._attribute:
            rows = rows[ids == dataset.attributes.index(self._attribute)]
        for choice, items, chosen in (
            (self.classes, classes, self._label),
            (self.attributes, ["Any attribute", *names], self._attribute),
        ):
            choice.clear()
            choice.addItems(items)
            choice.setCurrentIndex(items.index(chosen) if chosen else 0)
        self.attributes.setVisible(bool(names))
        spare = [row for row in rows.tolist() if dataset.paths[row] not in held]
        self._paths = [dataset.paths[row] for row in spare]
        self.grid.set_photos(LazyPhotos(spare, dataset.photo))
        self.note.setText(
            f"{counted(len(spare), 'photo')} outside the episode. Drag any onto a class."
            if spare
            else "The episode holds every such photo."
        )

    def _selected(self) -> list[Photo]:
        shown = set(self._paths)
        return [photo for photo in self._workspace.selection.photos if photo.path in shown]

    def _choose(self) -> None:
        self._label = self.classes.currentText()
        self._attribute = self.attributes.currentText() if self.attributes.currentIndex() else ""
        self.refresh()
        self.grid.scrollToTop()

    def _add(self) -> None:
        self._workspace.episode.add_examples(self._selected())
