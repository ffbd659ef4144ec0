"""The queries, grouped by whether their supports showed their attribute."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.captions import query_caption
from fewshift_app.widgets.drops import DropTarget
from fewshift_app.widgets.parts import Line, box, button, column, label, row
from fewshift_app.widgets.photo_grid import PhotoGrid
from fewshift_app.widgets.pickers import add_photos
from fewshift_app.widgets.states import Placeholder, restyle
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.wording import TERMS, counted
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.intake import Dropped

_GROUPS = {
    True: ("Same attribute", "These share an attribute with a support of their class."),
    False: ("Shifted attribute", "No support of their class has their attribute."),
    None: ("Photos", "Their class or their attribute is not known."),
}


class QueryGroup(QFrame):
    def __init__(self, workspace: Workspace, title: str, help: str) -> None:
        super().__init__()
        self._scoring = workspace.scoring
        self.setProperty("role", "card")
        self.grid = PhotoGrid(workspace, title, partial(query_caption, workspace), sides=(92, 260))
        self.grid.places = [None]
        self.tally = Line(role="muted")
        heading = row(TIGHT, label(title, "heading", help=help), None, self.tally, TIGHT, gap=TIGHT)
        self.setLayout(column(heading, (self.grid, 1), gap=TIGHT, margin=GAP))
        DropTarget(self).dropped.connect(partial(workspace.intake.add, place=None))

    def present(self, photos: Sequence[Photo]) -> None:
        self.setVisible(bool(photos))
        self.grid.set_photos(photos)
        rows = [row for row in map(self._scoring.of, photos) if row]
        judged = [bool(row.correct and row.label) for row in rows if row.correct is not None]
        unknown = sum(row.label is None for row in rows)
        right = f"{sum(judged):,} of {len(judged):,} right"
        tally = right if judged else counted(len(photos), "photo")
        self.tally.setText(tally + f", {unknown:,} unknown" * bool(unknown))


class Queries(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.groups = {key: QueryGroup(workspace, *words) for key, words in _GROUPS.items()}
        self._labelled = box(row((self.groups[True], 1), (self.groups[False], 1), gap=6))
        self._stack = column((self._labelled, 3), (self.groups[None], 2), gap=6)
        self.state = Placeholder(box(self._stack))
        self._followed: object = None
        self._add = partial(add_photos, self, workspace, None)
        heading = label("Queries", "heading", help=TERMS["queries"])
        add = button("Add photos…", self._add, "link")
        add.setStyleSheet("padding: 0 2px; border-width: 0 0 1px 0; border-radius: 0")
        self.area = box(column(self.state))
        self.setLayout(column(row(heading, None, add), (self.area, 1), gap=GAP - 2))
        DropTarget(self.area).dropped.connect(self._take)

    def refresh(self) -> None:
        episode = self._workspace.episode.current
        grouped: dict[bool | None, list[Photo]] = {key: [] for key in self.groups}
        for photo in episode.queries:
            grouped[episode.attribute_in_support(photo)].append(photo)
        for key, photos in grouped.items():
            self.groups[key].present(photos)
        self._labelled.setVisible(bool(grouped[True] or grouped[False]))
        if (followed := (self._workspace.selection.current, episode)) != self._followed:
            self._followed = followed
            QTimer.singleShot(0, self, self._reveal_selected)  # Once the grids have their sizes.
        if self.area.property("role") != (role := "" if episode.queries else "slot"):
            restyle(self.area, "role", role)
        if episode.queries:
            self.state.show_content()
        elif self._workspace.data.is_loading or self._workspace.sampling.is_drawing:
            self.state.say("timer-sand", "Opening the photos…")
        else:
            text = "Drop or paste photos here. They need no labels."
            self.state.say(
                "image-plus-outline", "Photos to classify", text, {"Add photos…": self._add}
            )

    def _reveal_selected(self) -> None:
        if photo := self._workspace.selection.current:
            for group in self.groups.values():
                group.grid.scroll_to(photo)

    def _take(self, dropped: Dropped) -> None:
        self._workspace.intake.add(dropped, None)
