"""Which row of a manifest is its header, and which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

from fewshift.data.images import has_image_suffix
from fewshift.data.names import clean_name, listing, split_named
from fewshift.data.tables import Row, width
from fewshift.errors import FewshiftError

ROLES = ("path", "class", "attribute", "split")
_REQUIRED = ("path", "class")
# Within a role, the first group that names any column settles it.
_ALIASES = {
    "path": (
        "path",
        "file filename filepath image imagepath imagefile imagename imagefilename img imgpath "
        "photo picture relativepath paths files filenames images",
    ),
    "class": (
        "class",
        "label object obj classname classlabel labelname labels classes",
        "category",
        "target choice breed species diagnosis dx classid categoryid labelid",
    ),
    "attribute": ("attribute", "attr attrib attributes attributename"),
    "split": ("split", "set subset partition splits"),
}
_IDS = {"id", "imageid", "imgid", "photoid", "fileid", "idcode"}
_FLAGS = {"0": False, "0.0": False, "1": True, "1.0": True}


class NoLabels(FewshiftError):
    """A table lacks the rows or the columns of a manifest."""


class AmbiguousColumns(FewshiftError):
    """Load again with ``columns={role: choice}`` to settle it."""

    def __init__(self, path: str | Path, role: str, choices: Sequence[str]) -> None:
        super().__init__(path, role, choices)
        self.path, self.role, self.choices = Path(path), role, tuple(choices)

    def __str__(self) -> str:
        return (
            f"Which column of {self.path} holds the {self.role}? It could be "
            f"{listing(self.choices, 20)}. Choose one, or make “{self.role}” its header alone."
        )


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", clean_name(header).casefold())


def _matches(headers: Sequence[str], role: str) -> list[int]:
    keys = [_key(header) for header in headers]
    for group in _ALIASES[role]:
        if found := [place for place, key in enumerate(keys) if key in group.split()]:
            return found
    return []


def _ids(headers: Sequence[str]) -> list[int]:
    return [place for place, header in enumerate(headers) if _key(header) in _IDS]


def find_header(rows: Sequence[Row]) -> tuple[tuple[int, bool], int | None]:
    """How much a table's first rows look like a manifest, and the place of its header if any."""
    has_photo = [any(map(has_image_suffix, cells)) for _, cells in rows]
    roles = [
        0 if is_data else sum(bool(_matches(cells, role)) for role in ROLES)
        for is_data, (_, cells) in zip(has_photo, rows, strict=True)
    ]
    if max(roles, default=0) > 1:
        is_parted = any(width(cells) > 1 for _, cells in compress(rows, has_photo))
        return (2, is_parted), roles.index(max(roles))
    if not any(has_photo):
        roles = [n + bool(_ids(cells)) for n, (_, cells) in zip(roles, rows, strict=True)]
        return (max(roles, default=0), False), roles.index(max(roles)) if rows else None
    first = has_photo.index(True)
    columns = min(width(cells) for _, cells in rows[first : first + 5])
    # The row above the first photo is a header, unless it is as short as a title.
    if first and width(rows[first - 1][1]) >= min(2, columns):
        return (roles[first - 1], columns > 1), first - 1
    return (0, columns > 1), None


def assign_roles(
    path: Path, header: Sequence[str], body: Sequence[Row], chosen: Mapping[str, str]
) -> dict[str, int]:
    """The column of each role that has one. An empty choice leaves an optional role out."""
    names = _distinct(header)
    places = {role: _chosen(path, names, role, name) for role, name in chosen.items() if name}

    def column(place: int) -> list[str]:
        return [cells[place] for _, cells in body if place < len(cells) and cells[place]]

    for role in ROLES:
        if role in places or (role in chosen and role not in _REQUIRED):
            continue
        free = [place for place in range(len(names)) if place not in places.values()]
        found = [place for place in _matches(header, role) if place in free]
        if role == "path" and len(found) != 1:
            found = [p for p in found or free if any(map(has_image_suffix, column(p)))] or found
            found = found or [place for place in _ids(header) if place in free]
        if len(found) > 1:
            found = [place for place in found if column(place)] or found[:1]
        if not found and not any(header) and role != "path":
            found = _by_content(role, {place: column(place) for place in free})
        if found and all(column(place) == column(found[0]) for place in found[1:]):
            places[role] = found[0]
        elif found or role in _REQUIRED:
            choices = [names[place] for place in found or free if column(place)]
            if not choices:
                raise NoLabels(
                    f"{path} has no {role} column. "
                    "A manifest has the columns path and class, and may have attribute and split."
                )
            raise AmbiguousColumns(path, role, choices)
    return places


def one_hot_columns(header: Sequence[str], body: Sequence[Row]) -> list[int]:
    """The columns of 0 and 1, in a table that has one for each class and no class column."""
    flags = [
        place
        for place, name in enumerate(header)
        if name and all(place < len(cells) and cells[place] in _FLAGS for _, cells in body)
    ]
    filled = {place for _, cells in body for place, cell in enumerate(cells) if cell}
    others = filled - {*flags, *_matches(header, "split")}
    return flags if len(flags) > 1 and len(others) == 1 and not _matches(header, "class") else []


def classes_marked(header: Sequence[str], cells: Sequence[str], flags: Sequence[int]) -> list[str]:
    """Roboflow marks a photo that has no class in a column of its own."""
    return [header[p] for p in flags if _FLAGS[cells[p]] and header[p] != "Unlabeled"]


def _by_content(role: str, columns: Mapping[int, Sequence[str]]) -> list[int]:
    """The columns that could play ``role`` in a manifest with no header."""
    filled = {place: cells for place, cells in columns.items() if cells}
    return [p for p, cells in filled.items() if all(map(split_named, cells)) == (role == "split")]


def _distinct(header: Sequence[str]) -> list[str]:
    return [
        name if name and header.count(name) == 1 else f"{name} column {place + 1}".strip()
        for place, name in enumerate(header)
    ]


def _chosen(path: Path, names: Sequence[str], role: str, name: str) -> int:
    if role not in ROLES:
        raise FewshiftError(f"“{role}” is not the role of a column. Use one of {listing(ROLES)}.")
    keys = [_key(other) for other in names]
    if name not in names and _key(name) not in keys:
        raise NoLabels(f"{path} has no column “{name}”. It has {listing(names, 20)}.")
    return names.index(name) if name in names else keys.index(_key(name))
