"""What the unlabelled photos have and the examples lack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewshift.data.dataset import NONE, Ids, Photo
from fewshift.data.names import counted, listing
from fewshift.explain.attributes.looks import Array, less_class
from fewshift.explain.attributes.naming import ORDINARY
from fewshift.explain.check.survey import Survey
from fewshift.features.qualities import QUALITIES, Quality
from fewshift.results.attribute import Attribute

_SURPRISE, _SURPRISE_IF_COMMON = 2.8, 2.2
"""-log10 of the chance that examples drawn at random would lack so much."""
_COMMON = {"blurred", "dark", "reddish"}
_SCARCE = 0.5
"""A group's share of the examples must be no more than this of its share of the other photos."""
_SMALLEST_SHARE, _FEWEST_PHOTOS = 0.03, 5
_APART = 5.0
"""Deviations between two groups of photos that leave no doubt, however few the examples."""
_LESS_SURE = 0.08
_BY_CHANCE = 0.001
_MOST_GAPS, _MOST_CLOSERS = 5, 20


@dataclass(frozen=True)
class Gap:
    name: str
    """Such as dark, or in flight. Empty if no name fits."""
    sentence: str
    advice: str
    paths: tuple[str, ...]
    """The unlabelled photos in the gap, the plainest cases first."""
    closers: tuple[Photo, ...]
    """Those to label, each with the class that it seems to be of."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    sentence: str
    rows: Ids
    surprise: float
    lacking: Ids
    """The classes that have no such example."""


def find_gaps(survey: Survey, attributes: Sequence[Attribute]) -> list[Gap]:
    """The least likely to be chance come first, and a photo's gap is told once."""
    if np.count_nonzero(~survey.is_example) < 2 * _FEWEST_PHOTOS:
        return []
    # Where several describe the same photos, the earliest of these gives the name.
    named = [a for a in attributes if a.is_distinct]
    groups = [found for attribute in named for found in _by_attribute(survey, attribute)]
    candidates = [found for found in groups if found.name]
    candidates += filter(None, (_by_quality(survey, quality) for quality in QUALITIES))
    candidates += (c for a in attributes if a.is_worded for c in _by_attribute(survey, a))
    candidates += [found for found in groups if not found.name]
    candidates += _unknown(survey)
    gaps: list[Gap] = []
    told = np.zeros(len(survey.classes), bool)
    while candidates and len(gaps) < _MOST_GAPS:
        best = max(candidates, key=lambda candidate: candidate.surprise)
        chosen = next(
            c for c in candidates if c.surprise >= 0.7 * best.surprise and _alike(c, best)
        )
        gaps.append(_gap(survey, chosen))
        told[chosen.rows] = told[best.rows] = True
        candidates = [c for c in candidates if told[c.rows].mean() < 0.6]
    return gaps


def _alike(first: _Candidate, second: _Candidate) -> bool:
    return len(np.intersect1d(first.rows, second.rows)) > max(len(first.rows), len(second.rows)) / 2


def _surprise(survey: Survey, examples: Ids | int, photos: Ids | int) -> Array:
    """That a group of so many ``photos`` has no more ``examples`` than this."""
    from scipy.stats import hypergeom

    chance = hypergeom.cdf(
        examples, len(survey.classes), survey.is_example.sum(), photos + examples
    )
    surprise: Array = -np.log10(np.clip(chance, 1e-300, 1))
    return surprise


def _fewest(survey: Survey) -> float:
    return max(_FEWEST_PHOTOS, _SMALLEST_SHARE * np.count_nonzero(~survey.is_example))


