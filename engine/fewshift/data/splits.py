"""Which classes train, which validate and which test. No class ever does two of these."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import NONE, SPLITS, Dataset, Ids
from fewshift.data.names import listing
from fewshift.errors import FewshiftError

FEWEST_TO_LEARN_FROM = 10
"""With fewer, the training classes say more about themselves than about the test classes."""
SPLIT_TITLES = {"train": "training", "val": "validation", "test": "test"}
_ENOUGH = 5
"""Classes for a five-way episode."""
_SHARE_HELD_OUT = 0.2


@dataclass(frozen=True)
class ClassSplit:
    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    """Empty when there are too few classes to spare any."""
    test: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for (first, ones), (second, others) in combinations(self.parts.items(), 2):
            if both := sorted(set(ones) & set(others)):
                raise FewshiftError(
                    f"{listing(both)} cannot be among both the {SPLIT_TITLES[first]} and the "
                    f"{SPLIT_TITLES[second]} classes. Give each class one part."
                )

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(SPLITS, (self.train, self.val, self.test), strict=True))


NONE_CHOSEN = ClassSplit()


def given_split(dataset: Dataset, chosen: ClassSplit = NONE_CHOSEN) -> ClassSplit:
    """The parts that the user chose, and for the others what is left of the data's own."""
    taken = {*chosen.train, *chosen.val, *chosen.test}
    if unknown := sorted(taken.difference(dataset.classes)):
        raise FewshiftError(
            f"{dataset.name} has no class named {unknown[0]!r}. Choose from "
            f"{listing(dataset.classes, 12)}."
        )

    def part(split: str) -> tuple[str, ...]:
        names = set(chosen.parts[split]) or set(dataset.classes_in(split)) - taken
        return tuple(name for name in dataset.classes if name in names)

    train, val, test = map(part, SPLITS)
    if chosen.train and chosen.test and not chosen.val:
        val = ()  # With both chosen, a class that the user did not name is left unused.
    if chosen.train and not test:
        test = _without(dataset.classes, train + val)
    return ClassSplit(train, val, test)


def _without(classes: tuple[str, ...], others: Collection[str]) -> tuple[str, ...]:
    left_out = set(others)
    return tuple(name for name in classes if name not in left_out)


def scored_classes(
    dataset: Dataset, seen: Collection[str] = (), chosen: ClassSplit = NONE_CHOSEN
) -> tuple[str, ...]:
    """The test classes, or every class if none is marked so, less those ``seen`` in training."""
    candidates = given_split(dataset, chosen).test or _without(
        dataset.classes, chosen.train + chosen.val
    )
    novel = _without(candidates, seen)
    if len(novel) < 2 <= len(candidates):
        raise FewshiftError(
            f"This run was trained on {len(candidates) - len(novel)} of the {len(candidates)} "
            f"classes that {dataset.name} tests on, which leaves too few new ones to score. "
            "Open other data, or choose a method that needs no training."
        )
    return novel


def rows_apart(dataset: Dataset, classes: Collection[str], held_out: Collection[str]) -> Ids:
    """The rows of ``classes``, less those with a near copy in a ``held_out`` class."""
    rows, groups = dataset.rows_of(classes), dataset_groups(dataset)
    return rows[~np.isin(groups[rows], groups[dataset.rows_of(held_out)])]


def split_for_training(dataset: Dataset, seed: int, chosen: ClassSplit = NONE_CHOSEN) -> ClassSplit:
    """Follow `given_split`, and draw from ``seed`` whichever parts it does not give."""
    train, val, test = given_split(dataset, chosen).parts.values()
    generator = np.random.default_rng(seed)
    notes = []
    if not dataset.has_splits and not train:
        train = _without(dataset.classes, val + test)
    if chosen != NONE_CHOSEN and (len(train) < 2 or len(test or train[2:]) < 2):
        raise FewshiftError(
            "The chosen classes do not leave two to train on and two others to test on. Choose "
            "fewer for the other parts."
        )
    if not test and len(train) >= 4:
        train, test = _hold_out(dataset, train, generator, keep_shifted=0)
        notes.append(
            f"The data names no test classes, so seed {seed} set aside {len(test)}: "
            f"{', '.join(test)}."
        )
    if len(train) < 2 or not test:
        raise FewshiftError(
            f"Training needs at least two classes to train on and two others to test on, and "
            f"{dataset.name} has {len(train)} that may train. Use a method that needs no "
            "training, such as protonet, or load a run that was trained on other data."
        )
    if not val and len(train) >= 4:
        train, val = _hold_out(dataset, train, generator, keep_shifted=_ENOUGH)
        notes.append(f"{len(val)} training classes were set aside to validate: {', '.join(val)}.")
    return ClassSplit(train, val, test, tuple(notes))


def _hold_out(
    dataset: Dataset, classes: tuple[str, ...], generator: np.random.Generator, keep_shifted: int
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the classes kept and those held out.

    The held-out ones can form shift episodes if that leaves ``keep_shifted`` such classes behind.
    """
    count = min(len(classes) // 2, max(_ENOUGH, round(len(classes) * _SHARE_HELD_OUT)))
    shuffled = [classes[index] for index in generator.permutation(len(classes))]
    photos = dataset.class_counts()
    shuffled.sort(key=lambda name: photos[name] < 2)
    with_shift = _classes_with_shift(dataset)
    shifted = [name for name in shuffled if name in with_shift]
    plain = [name for name in shuffled if name not in with_shift]
    needed = min(count, _ENOUGH)
    if len(shifted) >= needed + keep_shifted:
        order = shifted[:needed] + shuffled
    else:
        order = [name for name in plain if photos[name] >= 2] + shuffled
    held = set(list(dict.fromkeys(order))[:count])
    return tuple(n for n in classes if n not in held), tuple(n for n in classes if n in held)


def _classes_with_shift(dataset: Dataset) -> set[str]:
    labelled = dataset.attribute_ids != NONE
    counts = np.zeros((len(dataset.classes), len(dataset.attributes) + 1), np.int64)
    np.add.at(counts, (dataset.class_ids[labelled], dataset.attribute_ids[labelled]), 1)
    able = ((counts > 0).sum(1) >= 2) & (counts.max(1) >= 2)
    return {dataset.classes[index] for index in np.flatnonzero(able)}
