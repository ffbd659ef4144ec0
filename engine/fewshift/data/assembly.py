"""From the labelled files that a reader lists to a checked `Dataset`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewshift.data.bands import band_notes
from fewshift.data.copies import copies_note, with_copies_noted
from fewshift.data.dataset import NONE, SPLITS, Dataset, Ids, Skipped, numbered
from fewshift.data.index import check_images
from fewshift.data.names import clean_name, listing, natural_key
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_MOST_SEARCHED_AT_OPENING = 1000
"""Photos. In more, the search for near copies waits until episodes or a report need it."""
_MOST_BYTES_SEARCHED_AT_OPENING = 10**8


class Entry(NamedTuple):
    path: str
    label: str
    attribute: str = ""
    split: str = ""
    row: int = 0
    """The manifest row that named it, if any."""
    line: int = 0
    """Its place among the `Listing.length` photos that were listed."""


@dataclass(frozen=True)
class Listing:
    """What a folder or manifest claims to hold, before any photo is opened."""

    layout: str
    entries: Sequence[Entry]
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()
    name: str = ""
    benchmark: str = ""
    unlabelled: Sequence[str] = ()
    length: int = 0
    """The rows of a manifest, if ``entries`` know their lines. Otherwise they are all there is."""


def assemble(found: Listing, name: str, source: Path, context: JobContext) -> Dataset:
    entries, lines, digests, skipped = _readable(found, context)
    if not entries:
        raise FewshiftError(_why_empty(source, skipped))
    unlabelled = _readable_unlabelled(found, skipped, context)
    classes, class_ids = numbered([entry.label for entry in entries])
    attributes, attribute_ids = numbered([entry.attribute for entry in entries])
    given_splits = np.array([SPLITS.index(e.split) if e.split else NONE for e in entries])
    split_ids, split_notes = _splits_by_class(classes, class_ids, given_splits)
    lost = _lost_classes(found.entries, classes, skipped)
    notes = [
        *found.notes,
        *band_notes((entry.path for entry in entries), context),
        *([f"Left out, with no readable photo: {listing([*lost], 20)}."] if lost else []),
        *_names_alike(classes),
        *split_notes,
        *_duplicates(entries, digests, class_ids, "under two classes"),
        *_duplicates(entries, digests, given_splits, "in two splits"),
        *_duplicates(entries, digests ^ class_ids, attribute_ids, "under two attributes"),
    ]
    if unlabelled:
        notes.append(f"Photos with no label, to sort: {len(unlabelled):,}, such as {unlabelled[0]}")
    dataset = Dataset(
        name=found.name or clean_name(name),
        source=source,
        layout=found.layout,
        paths=tuple(entry.path for entry in entries),
        digests=digests,
        classes=classes,
        class_ids=class_ids,
        attributes=attributes,
        attribute_ids=attribute_ids,
        split_ids=split_ids,
        skipped=tuple(skipped),
        notes=tuple(notes),
        benchmark=found.benchmark,
        lost_classes=tuple(lost.items()),
        unlabelled=unlabelled,
        lines=lines,
        listed=found.length or len(found.entries),
    )
    return with_copies_noted(dataset, context) if _is_small(dataset) else dataset


def refreshed(dataset: Dataset, context: JobContext) -> Dataset:
    """``dataset`` itself if its photos are as they were, or else its rows as they are now."""
    now = check_images(dataset.paths, context)
    rows = zip(dataset.paths, dataset.digests.tolist(), now, strict=True)
    changed = [path for path, old, new in rows if old != new]
    if not changed:
        return dataset
    context.note(
        f"Changed, moved or deleted since {dataset.name} was opened, and so read again: "
        f"{listing(changed, 3)}."
    )
    lines = range(len(dataset)) if dataset.lines is None else dataset.lines.tolist()
    entries = [
        Entry(p.path, p.label, p.attribute, dataset.split_of(row), line=lines[row])
        for row, p in enumerate(map(dataset.photo, range(len(dataset))))
    ]
    found = Listing(
        dataset.layout, entries, dataset.skipped, benchmark=dataset.benchmark, length=dataset.listed
    )
    fresh = assemble(found, dataset.name, dataset.source, context)
    outdated = copies_note(dataset, np.arange(len(dataset))) if _is_small(dataset) else []
    notes = tuple(dict.fromkeys([*(n for n in dataset.notes if n not in outdated), *fresh.notes]))
    return replace(
        fresh,
        notes=notes,
        is_demo=dataset.is_demo,
        lost_classes=dataset.lost_classes + fresh.lost_classes,
        unlabelled=dataset.unlabelled,
    )


def _readable(found: Listing, context: JobContext) -> tuple[list[Entry], Ids, Ids, list[Skipped]]:
    entries, lines, digests, skipped = [], [], [], list(found.skipped)
    results = check_images([entry.path for entry in found.entries], context)
    for place, (entry, result) in enumerate(zip(found.entries, results, strict=True)):
        if isinstance(result, Skipped):
            where = f"row {entry.row}: " if entry.row else ""
            skipped.append(Skipped(entry.path, where + result.reason))
        else:
            entries.append(entry)
            lines.append(entry.line if found.length else place)
            digests.append(result)
    return entries, np.array(lines, dtype=np.int64), np.array(digests, dtype=np.int64), skipped


def _is_small(dataset: Dataset) -> bool:
    if len(dataset) > _MOST_SEARCHED_AT_OPENING:
        return False
    size = sum(path.stat().st_size for path in map(Path, dataset.paths) if path.is_file())
    return size <= _MOST_BYTES_SEARCHED_AT_OPENING


def _readable_unlabelled(
    found: Listing, skipped: list[Skipped], context: JobContext
) -> tuple[str, ...]:
    """The others are added to ``skipped``."""
    results = dict(zip(found.unlabelled, check_images(found.unlabelled, context), strict=True))
    skipped += (result for result in results.values() if isinstance(result, Skipped))
    return tuple(path for path, result in results.items() if not isinstance(result, Skipped))


def _why_empty(source: Path, skipped: Sequence[Skipped]) -> str:
    if not skipped:
        return f"{source} holds no photos. Open a folder with one folder per class, or a manifest."
    first = skipped[0]
    return (
        f"None of the {len(skipped):,} files of {source} can be used. "
        f"The first is {first.path} ({first.reason})."
    )


def _splits_by_class(classes: Sequence[str], class_ids: Ids, given: Ids) -> tuple[Ids, list[str]]:
    stated = given != NONE
    if not stated.any():
        return given, []
    lies_in = np.zeros((len(classes), len(SPLITS)), dtype=bool)
    lies_in[class_ids[stated], given[stated]] = True
    if shared := list(compress(classes, lies_in.sum(axis=1) > 1)):
        return np.full_like(given, NONE), [
            f"The given split is by image: more than one split holds {listing(shared)}. "
            "Few-shot scores need unseen classes, so it is ignored and training splits by class."
        ]
    unplaced = list(compress(classes, lies_in.sum(axis=1) == 0))
    notes = [f"Added to train, since no split is given: {listing(unplaced)}."] if unplaced else []
    return lies_in.argmax(axis=1)[class_ids], notes


def _lost_classes(
    listed: Sequence[Entry], classes: Sequence[str], skipped: Sequence[Skipped]
) -> dict[str, Skipped]:
    why = {item.path: item for item in skipped}
    failed = {clean_name(entry.label): why[entry.path] for entry in listed if entry.path in why}
    return {name: failed[name] for name in sorted(failed.keys() - {"", *classes}, key=natural_key)}


def _names_alike(classes: Sequence[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    alike = [name for group in spellings.values() if len(group) > 1 for name in group]
    return (
        [f"These classes differ only in case, and stay apart: {listing(alike)}."] if alike else []
    )


def _duplicates(entries: Sequence[Entry], digests: Ids, groups: Ids, where: str) -> list[str]:
    rows = np.flatnonzero(groups != NONE)
    rows = rows[np.lexsort((groups[rows], digests[rows]))]
    first, second = rows[:-1], rows[1:]
    clash = (digests[first] == digests[second]) & (groups[first] != groups[second])
    if not clash.any():
        return []
    count = len(np.unique(digests[first[clash]]))
    pairs = zip(first[clash][:3], second[clash][:3], strict=True)
    examples = "; ".join(f"{_short(entries[a])} = {_short(entries[b])}" for a, b in pairs)
    subject = "1 identical photo appears" if count == 1 else f"{count:,} identical photos appear"
    return [f"{subject} {where}: {examples}{'; …' if count > 3 else '.'}"]


def _short(entry: Entry) -> str:
    labels = ", ".join(filter(None, (entry.label, entry.attribute, entry.split)))
    return f"{Path(entry.path).name} ({labels})"
