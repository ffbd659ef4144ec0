"""Data sets whose labels are the names of their folders."""

from collections.abc import Collection
from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.dataset import Skipped
from fewshift.data.images import walk_images
from fewshift.data.names import clean_name, listing, natural_key, split_named
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_Names = tuple[str, ...]
_CONTAINERS = {"images", "imgs", "photos"}


def read_folders(root: Path, context: JobContext) -> Listing:
    context.progress("Finding photos")
    tree = list(walk_images(str(root), context))
    filled = [names for names, images in tree if images and names]
    if not filled and tree[0][1]:
        raise FewshiftError(
            f"{root} holds photos but no class folders. Put each class in its own folder, "
            "open the folder above this one, or list the photos in a manifest.csv."
        )
    wrapper = _wrapper(filled)
    split_level = _split_level([names[len(wrapper) :] for names in filled])
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    named: set[str] = set()
    for names, images in tree:
        inside = names[len(wrapper) :] if names[: len(wrapper)] == wrapper else ()
        label, attribute, split = _labels(inside, split_level)
        if label:
            named.add(label)
            entries += (Entry(image, label, attribute, split) for image in images)
        else:
            skipped += (Skipped(image, "it is not in a class folder") for image in images)
    empty = sorted(named - {entry.label for entry in entries}, key=natural_key)
    levels = ["class/", "attribute/"][: 1 + any(entry.attribute for entry in entries)]
    if split_level is not None:
        levels.insert(split_level, "train|val|test/")
    notes = [f"Left out, as empty class folders: {listing(empty, 20)}."] if empty else []
    return Listing("".join(levels), entries, skipped, notes)


def _wrapper(filled: Collection[_Names]) -> _Names:
    """The folders that merely enclose all the classes, as in most archives."""
    wrapper: _Names = ()
    while all(len(names) > len(wrapper) + 1 for names in filled):
        below = {names[: len(wrapper) + 1] for names in filled}
        if len(below) != 1:
            break
        wrapper = below.pop()
    return wrapper


def _split_level(filled: Collection[_Names]) -> int | None:
    """Whether split folders hold the classes (0) or lie inside them (1)."""
    top = {names[0] for names in filled}
    splits = {split_named(name) for name in top}
    nested = {names[0] for names in filled if len(names) > 1}
    # A lone "train" among many folders is a class of vehicle; beside "unlabelled" it is a split.
    is_lone_split = len(top) <= 2 and all(map(split_named, nested))
    if None not in splits or (
        any(map(split_named, nested)) and (len(splits - {None}) > 1 or is_lone_split)
    ):
        return 0
    second = {names[1] for names in filled if len(names) > 1}
    return 1 if second and all(map(split_named, second)) else None


def _labels(names: _Names, split_level: int | None) -> tuple[str, str, str]:
    rest = [clean_name(name) for name in names]
    split = ""
    if split_level is not None and len(rest) > split_level:
        split = split_named(rest.pop(split_level)) or ""
        if not split:
            return "", "", ""
    label, attribute, *_ = [*rest, "", ""]
    return label, "" if attribute.casefold() in _CONTAINERS else attribute, split
