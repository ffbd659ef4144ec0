"""The supports, one row for each class."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QLabel, QMenu, QSizePolicy, QWidget

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.episodes.coverage import coverage_note, known_attributes, swap_supports
from fewshift_app.views.captions import support_warnings
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.pickers import add_photos
from fewshift_app.views.support_views import show_all_supports
from fewshift_app.widgets.dialogs import ask_name
from fewshift_app.widgets.parts import (
    Line,
    add_item,
    box,
    button,
    column,
    label,
    menu_button,
    row,
    scrolling,
)
from fewshift_app.widgets.states import restyle
from fewshift_app.widgets.theme import GAP, TIGHT, icon
from fewshift_app.widgets.tiles import Caption
from fewshift_app.widgets.wording import TERMS, tip
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.finding import Dropped

if TYPE_CHECKING:
    from fewshift.explain.advice import Change

_COMPACT_HEIGHT, _USUAL_HEIGHT, _MOST_HEIGHT = 66, 92, 190


class ClassRow(QFrame):
    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__()
        self._workspace, self.name = workspace, name
        self.setProperty("role", "card")
        self.setMaximumHeight(_MOST_HEIGHT)
        self.grid = PhotoGrid(
            workspace, f"Supports of {name}", self._caption, lines=0, sides=(44, 220)
        )
        self.grid.places = [name]
        self.grid.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._is_mixed, self._beside = False, 0
        self._harm: dict[str, Change] = {}
        self._warnings: dict[str, tuple[str, str]] = {}
        self._shown: object = None
        self._dot = QLabel()
        self._hint = label("Drop photos here", "caption")
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.options = menu_button(f"Options for {name}", self._fill, "dots-horizontal", "quiet")
        self.options.setFixedSize(24, 20)
        self._attributes = Line(role="caption")
        title = row(self._dot, (Line(name, "heading"), 1), gap=TIGHT)
        self._words = row(title, row((self._attributes, 1), self.options, gap=0))
        self._words.setContentsMargins(TIGHT, 0, 0, 0)
        self._body = column(self._words, (self.grid, 1), (self._hint, 1), gap=0, margin=TIGHT)
        self.setLayout(self._body)
        DropTarget(self).dropped.connect(self._take)

    def refresh(self, is_compact: bool) -> None:
        """A compact row has its name beside its few photos, which leaves them more room."""
        workspace = self._workspace
        episode, advice = workspace.episode.current, workspace.insight.advice()
        photos, colour = episode.supports[self.name], workspace.colours.of(self.name)
        harmful = advice.harmful if advice else ()
        self._harm = {c.photo.path: c for c in harmful if c.photo.label == self.name}
        self._warnings = support_warnings(workspace.insight.health())
        marks = (self._harm, self._warnings)
        answers = sum(name == self.name for name in workspace.review.current.answers.values())
        answered = f"{counted(answers, 'answer')} on Label"
        self._hint.setText(answered if answers else "Drop photos here")
        shown = (photos, episode.queries, workspace.data.dataset, is_compact, colour, marks)
        if shown == self._shown:
            return
        self._shown = shown
        self._beside = beside = len(photos) if is_compact else 0
        direction = QBoxLayout.Direction
        self.setMinimumHeight(_COMPACT_HEIGHT if beside else _USUAL_HEIGHT)
        self._body.setDirection(direction.RightToLeft if beside else direction.TopToBottom)
        self._body.setStretch(0, int(bool(beside)))
        self._body.setAlignment(self._words, Qt.AlignmentFlag.AlignVCenter)
        self._words.setDirection(direction.TopToBottom if beside else direction.LeftToRight)
        self._words.setSpacing(0 if beside else GAP)
        self._words.setStretch(1, int(not beside))

        self._square_photo()
        attributes = dict.fromkeys(photo.attribute for photo in photos)
        self._is_mixed = len(attributes) > 1 and not beside
        note = coverage_note(episode, workspace.data.dataset, self.name)
        self._attributes.setText(", ".join(filter(None, attributes)) + (" only" if note else ""))
        self.setToolTip(tip(note))
        self._dot.setPixmap(icon("circle", colour).pixmap(13, 13))
        self.grid.set_photos(photos)
        self.grid.setVisible(bool(photos))
        self._hint.setVisible(not photos)
        if self.property("role") != (role := "card" if photos else "slot"):
            restyle(self, "role", role)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._square_photo()

    def _square_photo(self) -> None:
        width = min((self.height() - 2 * TIGHT - 2) * self._beside, self.width() // 2)
        self.grid.setMaximumWidth(width or 2**24 - 1)
        self.grid.setMinimumWidth(width)

    def _caption(self, photo: Photo) -> Caption:
        help = " · ".join(filter(None, (photo.label, photo.attribute)))
        if harm := self._harm.get(photo.path):
            help += f"\nIt looks like {harm.looks_like}." if harm.looks_like else ""
            help += f"\nRemoving it gives {harm.gain:+.1f} points on other photos."
        word, why = self._warnings.get(photo.path, ("", ""))
        help = f"{help}\n{why}".strip()
        return Caption(
            tag=photo.attribute if self._is_mixed else "",
            help=help,
            warning="Harms" if harm else word,
        )

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._rename()

    def _fill(self, menu: QMenu) -> None:
        add_item(menu, "Add photos…", partial(add_photos, self, self._workspace, self.name))
        episode, dataset = self._workspace.episode, self._workspace.data.dataset
        if dataset and (names := known_attributes(episode.current, dataset, self.name)):
            swaps = menu.addMenu("Swap supports to attribute")
            for name in names:
                swap = partial(swap_supports, dataset=dataset, label=self.name, attribute=name)
                add_item(swaps, name, partial(episode.edit, "swap supports", swap))
        add_item(menu, "Rename…", self._rename)
        add_item(menu, "Remove class", partial(self._workspace.episode.remove_class, self.name))

    def _rename(self) -> None:
        rename = partial(self._workspace.episode.rename_class, self.name)
        ask_name(
            self,
            "Rename class",
            "Auto and MCD read this name, so plain English helps.",
            self.name,
            rename,
        )

    def _take(self, dropped: Dropped) -> None:
        self._workspace.intake.add(dropped, self.name)


class Supports(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.rows: dict[str, ClassRow] = {}
        self._list = column(gap=6)
        help = "Drop photos here for a new class, or folders for one class each."
        self._hint = label("Drop folders here, one for each class.", "caption", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        add = button("New class", self._ask_name, "link", "plus", help)
        self.slot = box(
            column(None, row(None, add, None), self._hint, None, gap=0, margin=2), "slot"
        )
        DropTarget(self.slot).dropped.connect(workspace.intake.take_as_classes)
        self._area = scrolling(column((self._list, 1000), None, gap=0))
        self._heading = label("Supports", "heading", help=TERMS["supports"])
        self._inside = button("", self._look_inside, "inline")
        self._layout = column(
            row(self._heading, (Line("examples", "caption"), 1), self._inside),
            (self._area, 1),
            self.slot,
            gap=GAP - 2,
        )
        self.setLayout(self._layout)

    def refresh(self) -> None:
        supports = self._workspace.episode.current.supports
        if list(supports) != list(self.rows):
            self._arrange(list(supports))
        most = max(map(len, supports.values()), default=0)
        for shown in self.rows.values():
            shown.refresh(is_compact=most <= 2)
        views = self._workspace.insight.support_views()
        self._inside.setVisible(bool(views and (views.attention or views.clouds)))
        self._inside.setText("Attention" if views and views.attention else "Generated")
        self._area.setVisible(bool(supports))
        self._hint.setVisible(not supports)
        self._layout.setStretchFactor(self.slot, 0 if supports else 1)
        share = min(0.38, 0.175 + 0.05 * (most or 3))
        self.setFixedWidth(max(168, round(share * (self.parentWidget() or self).width())))

    def _arrange(self, names: list[str]) -> None:
        for name, shown in self.rows.items():
            self._list.removeWidget(shown)
            if name not in names:
                shown.hide()
                shown.deleteLater()
        self.rows = {name: self.rows.get(name) or ClassRow(self._workspace, name) for name in names}
        for shown in self.rows.values():
            self._list.addWidget(shown, 1)

    def _look_inside(self) -> None:
        if views := self._workspace.insight.support_views():
            show_all_supports(self, self._workspace, views)

    def _ask_name(self) -> None:
        text = "Name it, then drop its example photos on it."
        ask_name(self, "New class", text, "", self._workspace.episode.new_class)