def _by_quality(survey: Survey, quality: Quality) -> _Candidate | None:
    """Outright, or else for their class: a dark photo of snow is as bright as one of a forest."""
    values = quality.sign * survey.qualities[:, quality.measure]
    relative = less_class(values, survey.classes)
    outright, within = (_cut(survey, some, quality.visible) for some in (values, relative))
    is_outright = outright[0] >= min(within[0], 2 * _SURPRISE)
    surprise, rows, beyond = outright if is_outright else within
    if surprise < (_SURPRISE_IF_COMMON if quality.name in _COMMON else _SURPRISE):
        return None
    if np.median(values[rows]) < quality.outright:
        return None
    examples, loose = survey.is_example.sum(), np.count_nonzero(~survey.is_example)
    sentence = (
        f"Your examples {'have too few' if len(beyond) else 'lack'} {quality.name} photos: "
        f"{len(rows):,} of {loose:,} unlabelled photos are {quality.more}"
        f"{'' if is_outright else ', for their class,'} than "
        + (f"all but {len(beyond):,} of your {examples:,}." if len(beyond) else "any of them.")
    )
    rows = rows[np.argsort(-(values + relative)[rows], kind="stable")]
    lacking = np.setdiff1d(survey.classes, survey.classes[beyond])
    return _Candidate(quality.name, sentence, rows, max(outright[0], within[0]), lacking)


