"""Which picture each of the project's paths stands for."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fewshift.projects.pictures import Pictures, with_digests
from fewshift.projects.reconciling import Reconciled
from fewshift.storage.file_index import read_digest


class KnownPictures(QObject):
    changed = Signal()
    outdated = Signal()
    """A file holds another picture than is recorded."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.restore(Pictures())

    def restore(self, pictures: Pictures) -> None:
        self.current = pictures
        self.unreadable: frozenset[str] = frozenset()
        self._copies: Mapping[int, list[str]] = {}
        self._answered_early: dict[str, int] = {}

    def adopt(self, checked: Reconciled) -> None:
        before = self.current
        self.current = with_digests(checked.project.pictures, self._answered_early)
        self.unreadable, self._copies = checked.unreadable, checked.copies
        self._answered_early = {}
        if self.current is not before:
            self.changed.emit()

    def vouch_for(self, path: str) -> bool:
        """Whether an answer given now is about the recorded picture."""
        known = self.current.digests.get(path)
        if path in self.unreadable or (now := read_digest(Path(path))) in (None, known):
            return True
        if known is None and now is not None:
            self._answered_early[path] = now
            self.current = with_digests(self.current, {path: now})
            return True
        self.outdated.emit()
        return False

    def copies_of(self, path: str) -> list[str]:
        return self._copies.get(self.current.digests.get(path, 0), [])
