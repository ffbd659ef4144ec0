"""Data sets listed in a table, one row per photo."""

import os
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from fewshift.data.assembly import Entry, Listing
from fewshift.data.columns import assign_roles, find_header
from fewshift.data.dataset import Skipped
from fewshift.data.images import has_image_suffix
from fewshift.data.names import clean_name, from_spreadsheet_text, split_named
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


def read_manifest(path: Path, columns: Mapping[str, str], context: JobContext) -> Listing:
    context.progress("Reading the manifest")
    header, body = _table(path)
    places = assign_roles(path, header, body, columns)
    finder = FileFinder(path.parent)
    entries: dict[tuple[str, ...], Entry] = {}
    skipped = []
    for number, cells in body:
        context.check()
        cell = {
            role: from_spreadsheet_text(cells[place]) if place < len(cells) else ""
            for role, place in places.items()
        }
        if not cell["path"]:
            skipped.append(Skipped(str(path), f"row {number}: no photo is named"))
        elif not clean_name(cell["class"]):
            skipped.append(Skipped(finder.find(cell["path"]), f"row {number}: no class is given"))
        else:
            split = _split(path, number, cell.get("split", ""))
            fields = finder.find(cell["path"]), cell["class"], cell.get("attribute", ""), split
            first = entries.setdefault(fields, Entry(*fields, row=number))
            if first.row != number:
                skipped.append(Skipped(first.path, f"row {number}: it repeats row {first.row}"))
    return Listing("manifest", list(entries.values()), skipped)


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
        raise FewshiftError(f"{path} lists no photos. Add a row with each one's path and class.")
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
    """Finds files by paths written on another system: other slashes, case or accents."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> str:
        """The absolute path. If there is no such file, the one that was written."""
        if written.startswith("file:"):
            written = url2pathname(urlsplit(written).path)
        written = written.replace("\\", "/")
        # Plain os calls: a Path for each of 500,000 rows takes several times as long.
        direct = os.path.normpath(os.path.join(self._folder, os.path.expanduser(written)))  # noqa: PTH111, PTH118
        if os.path.lexists(direct):
            return direct
        places = (Path(direct), self._folder / "images" / written)
        return str(next(filter(None, map(self._respelled, places)), direct))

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


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
