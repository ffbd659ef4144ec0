"""The queries, grouped by whether their supports showed their attribute."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QWidget

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift_app.views.captions import query_caption
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.pickers import add_photos
from fewshift_app.widgets.parts import Line, box, button, column, label, row
from fewshift_app.widgets.states import Placeholder, restyle
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.finding import Dropped

_GROUPS = {
    True: ("Same attribute", "These share an attribute with a support of their class."),
    False: ("Shifted attribute", "No support of their class has their attribute."),
    None: ("Photos", "Their class or their attribute is not known."),
}
_WIDTH_FOR_TITLE = 260
"""In less, the title's first word leaves room for the tally."""
_NO_QUERIES = "Drop or paste photos here. They need no labels."


class QueryGroup(QFrame):
    def __init__(self, workspace: Workspace, title: str, help: str) -> None:
        super().__init__()
        self._scoring = workspace.scoring
        self.setProperty("role", "card")
        self.grid = PhotoGrid(workspace, title, partial(query_caption, workspace), sides=(84, 260))
        self.grid.places = [None]
        self.tally = Line(role="muted")
        self._title, self._name = title, label(title, "heading", help=help)
        heading = row(TIGHT, self._name, None, self.tally, TIGHT, gap=TIGHT)
        self.setLayout(column(heading, (self.grid, 1), gap=TIGHT, margin=GAP))
        DropTarget(self).dropped.connect(partial(workspace.intake.add, place=None))

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_roomy = self.width() >= _WIDTH_FOR_TITLE
        self._name.setText(self._title if is_roomy else self._title.split()[0])

    def present(self, photos: Sequence[Photo]) -> None:
        self.setVisible(bool(photos))
        self.grid.set_photos(photos)
        rows = [row for row in map(self._scoring.of, photos) if row]
        judged = [bool(row.correct and row.label) for row in rows if row.correct is not None]
        unknown = sum(row.label is None for row in rows)
        right = f"{sum(judged):,} of {len(judged):,} right"
        tally = right if judged else counted(len(photos), "photo")
        self.tally.setText(tally + (f", {unknown:,} unknown" if unknown else ""))


class Queries(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.groups = {key: QueryGroup(workspace, *words) for key, words in _GROUPS.items()}
        self._labelled = box(row((self.groups[True], 1), (self.groups[False], 1), gap=6))
        self._stack = column((self._labelled, 3), (self.groups[None], 2), gap=6)
        self.state = Placeholder(box(self._stack))
        self._followed: object = None

        heading = label("Queries", "heading", help=TERMS["queries"])
        add = button("Add photos…", partial(add_photos, self, workspace, None), "inline")
        key = Line("to classify · the dot marks the predicted class", "caption")
        self.area = box(column(self.state))
        self.setLayout(column(row(heading, (key, 1), add), (self.area, 1), gap=GAP - 2))
        DropTarget(self.area).dropped.connect(self._take)

    def refresh(self) -> None:
        episode = self._workspace.episode.current
        grouped: dict[bool | None, list[Photo]] = {key: [] for key in self.groups}
        for photo in episode.queries:
            grouped[episode.attribute_in_support(photo)].append(photo)
        for key, photos in grouped.items():
            self.groups[key].present(photos)
        self._labelled.setVisible(bool(grouped[True] or grouped[False]))
        followed = (self._workspace.selection.current, episode, self._workspace.scoring.flips)
        if followed != self._followed:
            self._followed = followed
            QTimer.singleShot(0, self, self._reveal_selected)  # Once the grids have their sizes.
        if self.area.property("role") != (role := "" if episode.queries else "slot"):
            restyle(self.area, "role", role)
        if episode.queries:
            self.state.show_content()

        else:
            self.state.say("image-plus-outline", "Photos to classify", _NO_QUERIES)

    def _reveal_selected(self) -> None:
        """Or else the first query that the last edit turned."""
        workspace = self._workspace
        for group in self.groups.values():
            turned = (p for p in group.grid.photos if p.path in workspace.scoring.flips)
            if photo := workspace.selection.current or next(turned, None):
                group.grid.scroll_to(photo)

    def _take(self, dropped: Dropped) -> None:
        self._workspace.intake.add(dropped, None)
