"""Reading images from files, and the search for images in folders."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from fewshift.data.names import natural_key
from fewshift.data.reader import FORMATS, NOT_READ, Unreadable, decode, is_dicom, suffix_of
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.file_index import access_problem, open_file

TIFF_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"}
_WEB_FORMATS = [name for name in FORMATS if name in {"JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF"}]
_IMAGE_SUFFIXES = {
    *(suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS),
    *(".mpo", ".eps", ".jxl", ".svg", *TIFF_SUFFIXES, *NOT_READ),
}
_NOT_IMAGES = {".txt", ".json", ".xml", ".csv", ".xmp", ".aae", ".thm", ".bak", ".tmp", ".part"}
_CLUTTER = {
    "__macosx",
    "__pycache__",
    "@eadir",
    "$recycle.bin",
    "#recycle",
    "system volume information",
    "lost+found",
}
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_JPEG_END = b"\xff\xd9"
_SHORTENED_JPEG_BYTES = (2**17, 2**26)


class UnreadableImage(FewshiftError):
    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(os.fspath(path), reason)  # Both, so that it survives pickling.
        self.path = os.fspath(path)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


def read_image(path: str | Path, size: int | None = None) -> Image.Image:
    """The first frame as upright sRGB, with transparency on white.

    With ``size``, a large image may come at a fraction of its resolution that keeps both sides
    at least that long. The caller resizes.
    """
    try:
        with open_file(path) as file:
            return decode_image(file, path, size)
    except OSError as error:
        raise UnreadableImage(path, access_problem(error)) from error


def decode_image(file: BinaryIO, path: str | Path, size: int | None = None) -> Image.Image:
    """`read_image` for a file that is already open."""
    try:
        return decode(file, os.fspath(path), size)
    except Unreadable as error:
        raise UnreadableImage(path, str(error)) from error


def require_decodable(file: BinaryIO, path: str | Path) -> None:
    """Raise what `decode_image` would, in a tenth of the time for a large JPEG.

    Between markers, libjpeg accepts any data. So if the first marker after the headers is the end
    of the image, only the headers are left to try.
    """
    least, most = _SHORTENED_JPEG_BYTES
    is_large_jpeg = file.read(3) == b"\xff\xd8\xff" and least < file.seek(0, os.SEEK_END) < most
    file.seek(0)
    if is_large_jpeg:
        data = file.read()
        file = io.BytesIO(data)
        with suppress(Exception):  # Decoding the whole file will name the fault.
            JpegImageFile(file)
            marker = _JPEG_MARKER.search(data, file.tell())
            if marker and marker.group() == _JPEG_END:
                file = io.BytesIO(data[: file.tell()] + _JPEG_END)
        file.seek(0)
    decode_image(file, path, size=1)


def find_images(paths: Iterable[str | Path]) -> list[str]:
    """The given files, and the images at any depth of the given folders, in natural order."""
    found: list[str] = []
    for path in map(str, paths):
        if Path(path).is_dir():
            found += (image for _, images in walk_images(path) for image in images)
        elif not Path(path).exists():
            raise FewshiftError(f"{path} does not exist. Check the spelling of the path.")
        elif not _is_system_file(Path(path).name):
            found.append(path)
    return found


def walk_images(
    root: str, context: JobContext = QUIET
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each folder under ``root``, as the names that lead to it, with the images directly in it."""
    real_root = Path(root).resolve()
    pending: list[tuple[str, tuple[str, ...], set[Path]]] = [(root, (), set(real_root.parents))]
    followed: set[Path] = set()
    while pending:
        context.check()
        folder, names, above = pending.pop()
        real = Path(folder).resolve()
        if real in above:
            continue
        if Path(folder).is_symlink():
            # Folders that all link to each other would otherwise be walked in every order.
            link = Path(folder).parent.resolve() / Path(folder).name
            if link in followed or (names and _is_walked_anyway(real, real_root)):
                continue
            followed.add(link)
        images, folders = _list_folder(folder)
        yield names, images
        pending += ((entry.path, (*names, entry.name), above | {real}) for entry in folders[::-1])


def _is_walked_anyway(folder: Path, root: Path) -> bool:
    return folder.is_relative_to(root) and not any(map(is_clutter, folder.relative_to(root).parts))


def _list_folder(folder: str) -> tuple[list[str], list[os.DirEntry[str]]]:
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not is_clutter(entry.name)]
    except OSError as error:
        raise FewshiftError(f"Cannot open {folder}: {access_problem(error)}.") from error
    images, folders = [], []
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
            folders.append(entry)
        elif has_image_suffix(entry.name) or _is_unnamed_image(entry.path):
            images.append(entry.path)
    return images, folders


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _CLUTTER


def _is_system_file(name: str) -> bool:
    return name.startswith("._") or name.casefold() in {".ds_store", "thumbs.db", "desktop.ini"}


def has_image_suffix(name: str) -> bool:
    return suffix_of(name) in _IMAGE_SUFFIXES


def _is_unnamed_image(path: str) -> bool:
    """Browsers save images as ``download`` or ``photo.jpg_large``, and scanners as ``IM0001``."""
    if suffix_of(path) in _NOT_IMAGES:
        return False
    try:
        with open_file(path) as file:
            start = file.read(132)
    except OSError:
        return False
    tests = (Image.OPEN[name][1] for name in _WEB_FORMATS)
    return is_dicom(start) or any(
        accepts is not None and accepts(start) is True for accepts in tests
    )
