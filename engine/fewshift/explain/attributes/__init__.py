"""Finding attributes in photos that have none. docs/attributes.md gives the method."""

from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from fewshift.data.dataset import NONE
from fewshift.explain.attributes.by_words import word_attributes
from fewshift.explain.attributes.clusters import Clusters, find_clusters
from fewshift.explain.attributes.looks import Looks
from fewshift.explain.attributes.naming import Name, name_groups
from fewshift.results.attribute import Attribute

_MOSTLY = 0.9
_SAME = 0.5


def find_attributes(looks: Looks) -> list[Attribute]:
    """Those that set photos furthest apart come first. There is always at least one."""
    clusters = find_clusters(looks)
    names = name_groups(looks, clusters.groups[looks.sample])
    grouped = _as_attribute(looks, clusters, names)
    found = [
        attribute
        for attribute in word_attributes(_unaltered(looks, clusters, names))
        if not (clusters.is_distinct and _says_the_same(attribute, grouped))
    ]
    is_repeated = not clusters.is_distinct and any({*a.values} & {*grouped.values} for a in found)
    found += [] if is_repeated else [grouped]
    return sorted(found, key=lambda a: (a.is_arbitrary, -_explained(looks, a)))


def unnamed_groups(looks: Looks) -> Attribute:
    clusters = find_clusters(looks)
    return _as_attribute(looks, clusters, [None] * (clusters.groups.max() + 1))


def _unaltered(looks: Looks, clusters: Clusters, names: list[Name | None]) -> Looks:
    """Words misread altered photos: to them a blurred bird is far away, and a negative blue."""
    altered = [group for group, name in enumerate(names) if name and name.is_alteration]
    if looks.words is None or not clusters.is_distinct:
        return looks
    return replace(looks, words=looks.words * ~np.isin(clusters.groups, altered)[:, None])


def _as_attribute(looks: Looks, clusters: Clusters, names: list[Name | None]) -> Attribute:
    names = names + [None] * (clusters.groups.max() + 1 - len(names))
    letters = iter(ascii_uppercase)
    values = tuple(name.text if name else f"in group {next(letters)}" for name in names)
    kind = " and ".join(sorted({name.kind for name in names if name})) or "look"
    return Attribute(
        kind,
        values,
        looks.photos,
        clusters.groups,
        clusters.typicality,
        clusters.groups,
        is_distinct=clusters.is_distinct,
        unnamed=tuple(value for value, name in zip(values, names, strict=True) if not name),
    )


def _says_the_same(attribute: Attribute, grouped: Attribute) -> bool:
    """Whether each value lies in one group, as "lying down" does in "seen from above"."""
    parts = [
        np.bincount(grouped.groups[attribute.groups == value], minlength=1)
        for value in range(len(attribute.values))
    ]
    is_nearly_all = np.bincount(grouped.groups) > _MOSTLY * len(grouped.groups)
    is_inside = [p.max() >= _MOSTLY * p.sum() and not is_nearly_all[p.argmax()] for p in parts]
    return bool({*attribute.values} & {*grouped.values}) or np.mean(is_inside).item() >= _SAME


def _explained(looks: Looks, attribute: Attribute) -> float:
    """How much of what varies within classes lies between the values."""
    groups, points = attribute.groups[looks.sample], looks.points[looks.sample]
    parts = (points[groups == value] for value in np.unique(groups) if value != NONE)
    return sum(len(part) * float(np.square(part.mean(0)).sum()) for part in parts)
