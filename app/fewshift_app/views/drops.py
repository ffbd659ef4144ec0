"""Drag and drop, and the clipboard, which carries the same data."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QByteArray, QDir, QEvent, QMimeData, QObject, QSysInfo, Qt, QUrl, Signal
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.states import restyle
from fewshift_app.workspace.project.finding import Dropped


class PhotosData(QMimeData):
    """Photos dragged within the window. It has no file addresses, so no file manager moves them."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        super().__init__()
        self.photos = photos
        self.setData("application/x-fewshift-photos", b"")


def is_droppable(data: QMimeData) -> bool:
    return isinstance(data, PhotosData) or data.hasImage() or any(map(_is_at_hand, data.urls()))


def read_drop(data: QMimeData) -> Dropped:
    if isinstance(data, PhotosData):
        return Dropped(photos=data.photos)
    urls = [*filter(_is_at_hand, data.urls())]
    paths = [_local_path(url) for url in urls if url.isLocalFile()]
    # A browser sends its pixels along with a temporary file, which would not last.
    if paths and not (data.hasImage() and _is_temporary(paths[0])):
        return Dropped(paths=paths)
    if data.hasImage():
        return Dropped(image=QImage(data.imageData() or QImage()))
    return Dropped(
        image=QImage.fromData(QByteArray.fromBase64(urls[0].path().partition(",")[2].encode()))
    )


def _is_at_hand(url: QUrl) -> bool:
    """A web address is not: nothing is fetched. Image searches put the picture in the address."""
    return url.isLocalFile() or (url.scheme() == "data" and url.path().startswith("image/"))


def _local_path(url: QUrl) -> str:
    """Qt would take ``file://localhost/`` for a network share."""
    if url.host() in ("localhost", QSysInfo.machineHostName().lower()) and os.name != "nt":
        return url.path()
    return QDir.toNativeSeparators(url.toLocalFile())


def _is_temporary(path: str) -> bool:
    return Path(path).resolve().is_relative_to(Path(tempfile.gettempdir()).resolve())


class DropTarget(QObject):
    """Makes a widget take drops, and light up under one."""

    dropped = Signal(object)
    entered = Signal()

    def __init__(
        self, widget: QWidget, *, from_inside: bool = True, from_outside: bool = True
    ) -> None:
        super().__init__(widget)
        self._from_inside, self._from_outside = from_inside, from_outside
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.DragLeave and isinstance(watched, QWidget):
            restyle(watched, "dropping", False)
        if not isinstance(event, QDropEvent) or not isinstance(watched, QWidget):
            return False
        data = event.mimeData()
        is_wanted = self._from_inside if isinstance(data, PhotosData) else self._from_outside
        if not (is_wanted and is_droppable(data)):
            return False
        # Never accept a move: the source would then delete the user's file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if kind != QEvent.Type.DragMove:
            restyle(watched, "dropping", kind == QEvent.Type.DragEnter)
        if kind == QEvent.Type.DragEnter:
            self.entered.emit()
        if kind == QEvent.Type.Drop:
            self.dropped.emit(read_drop(data))
        return True
