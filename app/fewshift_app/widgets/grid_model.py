"""Any number of photos, folded into the rows and columns of a table."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar, overload

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from fewshift.data.dataset import Photo
from fewshift_app.widgets.tiles import Caption
from fewshift_app.widgets.wording import tip

Index = QModelIndex | QPersistentModelIndex
Key = TypeVar("Key")
_ROOT = QModelIndex()


class LazyPhotos(Sequence[Photo], Generic[Key]):
    """Each photo is made from its key only when it is asked for."""

    def __init__(self, keys: Sequence[Key], photo: Callable[[Key], Photo]) -> None:
        self._keys, self._photo = keys, photo

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, place: int) -> Photo: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Photo]: ...
    def __getitem__(self, place: int | slice) -> Photo | Sequence[Photo]:
        if isinstance(place, slice):
            return LazyPhotos(self._keys[place], self._photo)
        return self._photo(self._keys[place])


class GridModel(QAbstractTableModel):
    """A table, because a list view lays out every item and a table only those in view."""

    def __init__(self, parent: QObject, caption: Callable[[Photo], Caption]) -> None:
        super().__init__(parent)
        self.caption = caption
        self.photos: Sequence[Photo] = ()
        self.columns = 1

    def fold(self, photos: Sequence[Photo], columns: int) -> None:
        self.beginResetModel()
        self.photos, self.columns = photos, columns
        self.endResetModel()

    def place(self, index: Index) -> int | None:
        place = index.row() * self.columns + index.column()
        return place if index.isValid() and place < len(self.photos) else None

    def index_at(self, place: int) -> QModelIndex:
        return self.index(*divmod(place, self.columns))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return -(-len(self.photos) // self.columns)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return self.columns

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        roles = Qt.ItemDataRole
        place = self.place(index)
        if place is None or role not in (roles.AccessibleTextRole, roles.ToolTipRole):
            return None
        caption = self.caption(self.photos[place])
        return tip(caption.help or caption.spoken) if role == roles.ToolTipRole else caption.spoken
