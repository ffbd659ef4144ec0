"""Data sets whose labels are the names of their folders, or of their files."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.names import (
    clean_name,
    is_container,
    listing,
    natural_key,
    split_in,
    split_named,
    words_in,
)

_Names = tuple[str, ...]
Tree = Sequence[tuple[_Names, list[str]]]
"""Each folder, as the names that lead to it, with the photos directly in it."""

_UNLABELLED = re.compile(r"(?:unlabell?ed|unsorted|to sort|to label)(?: images| photos| data)?")
_TO_PREDICT = {"pred", "predict", "prediction", "predictions", "inference"}
_MASKS = re.compile(r"masks?|labels?|annotations?|segmentation.*|ground truth")
_SHARD = re.compile(r"(?:.* )?(?:images|batch|part|shard|chunk) \d+")
_NUMBERED = re.compile(r"([^\W\d_]\D*?)[._ -]+\(?\d+\)?")
_CAMERA_CODE = re.compile(r"[A-Z]{1,4}")
_NOT_A_CLASS = re.compile(
    r"(?:mv)?img|ima?gen?s?|dsc.?|pxl|dji|gopr|photos?|foto|bild|pic|picture|screen|screenshot|scan"
    r"|frame|cam|capture|snapshot|vid|video|pano|burst|download|untitled|file|sample|copy|whatsapp"
)


def read_folders(tree: Tree) -> Listing:
    tree = _without_masks(tree)
    wrapper = _wrapper([names for names, images in tree if images and names])
    inside = [
        (names[len(wrapper) :] if names[: len(wrapper)] == wrapper else (), images)
        for names, images in tree
    ]
    filled = [names for names, images in inside if images and names]
    splits = _split_folders(filled)
    to_sort = _folders_to_sort(filled)
    second = {names[1] for names in filled if len(names) > 1 and names[0] not in to_sort}
    has_inner_splits = not splits and bool(second) and all(map(split_named, second))
    padding = {top: _padding(top, filled) for top in splits}
    with_classes = {names[0] for names in filled if len(names) > padding.get(names[0], len(names))}
    if with_classes:  # Where another split has classes, photos in train/train show trains.
        padding |= {top: 1 for top in splits.keys() - with_classes if (top, "train") in filled}
    entries: list[Entry] = []
    unlabelled: list[str] = []
    named: set[str] = set()
    for names, images in inside:
        split = ""
        if not names or names[0] in to_sort or (splits and names[0] not in splits):
            names = ()
        elif splits:
            split, names = splits[names[0]], names[padding[names[0]] :]
        elif has_inner_splits and len(names) > 1:
            split, names = split_named(names[1]) or "", (names[0], *names[2:])
        label, attribute, *_ = [*map(clean_name, names), "", ""]
        if label:
            named.add(label)
            attribute = "" if is_container(attribute) else attribute
            entries += (Entry(image, label, attribute, split) for image in images)
        else:
            unlabelled += images
    classes = {entry.label for entry in entries}
    if all(map(is_container, classes)):
        return Listing("", [], unlabelled=[image for _, images in tree for image in images])
    levels = ["class/", "attribute/"][: 1 + any(entry.attribute for entry in entries)]
    if splits or has_inner_splits:
        levels.insert(0 if splits else 1, "train|val|test/")
    empty = sorted(named - classes, key=natural_key)
    notes = [f"Left out, as empty class folders: {listing(empty, 20)}."] if empty else []
    return Listing("".join(levels), entries, notes=notes, unlabelled=unlabelled)


def has_class_folders(found: Listing, tree: Tree) -> bool:
    """Whether the folders say so clearly what each photo is that no other file need be asked."""
    classes = {entry.label for entry in found.entries}
    flat_splits = {split_named(names[0]) for names, images in tree if images and len(names) == 1}
    return (
        len(classes) > 1
        and not any(map(is_container, classes))
        and not all(_SHARD.fullmatch(_spoken(name)) for name in classes)
        and not {"train", "test"} <= flat_splits
    )


def read_file_names(tree: Tree) -> Listing | None:
    """Photos named like ``cat.12.jpg``. One name of another kind shows that none is a class."""
    entries: list[Entry] = []
    unlabelled: list[str] = []
    for names, images in tree:
        labels = [_class_in(Path(image).stem) for image in images]
        split = split_in("/".join(names))
        if all(labels):
            pairs = zip(images, labels, strict=True)
            entries += (Entry(image, label, "", split) for image, label in pairs)
        elif split == "test" or any(_UNLABELLED.fullmatch(_spoken(name)) for name in names):
            unlabelled += images
        else:
            return None
    counts = Counter(entry.label for entry in entries)
    if len(counts) < 2 or len(entries) < 2 * len(counts):
        return None
    found = Listing("class in the file name", entries, unlabelled=unlabelled)
    if len({entry.split for entry in entries}) == 1:
        return replace(found, entries=[entry._replace(split="") for entry in entries])
    return found


def _class_in(stem: str) -> str:
    match = _NUMBERED.fullmatch(clean_name(stem))
    if match is None or _CAMERA_CODE.fullmatch(match[1]) or split_named(match[1]):
        return ""
    return "" if any(map(_NOT_A_CLASS.fullmatch, words_in(match[1]))) else match[1]


def _spoken(name: str) -> str:
    return " ".join(words_in(name))


def _without_masks(tree: Tree) -> Tree:
    """``masks/`` beside ``images/`` holds neither a class nor photos."""
    parents = {names[:-1] for names, _ in tree if names and _is_images(names[-1])}
    masks = {n for n, _ in tree if n and n[:-1] in parents and _MASKS.fullmatch(_spoken(n[-1]))}
    return [(n, images) for n, images in tree if not _lies_in(n, masks)]


def _lies_in(names: _Names, folders: Collection[_Names]) -> bool:
    return any(names[: depth + 1] in folders for depth in range(len(names)))


def _is_images(name: str) -> bool:
    return is_container(name) and name.casefold() != "photos"  # Which may well be a class.


def _wrapper(filled: Collection[_Names]) -> _Names:
    """The folders that merely enclose all the classes, as in most archives."""
    wrapper: _Names = ()
    while all(len(names) > len(wrapper) + 1 for names in filled):
        below = {names[: len(wrapper) + 1] for names in filled}
        if len(below) != 1:
            break
        wrapper = below.pop()
    return wrapper


def _split_folders(filled: Collection[_Names]) -> Mapping[str, str]:
    """The split of each top folder that is one."""
    top = {names[0] for names in filled}
    nested = {names[0] for names in filled if len(names) > 1}
    splits = _affixed_splits(top) | {name: split for name in top if (split := split_named(name))}
    others = top - splits.keys() - _folders_to_sort(filled)
    # A lone "train" among many folders is a class of vehicle; beside "unlabelled" it is a split.
    is_lone_split = len(top) <= 2 and nested <= splits.keys()
    holds_classes = bool(nested & splits.keys())
    if not others or (holds_classes and (len(set(splits.values())) > 1 or is_lone_split)):
        return splits
    return {}


def _affixed_splits(top: Collection[str]) -> dict[str, str]:
    """``seg_train`` and ``seg_test`` share a word, unlike ``toy train`` and ``test tube``."""
    groups: dict[_Names, dict[str, str]] = {}
    for name in top:
        if split := split_in(name):
            rest = (word for word in words_in(name) if not (split_named(word) or word.isdecimal()))
            groups.setdefault(tuple(rest), {})[name] = split
    shared = [group for group in groups.values() if len(set(group.values())) > 1]
    return shared[0] if len(shared) == 1 else {}


def _folders_to_sort(filled: Collection[_Names]) -> set[str]:
    """Beside one other folder, as in ``control`` and ``test``, a test folder is a class."""
    top = {names[0] for names in filled}
    sorted_inside = {n[0] for n in filled if any(not _is_padding(name, n[0]) for name in n[1:])}
    tests = {
        name
        for name in top - sorted_inside
        if _spoken(name) in _TO_PREDICT or (split_named(name) and split_in(name) == "test")
    }
    unlabelled = {name for name in top if _UNLABELLED.fullmatch(_spoken(name))}
    return unlabelled | tests if len(top - tests - unlabelled) > 1 else unlabelled


def _padding(top: str, filled: Collection[_Names]) -> int:
    """How many folders lead to a split's classes: two in ``train/train`` or ``train/images``."""
    below = [names for names in filled if names[0] == top]
    depth = 1
    while len(inner := {names[depth] for names in below if len(names) > depth}) == 1:
        if not _is_padding(inner.pop(), top):
            break
        depth += 1
    return depth


def _is_padding(name: str, parent: str) -> bool:
    is_same_split = split_named(name) == split_in(parent)
    return is_container(name) or is_same_split or name.casefold() == parent.casefold()
