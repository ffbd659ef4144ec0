"""The one image reader, and the search for images in folders."""

import errno
import functools
import io
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from fewshift.data.names import natural_key
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.file_index import access_problem, open_file

MAX_PIXELS = 400_000_000

pi_heif.register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

# EPS runs Ghostscript, and IPTC can wrap EPS. Pillow recognises the others but cannot decode them.
_NEVER_OPENED = {"EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
_FORMATS = [name for name in Image.ID if name not in _NEVER_OPENED]
_WEB_FORMATS = [name for name in _FORMATS if name in {"JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF"}]
# Pillow would open some of these as TIFF and return only the small preview inside.
_CAMERA_RAW = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"}
_IMAGE_SUFFIXES = {
    *(suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS),
    *(".mpo", ".eps", ".jxl", ".svg", *_CAMERA_RAW),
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
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_JPEG_END = b"\xff\xd9"
_SHORTENED_JPEG_BYTES = (2**17, 2**26)
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"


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
    if _suffix(os.fspath(path)) in _CAMERA_RAW:
        raise UnreadableImage(path, "it is a camera raw file; export it as JPEG")
    try:
        image = Image.open(file, formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if size is not None and image.format in {"JPEG", "MPO"}:
            image.draft(None, (size, size))
        image.load()
        return upright_rgb(image, size)
    except Image.DecompressionBombError:
        raise UnreadableImage(path, _TOO_LARGE) from None
    except UnidentifiedImageError:
        file.seek(0)
        raise UnreadableImage(path, _what_else(file.read(1024))) from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise nearly every type on damaged data.
        if isinstance(error, OSError) and error.errno not in {None, errno.EINVAL}:
            raise  # The disk failed, not the content. EINVAL is a seek to a damaged offset.
        raise UnreadableImage(path, "it is truncated or damaged; copy it again") from error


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


def upright_rgb(image: Image.Image, size: int | None = None) -> Image.Image:
    turn, rgb = _turn_upright(image), _in_srgb(image, size)
    rgb.info = {}  # A stale orientation would turn a saved copy twice.
    return rgb if turn is None else rgb.transpose(turn)


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also rewrites the tags, which fails on many real cameras' files.
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):
        return None


def _in_srgb(image: Image.Image, size: int | None) -> Image.Image:
    """Phones save Display P3 and cameras Adobe RGB, which look dull if taken for sRGB."""
    mode, profile = "CMYK" if image.mode == "CMYK" else "RGB", image.info.get("icc_profile")
    transform = _to_srgb(profile, mode) if isinstance(profile, bytes) else None
    if transform is None:
        return _as_rgb(image)
    pixels = image if mode == "CMYK" else _as_rgb(image)
    if size is not None:  # The transform costs more for each pixel than decoding does.
        pixels = pixels.reduce(max(1, min(pixels.size) // (2 * size)))
    return transform.apply(pixels)


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Nothing for a profile that is sRGB already, damaged, or for other channels."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in (source.profile.profile_description or "").lower():
            return None
        target, shared = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE  # Among threads.
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=shared)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _as_8_bit(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    cutout = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(cutout, mask=cutout)
    return white


def _as_8_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey by the smallest usual depth that holds it, so 12 bits in 16 are not dark."""
    levels = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    levels -= min(levels.min(), 0)
    top = float(levels.max())
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if top < 2**bits - 0.5), top)
    return Image.fromarray(np.rint(levels * (255 / white)).clip(0, 255).astype(np.uint8))


def _what_else(start: bytes) -> str:
    text = start.lower()
    if not start:
        return "the file is empty"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run “git lfs pull”"
    if b"<html" in text or b"<!doctype html" in text:
        return "it is a web page; download the image itself"
    if b"<svg" in text or start.startswith((b"%!PS", b"%PDF", b"\xc5\xd0\xd3\xc6")):
        return "it is a vector drawing; export it as PNG"
    if start.startswith((b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")) or b"ftyphei" in start:
        return "it is truncated or damaged; copy it again"
    return "it is damaged, or not in a known image format; save it as JPEG or PNG"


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
    return _suffix(name) in _IMAGE_SUFFIXES


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _is_unnamed_image(path: str) -> bool:
    """Browsers save images as ``download`` or ``photo.jpg_large``."""
    if _suffix(path) in _NOT_IMAGES:
        return False
    try:
        with open_file(path) as file:
            start = file.read(16)
    except OSError:
        return False
    tests = (Image.OPEN[name][1] for name in _WEB_FORMATS)
    return any(accepts is not None and accepts(start) is True for accepts in tests)
