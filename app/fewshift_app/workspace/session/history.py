"""The edits that can be undone, which stay true when their photos move."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from PySide6.QtCore import QObject
from PySide6.QtGui import QUndoCommand, QUndoStack

from fewshift.projects.moves import Moves

T = TypeVar("T")
_UNDO_LIMIT = 500


class History(QUndoStack):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.setUndoLimit(_UNDO_LIMIT)
        self.moves: list[Moves] = []
        """Oldest first. A step catches up with them when it is next undone or redone."""

    def swap(
        self, text: str, show: Callable[[T], None], old: T, new: T, follow: Callable[[Moves, T], T]
    ) -> None:
        """Show ``new`` in place of ``old``. ``follow`` gives either one its photos' new paths."""
        self.push(_Swap(text, show, (old, new), follow, self.moves))

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        """The edits made within are undone together."""
        self.beginMacro(text)
        try:
            yield
        finally:
            self.endMacro()

    def forget(self) -> None:
        self.clear()
        self.moves = []


class _Swap(QUndoCommand, Generic[T]):
    def __init__(
        self,
        text: str,
        show: Callable[[T], None],
        values: tuple[T, T],
        follow: Callable[[Moves, T], T],
        moves: list[Moves],
    ) -> None:
        super().__init__(text)
        self._show, self._values, self._follow = show, values, follow
        self._moves, self._followed = moves, len(moves)

    def undo(self) -> None:
        self._show(self._up_to_date()[0])

    def redo(self) -> None:
        self._show(self._up_to_date()[1])

    def _up_to_date(self) -> tuple[T, T]:
        for moves in self._moves[self._followed :]:
            old, new = self._values
            self._values = self._follow(moves, old), self._follow(moves, new)
        self._followed = len(self._moves)
        return self._values
