"""Data sets listed in a table, one row per photo."""

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from fewshift.data.assembly import Entry, Listing
from fewshift.data.columns import (
    NoLabels,
    assign_roles,
    classes_marked,
    find_header,
    one_hot_columns,
)
from fewshift.data.dataset import Skipped
from fewshift.data.images import has_image_suffix, is_clutter
from fewshift.data.names import (
    clean_name,
    from_spreadsheet_text,
    is_container,
    listing,
    split_in,
    split_named,
)
from fewshift.data.tables import UNCLOSED, Row, readings, width
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_HEAD_ROWS = 60
_PHOTO_NAME = r"\.(?:jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif)\b"
_NAMES_A_PHOTO = re.compile(_PHOTO_NAME, re.IGNORECASE)
_SWALLOWED_ROW = re.compile(
    rf"{UNCLOSED}|\n[^\n,;\t]*{_PHOTO_NAME}[,;\t]|\n[^\n]*[,;\t]\S*{_PHOTO_NAME}", re.IGNORECASE
)
_NO_SPLIT = {"", "-", "na", "n/a", "nan", "none", "null"}
_UPLOADED = re.compile(r"/data/(?:upload/|local-files/\?d=)(?:.*/)?((?:[0-9a-f]{8}-)?(.+))")
_JSON_VALUE = re.compile(r'[{[]+"|\[\d+, ')


def read_manifest(
    path: Path,
    columns: Mapping[str, str],
    context: JobContext,
    split: str = "",
    homes: Mapping[Path, str] | None = None,
) -> Listing:
    """``split`` is that of rows which give none. ``homes`` is as for `FileFinder`."""
    context.progress("Reading the manifest")
    header, body = _table(path)
    if "class" not in columns and (flags := one_hot_columns(header, body)):
        header, body = _with_class_column(path, header, body, flags)
    places = assign_roles(path, header, body, columns)
    has_boxes = "xmin" in header
    finder = FileFinder(path.parent, homes)
    entries: dict[tuple[str, ...], Entry] = {}
    classes: dict[str, str] = {}
    skipped = []
    unlabelled: list[str] = []
    for line, (number, cells) in enumerate(body):
        context.check()
        cell = {
            role: from_spreadsheet_text(cells[place]) if place < len(cells) else ""
            for role, place in places.items()
        }
        if not cell["path"]:
            skipped.append(Skipped(str(path), f"row {number}: no photo is named"))
            continue
        label, row_split = cell["class"], _split(path, number, cell.get("split", "")) or split
        photo = finder.find(cell["path"], row_split or split_in(path.stem))
        if _JSON_VALUE.match(label):
            tool = "Label Studio export" if "annotation_id" in header else "table"
            raise FewshiftError(
                f"Row {number} of the {tool} {path} has a list or shapes in place of one class. "
                "Give each photo one class, or export the annotations as COCO."
            )
        if not clean_name(label):
            skipped.append(Skipped(photo, f"row {number}: no class is given"))
            unlabelled += filter(os.path.lexists, [photo])
            continue
        if has_boxes and classes.setdefault(photo, label) != label:
            raise several_classes(f"{path} lists boxes", cell["path"], {classes[photo], label})
        fields = photo, label, cell.get("attribute", ""), row_split
        first = entries.setdefault(fields, Entry(*fields, row=number, line=line))
        if first.row != number and not has_boxes:
            skipped.append(Skipped(first.path, f"row {number}: it repeats row {first.row}"))
    return Listing(
        "manifest", list(entries.values()), skipped, unlabelled=unlabelled, length=len(body)
    )


def several_classes(source: str, photo: str, classes: Collection[str]) -> FewshiftError:
    return FewshiftError(
        f"{source}, in which {photo} has several classes: {listing(sorted(classes))}. Fewshift "
        "needs one class for each photo. Remove such photos, or crop each object into its "
        "class's folder."
    )


def uploaded_names(address: str) -> list[str]:
    """What a photo at a Label Studio address may be called: an upload gains a random prefix."""
    match = _UPLOADED.search(unquote(address))
    return list(match.groups()) if match else []


def _with_class_column(
    path: Path, header: list[str], body: list[Row], flags: list[int]
) -> tuple[list[str], list[Row]]:
    kept = [place for place in range(len(header)) if place not in flags]
    rows = []
    for number, cells in body:
        marked = classes_marked(header, cells, flags)
        if len(marked) > 1:
            raise several_classes(f"{path} has a column for each class", f"row {number}", marked)
        rows.append((number, ["".join(marked), *(cells[p] for p in kept if p < len(cells))]))
    return ["class", *(header[place] for place in kept)], rows


