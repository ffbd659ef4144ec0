"""Photos for display, decoded off the GUI thread when they are first painted."""

import os
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from fewshift.storage.stamps import stamp_of

_Key = tuple[str, int]
_SIDES = (128, 256, 512, 1024, 8192)
_MOST_BYTES = 2**28
_MOST_WAITING = 600
_THREADS = min(4, os.cpu_count() or 1)


class Thumbnails(QObject):
    loaded = Signal(str)
    outdated = Signal()
    """A photo that was shown has changed on disk."""
    _decoded = Signal(object)
    _compared = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._images: OrderedDict[_Key, QImage] = OrderedDict()
        self._stamps: dict[_Key, object] = {}
        self._bytes = 0
        self._waiting: dict[_Key, None] = {}
        self._running: set[_Key] = set()
        self._pool: ThreadPoolExecutor | None = ThreadPoolExecutor(_THREADS)
        self._decoded.connect(self._store)
        self._compared.connect(self._drop)

    def get(self, path: str, side: float) -> QImage | None:
        """The photo at about ``side`` pixels, or the best at hand until `loaded` says it is there.

        The image is null if the file cannot be read.
        """
        key = (path, next((size for size in _SIDES if size >= side), _SIDES[-1]))
        if key in self._images:
            self._images.move_to_end(key)
            return self._images[key]
        if key not in self._running:
            self._waiting.pop(key, None)
            self._waiting[key] = None
            if len(self._waiting) > _MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]
            self._start()
        others = (self._images.get((path, size)) for size in reversed(_SIDES))
        return next((image for image in others if image is not None), None)

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def forget(self) -> None:
        self._images.clear()
        self._stamps.clear()
        self._bytes = 0

    def look_for_changes(self) -> None:
        def compare(stamps: dict[_Key, object]) -> None:
            self._compared.emit([key for key in stamps if _stamp(key[0]) != stamps[key]])

        if self._pool:
            self._pool.submit(compare, dict(self._stamps))

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None

    def _start(self) -> None:
        # Newest first: after a long scroll, those are the photos in view.
        while self._pool and self._waiting and len(self._running) < 2 * _THREADS:
            key, _ = self._waiting.popitem()
            self._running.add(key)
            self._pool.submit(self._decode, key)

    def _decode(self, key: _Key) -> None:
        image, stamp = QImage(), _stamp(key[0])
        try:
            image = _read(*key)
        finally:
            self._decoded.emit((key, image, stamp))

    def _store(self, decoded: tuple[_Key, QImage, object]) -> None:
        key, image, stamp = decoded
        self._running.discard(key)
        self._images[key], self._stamps[key] = image, stamp
        self._bytes += image.sizeInBytes()
        while self._bytes > _MOST_BYTES and len(self._images) > 1:
            self._remove(next(iter(self._images)))
        self._start()
        self.loaded.emit(key[0])

    def _drop(self, changed: list[_Key]) -> None:
        for key in self._images.keys() & changed:
            self._remove(key)
            self.loaded.emit(key[0])
        if changed:
            self.outdated.emit()

    def _remove(self, key: _Key) -> None:
        self._bytes -= self._images.pop(key).sizeInBytes()
        del self._stamps[key]


def _stamp(path: str) -> object:
    try:
        return stamp_of(path)
    except (OSError, ValueError):
        return None


def _read(path: str, side: int) -> QImage:
    from fewshift.data.images import read_image

    photo = read_image(path, side)
    longest = min(side * 3 // 2, _SIDES[-1])
    photo.thumbnail((longest, longest))
    pixels = photo.tobytes()
    view = QImage(pixels, *photo.size, 3 * photo.width, QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)
