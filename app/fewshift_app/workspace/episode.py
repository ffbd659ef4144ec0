"""The episode on screen, and the history of its edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from fewshift.data.dataset import Photo
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift_app.workspace.prompts import Prompts

T = TypeVar("T")
_UNDO_LIMIT = 500


@dataclass(frozen=True)
class _State:
    episode: Episode = field(default_factory=Episode)
    index: int | None = None
    name: str = ""
    is_edited: bool = False


class Change(QUndoCommand, Generic[T]):
    """A step of the history that swaps one value for another."""

    def __init__(self, text: str, show: Callable[[T], None], old: T, new: T) -> None:
        super().__init__(text)
        self._show, self._old, self._new = show, old, new

    def redo(self) -> None:
        self._show(self._new)

    def undo(self) -> None:
        self._show(self._old)


class EditedEpisode(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, prompts: Prompts) -> None:
        super().__init__(parent)
        self._prompts = prompts
        self._state = _State()
        self.history = QUndoStack(self)
        self.history.setUndoLimit(_UNDO_LIMIT)

    @property
    def current(self) -> Episode:
        return self._state.episode

    @property
    def index(self) -> int | None:
        """Its place among the sampled episodes, or None if it was made by hand."""
        return self._state.index

    @property
    def title(self) -> str:
        name = self._state.name if self.index is None else f"Episode {self.index + 1:,}"
        return name + ", edited" * self.is_edited if name else "Your episode"

    @property
    def is_edited(self) -> bool:
        return self._state.is_edited

    def show(self, text: str, episode: Episode, index: int | None = None, name: str = "") -> None:
        """Replace the episode. ``text`` completes the menu item "Undo …"."""
        state = _State(episode, index, name)
        if self._state == _State() and not self.history.count():
            self._show(state)
        elif state != self._state:
            self.history.push(Change(text, self._show, self._state, state))

    def edit(self, text: str, change: Callable[[Episode], Episode]) -> None:
        """Apply any function of `fewshift.episodes.edits` as one step that can be undone."""
        try:
            episode = change(self.current)
        except FewshiftError as error:
            self._prompts.refuse(str(error))
            return
        if episode != self.current:
            state = replace(self._state, episode=episode, is_edited=True)
            self.history.push(Change(text, self._show, self._state, state))

    def move(self, photos: Sequence[Photo], place: Place) -> None:
        self.edit("move photos", lambda episode: edits.move_photos(episode, photos, place))

    def remove(self, photos: Sequence[Photo], places: Sequence[Place] = ()) -> None:
        """Take photos from ``places``, or from wherever they are."""

        def without(episode: Episode) -> Episode:
            for place in places or (*episode.supports, None):
                episode = edits.remove_photos(episode, photos, place)
            return episode

        self.edit("remove photos", without)

    def new_class(self, name: str = "", photos: Sequence[Photo] = ()) -> None:
        self.edit("new class", lambda episode: edits.new_class(episode, name, photos))

    def rename_class(self, old: str, new: str) -> None:
        self.edit("rename class", lambda episode: edits.rename_class(episode, old, new))

    def remove_class(self, name: str) -> None:
        self.edit("remove class", lambda episode: edits.remove_class(episode, name))

    def clear(self) -> None:
        self.show("new episode", Episode())

    def _show(self, state: _State) -> None:
        self._state = state
        self.changed.emit()