def _table(path: Path) -> tuple[list[str], list[Row]]:
    """The header (blank if there is none) and the rows below it."""
    heads = []
    for rows in readings(path):
        head = list(islice(rows, _HEAD_ROWS))
        heads.append((*find_header(head), head, rows))
    _, place, head, rows = max(heads, key=lambda reading: reading[0])
    header = [] if place is None else head[place][1]
    below = chain(head if place is None else head[place + 1 :], rows)
    body = [row for row in below if row[1] != header and not _is_remark(row[1])]
    for number, cells in body:
        if any(_SWALLOWED_ROW.search(cell) for cell in cells if not cell.isprintable()):
            raise FewshiftError(f"Row {number} of {path} does not end. Close its quotation mark.")
    if not body:
        raise NoLabels(f"{path} lists no photos. Add a row with each one's path and class.")
    number, widest = max(body, key=lambda row: width(row[1]))
    if not header:
        return [""] * width(widest), body
    if width(widest) > len(header) and _are_row_names(body):
        header = ["", *header]
    if width(widest) > len(header):
        raise FewshiftError(
            f"Row {number} of {path} has {width(widest)} cells, but the header has {len(header)}. "
            "Give every column a header, and put quotation marks around a name with a separator."
        )
    return header, body


def _is_remark(cells: list[str]) -> bool:
    """A comment, a subheading or a total, as opposed to a photo with something missing."""
    is_comment = cells[0].startswith("# ") or width(cells) == 1
    return is_comment and not any(UNCLOSED in cell or _NAMES_A_PHOTO.search(cell) for cell in cells)


def _are_row_names(body: list[Row]) -> bool:
    """R numbers its rows in a first column that has no header."""
    return all(cells[0].isdecimal() for _, cells in body)


def _split(path: Path, number: int, text: str) -> str:
    split = split_named(text)
    if split is None and text.casefold() not in _NO_SPLIT:
        raise FewshiftError(
            f"Row {number} of {path} has the split “{text}”. Use train, val or test, or no split."
        )
    return split or ""


class FileFinder:
    """Finds files by paths written on another system: other slashes, case or accents.

    A path that leads nowhere is also tried in ``homes``, which are folders with their splits.
    By default they are those such as ``images`` and ``train_images`` in ``folder``.
    """

    def __init__(self, folder: Path, homes: Mapping[Path, str] | None = None) -> None:
        self._folder, self._given_homes = folder, homes
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str, split: str = "") -> str:
        """The absolute path. If there is no such file, the one that was written."""
        if written.startswith("file:"):
            written = url2pathname(urlsplit(written).path)
        written = written.replace("\\", "/")
        # Plain os calls: a Path for each of 500,000 rows takes several times as long.
        direct = os.path.normpath(os.path.join(self._folder, os.path.expanduser(written)))  # noqa: PTH111, PTH118
        if os.path.lexists(direct):
            return direct
        # Each split may number its photos from 1, so one that has a folder is sought only there.
        homes = [home for home, its in self._homes.items() if its == split] if split else []
        homes = homes or sorted(self._homes, key=lambda home: self._homes[home] != "train")
        names = uploaded_names(written) or [written]
        folders = (self._folder, self._folder / "images", *homes)
        places = chain([Path(direct)], (folder / name for name in names for folder in folders))
        return str(next(filter(None, map(self._respelled, places)), direct))

    @cached_property
    def _homes(self) -> Mapping[Path, str]:
        if self._given_homes is not None:
            return self._given_homes
        folders = _photo_folders(self._folder)
        folders += [inner for folder in folders for inner in _photo_folders(folder)]
        return {folder: split_in(str(folder.relative_to(self._folder))) for folder in folders}

    def _respelled(self, path: Path) -> Path | None:
        if path in self._listings or os.path.lexists(path):
            return path
        parent = None if path.parent == path else self._respelled(path.parent)
        if parent is None:
            return None
        alike = self._listing(parent).get(_nfc(path.name).casefold(), [])
        alike = [name for name in alike if _nfc(name) == _nfc(path.name)] or alike
        return parent / alike[0] if len(alike) == 1 else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            names = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for child in folder.iterdir():
                    # Some manifests name a photo by its id, without the suffix.
                    for name in {child.name, child.stem if has_image_suffix(child.name) else ""}:
                        names.setdefault(_nfc(name).casefold(), []).append(child.name)
        return self._listings[folder]


def _photo_folders(parent: Path) -> list[Path]:
    folders = (path for path in sorted(parent.glob("*/")) if not is_clutter(path.name))
    return [path for path in folders if is_container(path.name) or split_in(path.name)]


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
