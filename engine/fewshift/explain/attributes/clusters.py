"""Groups that run across classes, from the photos alone."""

from dataclasses import dataclass

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.explain.attributes.looks import Array, Looks

_DIRECTIONS = 12
_MOST_GROUPS = 8
_MOST_JUDGED = 600
_SMALLEST_SHARE, _FEWEST_PHOTOS = 0.02, 3
_DISTINCT, _DOUBT = 0.06, 0.7
"""How far a silhouette must exceed that of noise: the first, and the second over √photos."""


@dataclass(frozen=True, eq=False)
class Clusters:
    groups: Ids
    """By photo. The largest group is 0."""
    typicality: Array
    is_distinct: bool
    """Whether they lie further apart than the groups that the same search finds in noise."""


def find_clusters(looks: Looks) -> Clusters:
    points = _shared_directions(looks)
    sample, generator = points[looks.sample], np.random.default_rng(0)
    judged = generator.permutation(len(sample))[:_MOST_JUDGED]
    counts = range(2, min(_MOST_GROUPS, len(sample) // (2 * _FEWEST_PHOTOS)) + 1)
    if not counts or not sample.any():
        return Clusters(np.zeros(len(points), int), np.zeros(len(points), np.float32), False)
    noise = generator.normal(0, sample.std(0), (len(judged), sample.shape[1])).astype(np.float32)
    found, by_chance = _cuts(sample, judged, counts), _cuts(noise, np.arange(len(noise)), counts)
    needed = _DISTINCT + _DOUBT / np.sqrt(len(judged))
    # Small groups of one class's oddities would outscore any attribute.
    is_wide = [_run_across(_nearest(sample, c)[0], looks.classes[looks.sample]) for _, c in found]
    ranks = [
        (wide and score - chance > needed, wide, score)
        for (score, _), (chance, _), wide in zip(found, by_chance, is_wide, strict=True)
    ]
    best = ranks.index(max(ranks))
    groups, lead = _nearest(points, found[best][1])
    by_size = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return Clusters(by_size[groups], lead, bool(ranks[best][0]))


def _shared_directions(looks: Looks) -> Array:
    """A direction counts by how much photos vary along it in one class *and* in another."""
    points, classes = looks.points[looks.sample].astype(float), looks.classes[looks.sample]
    scatters = [points[classes == name].T @ points[classes == name] for name in np.unique(classes)]
    total = np.sum(scatters, 0)
    shared = total @ total - sum(one @ one for one in scatters if len(scatters) > 1)
    strengths, axes = (part[..., ::-1][..., :_DIRECTIONS] for part in np.linalg.eigh(shared))
    weights = (strengths.clip(0) / max(strengths[0], 1e-12)) ** 0.25
    scaled: Array = looks.points @ (axes * weights / (points @ axes).std(0).clip(1e-6))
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


def _run_across(groups: Ids, classes: Ids) -> bool:
    table = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(table, (groups, classes), 1)
    sizes = table.sum(1)
    is_large = sizes.min() >= max(_FEWEST_PHOTOS, _SMALLEST_SHARE * len(groups))
    # A class's share of a group may be up to half way from its share of all photos to the whole.
    usual = table.sum(0) / len(groups)
    return bool(is_large and (table <= sizes[:, None] * (1 + usual) / 2).all())
