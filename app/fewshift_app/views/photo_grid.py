"""A grid of photos that shares the workspace's selection, and that they can be dragged from."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import (
    QContextMenuEvent,
    QDrag,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
)
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from fewshift.data.dataset import Photo
from fewshift.episodes.edits import Place
from fewshift_app.views.drops import PhotosData
from fewshift_app.views.photo_view import fill_move_menu, open_viewer
from fewshift_app.views.search_bar import SearchBar
from fewshift_app.views.tagging import ask_tag
from fewshift_app.widgets.grid_model import GridModel, Index
from fewshift_app.widgets.parts import add_item
from fewshift_app.widgets.shortening import names_in
from fewshift_app.widgets.tiles import LINE_HEIGHT, Caption, paint_photo, paint_tile
from fewshift_app.widgets.wording import native
from fewshift_app.workspace import Workspace

_PADDING = 4
_SCROLL_BAR = 10
_SEARCH_HEIGHT = 40
_ARROWS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down)
_PAGING = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown, Qt.Key.Key_Home, Qt.Key.Key_End)


class _Delegate(QStyledItemDelegate):
    def __init__(self, grid: "PhotoGrid") -> None:
        super().__init__(grid)
        self._grid = grid

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        self._grid.paint_cell(painter, QRectF(option.rect), index)


class _Spacer(QHeaderView):
    def sizeHint(self) -> QSize:
        return QSize(0, _SEARCH_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        event.accept()


class PhotoGrid(QTableView):
    """Tiles grow, within ``sides``, as far as still lets all of them fit.

    ``lines`` is how many lines of a caption go under each photo.
    """

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        caption: Callable[[Photo], Caption],
        *,
        lines: int = 2,
        sides: tuple[int, int] = (96, 260),
    ) -> None:
        super().__init__()
        self._workspace, self._sides = workspace, sides
        self._caption_height = lines * LINE_HEIGHT
        self.places: Sequence[Place] = ()
        """Where in the episode these photos are; Delete removes them from there."""
        self.add_own_items: Callable[[QMenu], object] = lambda _: None
        """What comes first in the photos' menu."""
        self._unranked: Sequence[Photo] = ()
        self.search_bar: SearchBar | None = None
        """Made when it is first wanted."""
        self._ordered_by: object = None
        self._anchor = 0
        self._pressed: QPoint | None = None
        self.setHorizontalHeader(_Spacer(Qt.Orientation.Horizontal))
        self._model = GridModel(self, caption)
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(sides[0] + 2 * _PADDING, sides[0] + 2 * _PADDING)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.hide()
            header.setMinimumSectionSize(1)
        workspace.thumbnails.loaded.connect(self.refresh)
        workspace.selection.changed.connect(self.refresh)

    @property
    def photos(self) -> Sequence[Photo]:
        """As shown. A search reorders them, and hides none."""
        return self._model.photos

    def caption_of(self, place: int) -> Caption:
        return self._model.caption(self.photos[place])

    def centre_of(self, place: int) -> QPoint:
        return self.visualRect(self._model.index_at(place)).center()

    def set_photos(self, photos: Sequence[Photo]) -> None:
        if photos != self._unranked:
            self._unranked = photos
            if self.search_bar:
                self.search_bar.set_photos(photos)
            else:
                self._fit(photos)
        self.refresh()

    def keep_search_open(self) -> None:
        """For a grid that has the room. Any other shows its search field when asked."""
        self._open_search().keep()

    def start_search(self) -> None:
        field = self._open_search().field
        field.setFocus()
        field.selectAll()

    def find_similar(self, photo: Photo) -> None:
        self._open_search().find_similar(photo)

    def _open_search(self) -> SearchBar:
        if self.search_bar is None:
            self.search_bar = SearchBar(self, self._workspace, self._unranked)
            self.search_bar.changed.connect(self._reorder)
            self.search_bar.closed.connect(self._close_search)
        self._show_search(self.search_bar, True)
        return self.search_bar

    def _close_search(self) -> None:
        if bar := self.search_bar:
            self.setFocus()
            self._show_search(bar, bar.is_kept)

    def _show_search(self, bar: SearchBar, is_shown: bool) -> None:
        # A table keeps room only for its headers, so an empty one lies under the bar.
        self.horizontalHeader().setVisible(is_shown)
        bar.setVisible(is_shown)
        bar.raise_()
        self.updateGeometries()
        self._fit(self.photos)

    def _reorder(self) -> None:
        if (bar := self.search_bar) is None:
            return
        if bar.photos != self.photos:
            self._fit(bar.photos)
        if (search := bar.search) is not self._ordered_by and (not search or search.ranked):
            self._ordered_by = search
            self.scrollToTop()

    @property
    def _search_height(self) -> int:
        return _SEARCH_HEIGHT if self.search_bar and not self.search_bar.isHidden() else 0

    def updateGeometries(self) -> None:
        super().updateGeometries()
        if bar := self.search_bar:
            bar.setGeometry(0, 0, self.viewport().width(), _SEARCH_HEIGHT)

    def scroll_to(self, photo: Photo) -> None:
        if photo in self.photos:
            self.updateGeometries()
            self.scrollTo(self._model.index_at(self.photos.index(photo)))

    def refresh(self) -> None:
        self.viewport().update()

    def paint_cell(self, painter: QPainter, cell: QRectF, index: Index) -> None:
        place = self._model.place(index)
        if place is None:
            return
        photo = self.photos[place]
        frame = cell.adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING - self._caption_height)
        image = self._workspace.thumbnails.get(photo.path, frame.width() * self.devicePixelRatio())
        painter.save()
        paint_tile(
            painter,
            frame,
            image,
            self.caption_of(place),
            photo in self._workspace.selection,
            names_in(self),
        )
        painter.restore()

    def _fit(self, photos: Sequence[Photo]) -> None:
        smallest, largest = (side + 2 * _PADDING for side in self._sides)
        width, height = self.width(), self.height() - 1 - self._search_height
        count = max(1, len(photos))

        def fitting_cell(columns: int) -> int:
            rows = -(-count // columns)
            return min(largest, width // columns, height // rows - self._caption_height)

        cell = max(map(fitting_cell, range(1, max(1, width // smallest) + 1)))
        if fits := cell >= smallest:
            columns = max(1, width // cell)
        else:
            # One column of photos that are taller than the grid would never show a whole one.
            fewest = 2 if count > 1 and width + self._caption_height > height else 1
            columns = max(fewest, (width - _SCROLL_BAR) // smallest)
            cell = max(1, (width - _SCROLL_BAR) // columns)
        if photos is not self.photos or columns != self._model.columns:
            self._model.fold(photos, columns)
        spread = min(width // columns, cell * 5 // 4) if fits and self._caption_height else cell
        self.horizontalHeader().setDefaultSectionSize(spread)
        self.verticalHeader().setDefaultSectionSize(cell + self._caption_height)
        self.verticalScrollBar().setSingleStep(cell // 4)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit(self.photos)
        super().resizeEvent(event)

    def _place_at(self, point: QPoint) -> int | None:
        return self._model.place(self.indexAt(point))

    def _select(self, place: int, modifiers: Qt.KeyboardModifier) -> None:
        selection = self._workspace.selection
        if modifiers & Qt.KeyboardModifier.ShiftModifier:
            low, high = sorted((self._anchor, place))
            selection.set(self.photos[low : high + 1])
            return
        self._anchor = place
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            selection.toggle(self.photos[place])
        else:
            selection.set([self.photos[place]])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, selection = event.position().toPoint(), self._workspace.selection
        place, self._pressed = self._place_at(point), None
        if place is None:
            selection.clear()
            return
        self.setCurrentIndex(self._model.index_at(place))
        # A press on a selected photo may begin a drag of them all; the release decides.
        if event.modifiers() or self.photos[place] not in selection:
            self._select(place, event.modifiers())
        if event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            self._pressed = point

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        if pressed and (place := self._place_at(pressed)) is not None:
            self._select(place, event.modifiers())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        selection = self._workspace.selection
        if self._pressed is None or selection.current is None:
            return
        moved = (event.position().toPoint() - self._pressed).manhattanLength()
        if moved < QApplication.startDragDistance():
            return
        self._pressed = None
        ghost = QPixmap(64, 64)
        ghost.fill(Qt.GlobalColor.transparent)
        with QPainter(ghost) as painter:
            image = self._workspace.thumbnails.get(selection.current.path, 64)
            paint_photo(painter, QRectF(ghost.rect()), image)
        drag = QDrag(self.window())
        drag.setMimeData(PhotosData(selection.photos))
        drag.setPixmap(ghost)
        drag.setHotSpot(ghost.rect().center())
        drag.exec(Qt.DropAction.CopyAction)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (place := self._place_at(event.position().toPoint())) is not None:
            open_viewer(self, self._workspace, self.photos, place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        selection, key = self._workspace.selection, event.key()
        if event.matches(QKeySequence.StandardKey.SelectAll):
            selection.set(self.photos)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and self.places:
            self._workspace.episode.remove(selection.photos, self.places)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.photos:
            open_viewer(
                self, self._workspace, self.photos, self._model.place(self.currentIndex()) or 0
            )
        elif key in (*_ARROWS, *_PAGING):
            super().keyPressEvent(event)
            if (place := self._model.place(self.currentIndex())) is not None:
                self._select(place, event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        else:
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        workspace, place = self._workspace, self._model.place(self.currentIndex())
        if place is None or workspace.selection.current is None:
            return
        menu = QMenu(self.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.add_own_items(menu)
        add_item(
            menu, "Open at full size", partial(open_viewer, self, workspace, self.photos, place)
        )
        self._add_search_items(menu, place)
        fill_move_menu(workspace, menu.addMenu("Move to" if self.places else "Add to"))
        add_item(menu, "Tag with an attribute…", partial(ask_tag, self, workspace))
        if self.places:
            remove = partial(workspace.episode.remove, workspace.selection.photos, self.places)
            add_item(menu, "Remove from the episode", remove)
        menu.popup(event.globalPos())

    def _add_search_items(self, menu: QMenu, place: int | None) -> None:
        if place is not None:
            add_item(menu, "Find similar", partial(self.find_similar, self.photos[place]))
        add_item(menu, f"Search by words…\t{native('Ctrl+F')}", self.start_search)
