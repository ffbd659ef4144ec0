"""Drag and drop, and the clipboard, which carries the same data."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt, Signal
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.states import restyle
from fewshift_app.workspace.intake import Dropped


class PhotosData(QMimeData):
    """Photos dragged within the window. It has no file addresses, so no file manager moves them."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        super().__init__()
        self.photos = photos
        self.setData("application/x-fewshift-photos", b"")


def is_droppable(data: QMimeData) -> bool:
    has_files = any(url.isLocalFile() for url in data.urls())
    return isinstance(data, PhotosData) or has_files or data.hasImage()


def read_drop(data: QMimeData) -> Dropped:
    if isinstance(data, PhotosData):
        return Dropped(photos=data.photos)
    paths = [url.toLocalFile() for url in data.urls() if url.isLocalFile()]
    # A browser sends its pixels along with a temporary file, which would not last.
    if paths and not (data.hasImage() and Path(paths[0]).is_relative_to(tempfile.gettempdir())):
        return Dropped(paths=paths)
    return Dropped(image=QImage(data.imageData()))


class DropTarget(QObject):
    """Makes a widget take drops, and light up under one."""

    dropped = Signal(object)

    def __init__(self, widget: QWidget, *, from_inside: bool = True) -> None:
        super().__init__(widget)
        self._from_inside = from_inside
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.DragLeave and isinstance(watched, QWidget):
            restyle(watched, "dropping", False)
        if not isinstance(event, QDropEvent) or not isinstance(watched, QWidget):
            return False
        data = event.mimeData()
        if not is_droppable(data) or (isinstance(data, PhotosData) and not self._from_inside):
            return False
        # Never accept a move: the source would then delete the user's file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if kind != QEvent.Type.DragMove:
            restyle(watched, "dropping", kind == QEvent.Type.DragEnter)
        if kind == QEvent.Type.Drop:
            self.dropped.emit(read_drop(data))
        return True
