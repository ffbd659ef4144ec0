"""Groups that run across classes, from the photos alone."""

from dataclasses import dataclass

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.explain.attributes.looks import Array, Looks, Mask, less_class
from fewshift.explain.attributes.naming import name_groups

_DIRECTIONS = 12
_MOST_GROUPS = 8
_MOST_JUDGED = 600
_SMALLEST_SHARE, _FEWEST_PHOTOS = 0.02, 3
_SPREAD, _SPREAD_OF_A_PART = 0.3, 0.7
"""A group must draw on this share of the classes, counted by their entropy."""
_DISTINCT, _DOUBT = 0.06, 0.7
"""How far a silhouette must exceed that of noise: the first, and the second over √photos."""


@dataclass(frozen=True, eq=False)
class Clusters:
    groups: Ids
    """By photo. The largest group is 0."""
    typicality: Array
    distinctness: float
    """Above 1 if they lie clearly further apart than those that the same search finds in noise."""

    @property
    def is_distinct(self) -> bool:
        return self.distinctness > 1


def find_clusters(looks: Looks) -> Clusters:
    """One strong shift hides weaker ones, so each distinct group is searched again on its own."""
    is_sampled = np.isin(np.arange(len(looks.points)), looks.sample)
    first = _split(looks.points, looks.classes, is_sampled)
    groups, typicality = first.groups, first.typicality
    waiting = np.unique(groups).tolist() if first.is_distinct else []
    while waiting:
        rows = np.flatnonzero(groups == waiting.pop(0))
        classes = looks.classes[rows]
        parts = _split(
            less_class(looks.points[rows], classes), classes, is_sampled[rows], _SPREAD_OF_A_PART
        )
        finer = groups.copy()
        finer[rows] = np.where(parts.groups, groups.max() + parts.groups, groups[rows])
        # A name is evidence from another source, so half as clear a split will do.
        gained = _named(looks, finer) - _named(looks, groups) if parts.distinctness > 0.5 else -1
        if gained >= (0 if parts.is_distinct else 1) and finer.max() < _MOST_GROUPS:
            groups, typicality[rows] = finer, parts.typicality
            waiting += np.unique(groups[rows]).tolist()
    return Clusters(_by_size(groups), typicality, first.distinctness)


def _named(looks: Looks, groups: Ids) -> int:
    names = filter(None, name_groups(looks, groups[looks.sample]))
    return sum(name.is_alteration for name in names)


def _by_size(groups: Ids) -> Ids:
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]


def _split(points: Array, classes: Ids, is_sampled: Mask, spread: float = _SPREAD) -> Clusters:
    classes = classes[is_sampled]
    points = _shared_directions(points, is_sampled, classes)
    sample, generator = points[is_sampled], np.random.default_rng(0)
    judged = generator.permutation(len(sample))[:_MOST_JUDGED]
    counts = range(2, min(_MOST_GROUPS, len(sample) // (2 * _FEWEST_PHOTOS)) + 1)
    if not counts or not sample.any():
        return Clusters(np.zeros(len(points), int), np.zeros(len(points), np.float32), 0)
    noise = generator.normal(0, sample.std(0), (len(judged), sample.shape[1])).astype(np.float32)
    found, by_chance = _cuts(sample, judged, counts), _cuts(noise, np.arange(len(noise)), counts)
    needed = _DISTINCT + _DOUBT / np.sqrt(len(judged))
    # Small groups of one class's oddities would outscore any attribute.
    is_wide = [_run_across(_nearest(sample, c)[0], classes, spread) for _, c in found]
    leads = [
        (score - chance) / needed if wide else 0
        for (score, _), (chance, _), wide in zip(found, by_chance, is_wide, strict=True)
    ]
    best = max(range(len(found)), key=lambda cut: (is_wide[cut], found[cut][0]))
    groups, typicality = _nearest(points, found[best][1])
    return Clusters(_by_size(groups), typicality, float(max(leads)))


def _shared_directions(everyone: Array, is_sampled: Mask, classes: Ids) -> Array:
    """A direction counts by how much photos vary along it in one class *and* in another."""
    points = everyone[is_sampled].astype(float)
    scatters = [points[classes == name].T @ points[classes == name] for name in np.unique(classes)]
    total = np.sum(scatters, 0)
    shared = total @ total - sum(one @ one for one in scatters if len(scatters) > 1)
    strengths, axes = (part[..., ::-1][..., :_DIRECTIONS] for part in np.linalg.eigh(shared))
    weights = (strengths.clip(0) / max(strengths[0], 1e-12)) ** 0.25
    scaled: Array = everyone @ (axes * weights / (points @ axes).std(0).clip(1e-6))
    return scaled.astype(np.float32)


def _cuts(points: Array, judged: Ids, counts: range) -> list[tuple[float, Array]]:
    """For each number of groups, k-means' silhouette and centres."""
    from scipy.cluster.vq import kmeans
    from scipy.spatial.distance import cdist

    distances, cuts = cdist(points[judged], points[judged]), []
    for count in counts:
        centres = kmeans(points, count, 5, thresh=1e-3, seed=0)[0]
        groups = np.unique(_nearest(points[judged], centres)[0], return_inverse=True)[1]
        members = np.eye(groups.max() + 1)[groups]
        means = distances @ members / (members.sum(0) - members).clip(1)
        own, other = (means * members).sum(1), np.where(members, np.inf, means).min(1)
        score = 1 - own / other.clip(1e-9) if members.shape[1] > 1 else -np.ones(1)
        cuts.append((float(score.clip(-1).mean()), centres))
    return cuts


def _nearest(points: Array, centres: Array) -> tuple[Ids, Array]:
    """Each point's centre, and how much nearer that is than the next."""
    from scipy.spatial.distance import cdist

    distances = cdist(points, centres)
    ordered = np.sort(distances, 1)
    return distances.argmin(1), ordered[:, :2][:, -1] - ordered[:, 0]


def _run_across(groups: Ids, classes: Ids, spread: float) -> bool:
    from scipy.stats import entropy

    table = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(table, (groups, classes), 1)
    sizes = table.sum(1)
    is_large = sizes.min() >= max(_FEWEST_PHOTOS, _SMALLEST_SHARE * len(groups))
    # A class's share of a group may be up to half way from its share of all photos to the whole.
    usual = table.sum(0) / len(groups)
    if not is_large or (table > sizes[:, None] * (1 + usual) / 2).any():
        return False
    possible = np.minimum(np.exp(entropy(usual)), sizes)
    return bool((np.exp(entropy(table, axis=1)) >= spread * possible).all())