def _cut(survey: Survey, values: Array, visible: float) -> tuple[float, Ids, Ids]:
    """The most surprising cut, and the unlabelled photos and the examples above it."""
    order = np.argsort(-values, kind="stable")
    examples, loose = order[survey.is_example[order]], order[~survey.is_example[order]]
    beyond = np.arange(min(1 + len(examples) // 4, 200))
    counts = np.searchsorted(-values[loose], -values[examples[beyond]])
    leads = values[loose[counts // 2]] - np.median(values[examples])
    is_gap = (counts >= _fewest(survey)) & (leads >= visible)
    is_gap &= beyond / len(examples) <= _SCARCE * counts / len(loose)
    # Trying many cuts finds more by chance.
    surprises = (_surprise(survey, beyond, counts) - 0.3 * np.log10(1 + beyond)) * is_gap
    if apart := _standing_apart(values[loose], int(counts[0]), visible):
        return max(float(surprises.max()), _SURPRISE) + 1, loose[:apart], examples[:0]
    place = int(surprises.argmax())
    return float(surprises[place]), loose[: counts[place]], examples[:place]


def _standing_apart(ordered: Array, most: int, visible: float) -> int:
    """How many of the first values, up to ``most``, are a group of their own."""
    counts = np.arange(1, len(ordered))
    sums = np.cumsum(ordered - ordered.mean(), dtype=float)[:-1]
    between = sums**2 * len(ordered) / counts / (len(ordered) - counts)
    count = int(between.argmax()) + 1
    lead = ordered[:count].mean() - ordered[count:].mean()
    spread = np.sqrt(max(ordered.var() - between.max() / len(ordered), 1e-9))
    is_large = max(_FEWEST_PHOTOS, _SMALLEST_SHARE * len(ordered)) <= count <= most
    return count if is_large and lead >= max(visible, _APART * spread) else 0


def _by_attribute(survey: Survey, attribute: Attribute) -> Iterator[_Candidate]:
    examples, loose = np.count_nonzero(survey.is_example), np.count_nonzero(~survey.is_example)
    for index, value in enumerate(attribute.values):
        rows = attribute.rows(value)
        rows = rows[~survey.is_example[rows]]
        has = survey.classes[survey.is_example & (attribute.leanings == index)]
        lacking = np.setdiff1d(survey.classes, has)
        name = "" if value in (*attribute.unnamed, ORDINARY) else value
        surprise = float(_surprise(survey, len(has), len(rows)))
        is_scarce = surprise >= _SURPRISE and len(has) / examples <= _SCARCE * len(rows) / loose
        if len(rows) >= _fewest(survey) and (is_scarce or (attribute.is_distinct and not len(has))):
            few = f"Only {len(has):,} of your {examples:,}" if len(has) else "None of your"
            verb = "are" if len(has) > 1 else "is"
            sentence = (
                f"{few} examples {verb} {name or 'like these'}, but {len(rows):,} of {loose:,} "
                "unlabelled photos are."
            )
            yield _Candidate(name, sentence, rows, max(surprise, _SURPRISE) + 1, lacking)
        elif (name or attribute.is_distinct) and (
            found := _in_some_classes(survey, attribute, name, rows, lacking)
        ):
            yield found


def _in_some_classes(
    survey: Survey, attribute: Attribute, name: str, rows: Ids, lacking: Ids
) -> _Candidate | None:
    """A few examples lack most things, so one that is not distinct must also cause doubt."""
    from scipy.stats import mannwhitneyu

    counts = np.bincount(survey.classes[rows], minlength=survey.classes.max() + 1)
    lacking = lacking[counts[lacking] >= 3]
    lacking = lacking[np.argsort(-counts[lacking], kind="stable")]
    rows, is_of = rows[np.isin(survey.classes[rows], lacking)], np.isin(survey.classes, lacking)
    rest = np.setdiff1d(np.flatnonzero(is_of & ~survey.is_example), rows)
    if min(len(rows), len(rest)) < _FEWEST_PHOTOS:
        return None
    ours, theirs = survey.confidence[rows], survey.confidence[rest]
    doubt = float(theirs.mean() - ours.mean())
    is_felt = doubt >= _LESS_SURE and mannwhitneyu(ours, theirs, alternative="less").pvalue < 0.01
    if not (is_felt or attribute.is_distinct):
        return None
    names = listing([survey.looks.photos.classes[index] for index in lacking], 3)
    shown = np.unique(attribute.leanings[is_of & survey.is_example])
    start, end = f"None of your examples of {names} is {name or 'like these'}", "are"
    only = attribute.values[shown[0]] if len(shown) == 1 and shown[0] != NONE else ""
    if name and only and only not in attribute.unnamed:
        start, end = f"Your examples of {names} are all {only}", f"are {name}"
    these = "that class" if len(lacking) == 1 else "those classes"
    sentence = f"{start}, but {len(rows):,} photos that seem to be of {these} {end}."
    return _Candidate(
        name, sentence, rows, max(doubt, _LESS_SURE) * len(rows) / len(survey.classes), lacking
    )


def _unknown(survey: Survey) -> Iterator[_Candidate]:
    rows, loose = np.flatnonzero(survey.is_unknown), np.count_nonzero(~survey.is_example)
    if len(rows) >= max(_FEWEST_PHOTOS, 0.1 * loose):
        sentence = (
            f"{len(rows):,} of {loose:,} unlabelled photos are unlike all of your examples, and "
            "are called unknown. They may be of other classes."
        )
        yield _Candidate("", sentence, rows[np.argsort(survey.confidence[rows])], 1, rows[:0])


def _gap(survey: Survey, found: _Candidate) -> Gap:
    table, rows = survey.looks.photos, found.rows
    plain = rows[: max(_FEWEST_PHOTOS, 3 * len(rows) // 4)]
    surest = plain[np.argsort(-survey.confidence[plain], kind="stable")]
    each = 2 if len(found.lacking) <= 3 else 1
    closers = [
        row for name in found.lacking for row in surest[survey.classes[surest] == name][:each]
    ]
    rest = np.setdiff1d(np.flatnonzero(~survey.is_example), rows)
    ours, theirs = (
        float(survey.confidence[some if len(some) else rows].mean()) for some in (rows, rest)
    )
    sentence, is_less_sure = found.sentence, theirs - ours >= _LESS_SURE
    if is_less_sure and len(found.lacking):
        sentence += f" The classifier is {ours:.0%} sure of them, and {theirs:.0%} of the rest."
    # Its guesses here may miss some classes, so other photos make up the number.
    spare = np.setdiff1d(plain, closers)
    wanted = (
        max(0, min(each * len(found.lacking), _MOST_CLOSERS) - len(closers))
        if closers
        else _FEWEST_PHOTOS
    )
    closers += np.random.default_rng(0).permutation(spare)[:wanted].tolist()
    advice = f"Label {counted(len(closers), 'such photo')} from the folder."
    if survey.is_unknown[rows].mean() > 0.5:
        advice = (
            "Most of them are called unknown, and may be of no class. If they are of yours, "
            f"label {len(closers):,}."
        )
    sizes = np.bincount(survey.classes[rest], minlength=len(table.classes))
    missing = np.setdiff1d(found.lacking, survey.classes[rows])
    missing = missing[(len(rest) / (len(rest) + len(rows))) ** sizes[missing] < _BY_CHANCE]
    if len(missing) and not is_less_sure:
        names = listing([table.classes[index] for index in missing], 3)
        advice += f" None there seems to be of {names}: if those can be like this, photograph some."
    paths = tuple(table.paths[row] for row in rows.tolist())
    return Gap(found.name, sentence, advice, paths, survey.photos(np.array(closers)))
