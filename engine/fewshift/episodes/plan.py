"""Fitting the episode settings to the data, or saying what would fit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from fewshift.data.copies import count_copies, dataset_groups
from fewshift.data.dataset import NONE, Dataset, Ids
from fewshift.data.names import clean_name
from fewshift.data.splits import ClassSplit, rows_apart, split_for_training
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext

PROTOCOLS = ("shift", "standard")
USUAL_WAYS = 5
WIDE_WAYS = 30
LIMITS = {
    "ways": (2, 1_000),
    "shots": (1, 1_000),
    "queries": (1, 1_000),
    "episodes": (1, 1_000_000),
    "seed": (0, 2**32 - 1),
    "split_seed": (0, 2**32 - 1),
}
MOST_SEEDS = 100
DIRICHLET_LIMITS = (0, 1_000)
_USUAL_QUERIES = 15
_ROOM_FOR_UNEQUAL = 3
"""Of five classes at a concentration of 2, few draw over three times their even share."""
CLASS_CHOICES = ("train_classes", "val_classes", "test_classes")
_MOST_SCORES = 200_000_000


@dataclass(frozen=True)
class EpisodeSettings:
    """What the user asks for. ``None`` leaves a value to be fitted to the data."""

    protocol: str | None = None
    ways: int | None = None
    shots: int = 1
    queries: int | None = None
    """Per class. Under ``shift``, this many with the support's attribute and as many without."""
    episodes: int = 2000
    seed: int = 0
    split_seed: int | None = None
    """Draws the parts of the split that neither the user nor the data gives. None is ``seed``."""
    train_classes: tuple[str, ...] = ()
    val_classes: tuple[str, ...] = ()
    test_classes: tuple[str, ...] = ()
    dirichlet: float = 0.0
    """The concentration of the Dirichlet distribution from which each episode draws its classes'
    shares of the queries; ``queries`` is then their mean. 0 keeps the shares equal."""
    all_classes: bool = False
    """In place of ``ways``: every class that can take part is in every episode."""

    def __post_init__(self) -> None:
        if self.protocol not in (None, *PROTOCOLS):
            raise FewshiftError(f"The protocol must be shift or standard, not {self.protocol!r}.")
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is None and name in ("ways", "queries", "split_seed"):
                continue
            if not isinstance(value, Integral) or not low <= int(value) <= high:
                raise FewshiftError(f"{name} must be from {low} to {high:,}, not {value!r}.")
        low, high = DIRICHLET_LIMITS
        concentration: object = self.dirichlet
        if not isinstance(concentration, Real) or not low <= float(concentration) <= high:
            raise FewshiftError(
                f"dirichlet must be from {low} to {high:,}, not {concentration!r}. The usual is 2, "
                "and 0 gives every class as many queries."
            )
        if self.all_classes and self.ways:
            raise FewshiftError(f"Ask for {self.ways} ways or for all classes, not both.")
        for name in CLASS_CHOICES:
            object.__setattr__(self, name, _class_names(name, getattr(self, name)))
        _ = self.chosen_classes  # Refuses a class that is in two parts.

    @property
    def chosen_classes(self) -> ClassSplit:
        return ClassSplit(self.train_classes, self.val_classes, self.test_classes)

    @property
    def seed_of_split(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed

    def split(self, dataset: Dataset) -> ClassSplit:
        """The classes that train, validate and test when a method is trained on ``dataset``."""
        return split_for_training(dataset, self.seed_of_split, self.chosen_classes)


def _class_names(setting: str, given: Iterable[object]) -> tuple[str, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = tuple(dict.fromkeys(clean_name(str(name)) for name in listed))
    if len(names) == 1:
        raise FewshiftError(
            f"{setting} needs at least two classes, and has only {names[0]!r}. Give each name "
            "as an item of its own."
        )
    return names


@dataclass(frozen=True, eq=False)
class Pool:
    """Distinct photos, sorted so that each class, and each attribute within it, is one run."""

    rows: Ids
    class_ids: Ids
    """``[classes]``"""
    starts: Ids
    """``[classes, groups]``: where each run begins in ``rows``."""
    sizes: Ids
    """``[classes, groups]``, padded with zeros."""

    @classmethod
    def of(cls, dataset: Dataset, rows: Ids, protocol: str) -> "Pool":
        # A near copy of a photo must never be the query for its own support.
        rows = rows[np.sort(np.unique(dataset_groups(dataset)[rows], return_index=True)[1])]
        if protocol == "shift":
            rows = rows[dataset.attribute_ids[rows] != NONE]
        width = len(dataset.attributes) + 1
        keys = dataset.class_ids[rows] * width
        if protocol == "shift":
            keys += dataset.attribute_ids[rows]
        order = np.argsort(keys, kind="stable")
        groups, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        class_ids, firsts, owners = np.unique(
            groups // width, return_index=True, return_inverse=True
        )
        columns = np.arange(len(groups)) - firsts[owners]
        table = np.zeros((2, len(class_ids), columns.max(initial=0) + 1), np.int64)
        table[:, owners, columns] = starts, sizes
        return cls(rows[order], class_ids, table[0], table[1])

    def most_queries(self, protocol: str, shots: int) -> Ids:
        """``[classes, groups]``: what a class can fill, if that run gives its supports."""
        spare = self.sizes - shots
        if protocol == "shift":
            spare = np.minimum(spare, self.sizes.sum(1, keepdims=True) - self.sizes)
        return spare

    def support_groups(self, protocol: str, shots: int, queries: int) -> np.ndarray:
        """``[classes, groups]``: whether a run can give the supports of its class."""
        return self.most_queries(protocol, shots) >= queries

    def eligible(self, protocol: str, shots: int, queries: int) -> Ids:
        return np.flatnonzero(self.support_groups(protocol, shots, queries).any(1))


@dataclass(frozen=True, eq=False)
class EpisodePlan:
    """Settings with every value decided, and the photos that they draw from."""

    dataset: Dataset
    pool: Pool
    protocol: str
    ways: int
    shots: int
    queries: int
    episodes: int
    seed: int
    classes: tuple[str, ...]
    """Those that can take part."""
    excluded: tuple[str, ...]
    fell_back: bool = False
    """Whether photos with attributes were too few for the shift protocol that was the default."""
    dirichlet: float = 0.0

    def describe(self) -> str:
        kind = f"{self.ways}-way {self.shots}-shot {self.protocol} episode"
        kind += "s" if self.episodes > 1 else ""
        if self.dirichlet:
            kind += f" with unequal queries (Dirichlet {self.dirichlet:g})"
        return (
            f"{self.episodes:,} {kind} over {len(self.classes):,} "
            f"classes of {self.dataset.name}, seed {self.seed}"
        )

    @property
    def queries_text(self) -> str:
        each = "per class on average" if self.dirichlet else "per class"
        if self.protocol == "shift":
            return f"{self.queries} SSA and {self.queries} DSA queries {each}"
        return f"{self.queries} queries {each}"

    def support_attributes(self, name: str) -> tuple[str, ...]:
        """The attributes that can give a class its supports under ``shift``."""
        if self.protocol != "shift":
            return ()
        index = np.searchsorted(self.pool.class_ids, self.dataset.classes.index(name))
        usable = self.pool.support_groups("shift", self.shots, self.queries)[index]
        firsts = self.pool.rows[self.pool.starts[index, usable]]
        return tuple(self.dataset.photo(row).attribute for row in firsts)


def plan_episodes(
    dataset: Dataset,
    classes: Sequence[str],
    settings: EpisodeSettings,
    context: JobContext = QUIET,
    *,
    held_out: Sequence[str] = (),
) -> EpisodePlan:
    """No episode holds a near copy of a photo of the ``held_out`` classes."""
    groups = dataset_groups(dataset, context)
    rows = rows_apart(dataset, classes, held_out)
    shots = settings.shots
    protocol = settings.protocol or "shift"
    pool = Pool.of(dataset, rows, protocol)
    has_attributes = len(pool.rows) > 0
    most_ways = len(classes) if settings.all_classes else USUAL_WAYS
    wanted = settings.ways or max(2, min(most_ways, len(classes)))
    if not settings.protocol and len(pool.eligible("shift", shots, settings.queries or 1)) < wanted:
        protocol, pool = "standard", Pool.of(dataset, rows, "standard")
    queries = settings.queries or (1 if protocol == "shift" else _fitting_queries(pool, settings))
    names = tuple(
        dataset.classes[i] for i in pool.class_ids[pool.eligible(protocol, shots, queries)]
    )
    ways = settings.ways or max(2, min(most_ways, len(names)))
    taking_part = set(names)
    excluded = tuple(name for name in classes if name not in taking_part)
    if len(names) < ways:
        least = settings.queries or 1
        message = _shortage(pool, protocol, ways, shots, least, names, excluded)
        if copies := count_copies(groups[rows]):
            message += f" Near copies count as one photo, which leaves out {copies:,}."
        if repeated := len(dataset.rows_of(classes)) - len(rows):
            message += f" Left out for having a near copy in another split: {repeated:,}."
        raise FewshiftError(message)
    if settings.dirichlet and pool.most_queries(protocol, shots).max() == queries:
        raise FewshiftError(
            f"No class has photos for more than {queries} of the queries, so the classes' shares "
            "cannot be unequal. Use fewer queries or shots, or add photos."
        )
    if settings.episodes * ways * (ways * queries + shots) > _MOST_SCORES:
        raise FewshiftError(
            f"{settings.episodes:,} episodes of {ways} ways and {queries} queries need more than "
            f"{_MOST_SCORES:,} scores. Ask for fewer episodes."
        )
    return EpisodePlan(
        dataset=dataset,
        pool=pool,
        protocol=protocol,
        ways=ways,
        shots=shots,
        queries=queries,
        episodes=settings.episodes,
        seed=settings.seed,
        classes=names,
        excluded=excluded,
        fell_back=has_attributes and not settings.protocol and protocol == "standard",
        dirichlet=float(settings.dirichlet),
    )


def _fitting_queries(pool: Pool, settings: EpisodeSettings) -> int:
    """The usual 15, or as many as keeps every class that has a photo to spare."""
    spare = pool.sizes[:, 0] - settings.shots
    spare = spare[spare > 0] // (_ROOM_FOR_UNEQUAL if settings.dirichlet else 1)
    return max(1, int(spare.min(initial=_USUAL_QUERIES))) if len(spare) else 1


def _shortage(
    pool: Pool,
    protocol: str,
    ways: int,
    shots: int,
    queries: int,
    usable: Sequence[str],
    excluded: Sequence[str],
) -> str:
    need = f"{shots + queries} distinct photos"
    if protocol == "shift":
        need += f" with one attribute and {queries} with another"
    message = (
        f"{ways}-way {shots}-shot {protocol} episodes need {ways} classes that each have {need}, "
        f"and {len(usable)} of the {len(usable) + len(excluded)} classes in use do."
    )
    if excluded:
        message += f" Short: {', '.join(excluded[:6])}{', …' if len(excluded) > 6 else ''}."

    def most(limit: int, fits: Callable[[int], Ids]) -> int:
        return next((n for n in range(limit - 1, 0, -1) if len(fits(n)) >= ways), 0)

    fixes = [f"{len(usable)} ways"] if len(usable) >= 2 else []
    if fewer := most(shots, lambda n: pool.eligible(protocol, n, queries)):
        fixes.append(f"{fewer} shot{'s' if fewer > 1 else ''}")
    if fewer := most(queries, lambda n: pool.eligible(protocol, shots, n)):
        fixes.append(f"{fewer} {'queries' if fewer > 1 else 'query'}")
    if protocol == "shift":
        fixes.append("the standard protocol")
    return f"{message} Use {' or '.join(fixes)}." if fixes else f"{message} Add photos or classes."
