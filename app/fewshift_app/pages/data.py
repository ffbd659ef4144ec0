"""The Data page: what is in the data set or the project, and how to get other photos."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QMenu, QStackedWidget, QTreeWidgetItem

from fewshift.data.dataset import NONE, SPLITS, Dataset, Ids, Photo, numbered
from fewshift.data.downloads import DOWNLOADS
from fewshift.data.names import counted
from fewshift_app.prompts import PageId
from fewshift_app.views.captions import NONE_OF_THESE, labelled_caption
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.page import Page
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.pickers import open_folder, open_manifest
from fewshift_app.views.tagging import attribute_origin, attributes_button
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import (
    Line,
    Segments,
    Table,
    add_item,
    box,
    button,
    card,
    column,
    explain,
    label,
    menu_button,
    row,
    set_text,
)
from fewshift_app.widgets.states import Actions, Placeholder
from fewshift_app.widgets.theme import GAP, TIGHT, dot
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.model import Known
from fewshift_app.workspace.project.commands import command_line

_COLOUR = Qt.ItemDataRole.UserRole
_LAYOUTS = (
    "Drop a folder on this page. It holds one folder for each class, with or without attribute "
    "folders inside; or train, val and test folders of those; or a manifest.csv."
)


class DataPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._dataset: Dataset | None = None
        self._known: Known | None = None
        self._photo: Callable[[int], Photo] | None = None
        self._columns: dict[str, tuple[Sequence[str], Ids]] = {}
        self._groups: list[int] = []
        self._class_items: list[QTreeWidgetItem] = []
        self.grid = PhotoGrid(
            workspace, "Photos", partial(labelled_caption, workspace), sides=(104, 200)
        )
        self.grid.keep_search_open()
        self.grouping = Segments(
            "Count by", {"class": "Class", "attribute": "Attribute", "split": "Split"}
        )
        self.grouping.chosen.connect(self._count)
        self.counts = Table("Counts", ["Name", "Photos"])
        self.counts.setHeaderHidden(True)
        self.counts.itemSelectionChanged.connect(self._filter)
        self.skipped = Table("Skipped files", ["File", "Why it was skipped"], wide=1)
        self._shown = QStackedWidget()
        self._shown.addWidget(self.grid)
        self._shown.addWidget(self.skipped)
        self._skipped_button = button("Skipped", self._swap, "", "alert-outline")
        self._skipped_button.setCheckable(True)
        self._notes = label(role="caption", wrap=True)
        counts = card(self.grouping, self.counts, self._skipped_button, margin=GAP)
        counts.setFixedWidth(264)
        photos = card(self._shown, margin=GAP)
        self.state = Placeholder(box(column((row(counts, (photos, 1)), 1), self._notes)))
        self._open_folder = partial(open_folder, self, workspace)
        self._open = menu_button("Open another data set", self._fill_open, text="Open")
        self._go = button(
            "See an episode", partial(workspace.prompts.go, PageId.EPISODE), "primary"
        )
        self._label = button("Label them", partial(workspace.prompts.go, PageId.LABEL), "primary")
        self.attributes = attributes_button(workspace)
        self.lay_out([self.attributes, self._open, self._go, self._label], (self.state, 1))
        self.lay_out_side(
            label("Your own photos", "heading"),
            label(_LAYOUTS, "caption", wrap=True),
            GAP,
            label("Sample data", "heading"),
            self._sample(
                "Demo", "drawn on this machine", workspace.data.open_demo, "shape-outline"
            ),
            *(
                self._sample(
                    d.title, d.size, partial(workspace.data.download, name), "download", d.credit
                )
                for name, d in DOWNLOADS.items()
            ),
            None,
        )
        self.setObjectName("dropPage")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        DropTarget(self, from_inside=False).dropped.connect(workspace.intake.take)
        self.follow(workspace.photos.changed, workspace.jobs.files.changed)

    def refresh(self) -> None:
        data = self.workspace.data
        dataset = data.dataset
        known = None if dataset else self.workspace.photos.known
        if dataset:
            self.title.setText(dataset.name)
            self.subtitle.setText(_summary(dataset))
        else:
            self.title.setText("Your photos" if known else "Data")
            self.subtitle.setText(_own_summary(known) if known else "No data set is open.")
        for widget in (self.attributes, self._go, self.grouping.buttons["split"]):
            widget.setVisible(dataset is not None)
        self._open.setVisible(bool(dataset or known))
        self._label.setVisible(known is not None)
        if data.is_loading:
            self.state.wait("Opening the photos…", "", self.workspace.jobs.progress)
        elif dataset is None and known is None:
            actions: Actions = {
                "Open a folder…": self._open_folder,
                "Open a manifest or zip…": partial(open_manifest, self, self.workspace),
            }
            self.state.say("folder-multiple-image", "Open a data set", _LAYOUTS, actions)
        else:
            self.state.show_content()
        if dataset and dataset is not self._dataset:
            is_retagged = self._dataset is not None and self._dataset.paths is dataset.paths
            self._dataset, origin = dataset, attribute_origin(self.workspace)
            self._known, self._photo = None, dataset.photo
            self._columns = {
                "class": (dataset.classes, dataset.class_ids),
                "attribute": (dataset.attributes, dataset.attribute_ids),
                "split": (SPLITS, dataset.split_ids),
            }
            notes = [f"Read as {dataset.layout}.", *dataset.notes, f"{origin}." if origin else ""]
            set_text(self._notes, " ".join(notes))
            self._skipped_button.setText(f"{counted(len(dataset.skipped), 'file')} skipped")
            self._skipped_button.setVisible(bool(dataset.skipped))
            self.skipped.clear()
            self._recount(keeps_place=is_retagged and self.grouping.value != "attribute")
        elif known and known is not self._known:
            self._present_own(known)
        self._mark_classes()

    def _present_own(self, known: Known) -> None:
        photos = [*known.to_sort, *known.labelled, *known.rejected]
        classes = [*known.untaught.supports]
        places = {name: place for place, name in enumerate(classes, 1)}
        ids = [0] * len(known.to_sort) + [places[photo.label] for photo in known.labelled]
        ids += [len(classes) + 1] * len(known.rejected)
        was_shown, self._known, self._dataset = self._known is not None, known, None
        self._photo, self._columns = (
            photos.__getitem__,
            {
                "class": (["To sort", *classes, NONE_OF_THESE], np.array(ids, np.int64)),
                "attribute": numbered([photo.attribute for photo in photos]),
            },
        )
        if self.grouping.value == "split":
            self.grouping.set_value("class")
        self._notes.hide()
        self._skipped_button.hide()
        self._recount(keeps_place=was_shown)

    def _recount(self, *, keeps_place: bool) -> None:
        place, scrolled = self.counts.current_row, self.grid.verticalScrollBar().value()
        self._count()
        if keeps_place and (item := self.counts.topLevelItem(place or 0)):
            self.counts.setCurrentItem(item)
            self.grid.updateGeometries()
            self.grid.verticalScrollBar().setValue(scrolled)

    def command(self) -> str:
        return command_line(["inspect"], self.workspace.data)

    def _fill_open(self, menu: QMenu) -> None:
        add_item(menu, "A folder…", self._open_folder)
        add_item(menu, "A manifest or zip…", partial(open_manifest, self, self.workspace))

    def _sample(
        self, title: str, size: str, chosen: Callable[[], object], glyph: str, credit: str = ""
    ) -> QFrame:
        get = button("", chosen, "quiet", glyph, f"Open {title}")
        words = column(Line(title), Line(size, "caption"), gap=0)
        made = box(row(TIGHT, (words, 1), get, gap=0, margin=GAP), "card")
        explain(made, credit)
        return made

    def _count(self) -> None:
        if not self._columns:
            return
        names, ids = self._columns[self.grouping.value]
        groups, sizes = (values.tolist() for values in np.unique(ids, return_counts=True))
        titles = [f"No {self.grouping.value}" if id == NONE else names[id] for id in groups]
        self._groups = groups
        rows = zip(["All photos", *titles], [len(ids), *sizes], strict=True)
        with QSignalBlocker(self.counts):  # Removing the old rows reports one as selected.
            items = self.counts.set_rows((title, f"{size:,}") for title, size in rows)
        self.counts.align_right(1)
        self._class_items = [
            item
            for item, id in zip(items[1:], groups, strict=True)
            if self.grouping.value == "class" and (self._dataset or 0 < id < len(names) - 1)
        ]
        self._mark_classes()
        self.counts.setCurrentItem(items[0])

    def _mark_classes(self) -> None:
        for item in self._class_items:
            if (colour := self.workspace.colours.of(item.text(0))) != item.data(0, _COLOUR):
                item.setData(0, _COLOUR, colour)
                item.setIcon(0, dot(colour))

    def _filter(self) -> None:
        photo, place = self._photo, self.counts.current_row
        if photo is None or place is None:
            return
        _, ids = self._columns[self.grouping.value]
        rows = np.flatnonzero(ids == self._groups[place - 1]) if place else np.arange(len(ids))
        self.grid.set_photos(LazyPhotos(cast("Sequence[int]", rows), photo))
        self.grid.scrollToTop()
        self._skipped_button.setChecked(False)
        self._swap()

    def _swap(self) -> None:
        is_wanted, dataset = self._skipped_button.isChecked(), self._dataset
        self._shown.setCurrentWidget(self.skipped if is_wanted else self.grid)
        if is_wanted and dataset and not self.skipped.topLevelItemCount():
            folder = dataset.source if dataset.source.is_dir() else dataset.source.parent
            self.skipped.set_rows(
                (item.path.removeprefix(f"{folder}{os.sep}"), item.reason)
                for item in dataset.skipped
            )


def _summary(dataset: Dataset) -> str:
    return " · ".join(
        (
            counted(len(dataset), "photo"),
            counted(len(dataset.classes), "class", "classes"),
            counted(len(dataset.attributes), "attribute"),
        )
    )


def _own_summary(known: Known) -> str:
    labelled = len(known.labelled) + len(known.rejected)
    classes = counted(len(known.untaught.supports), "class", "classes")
    return f"{labelled:,} labelled · {len(known.to_sort):,} to sort · {classes}"
