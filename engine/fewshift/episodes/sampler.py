"""Drawing all episodes at once, as arrays of data set rows.

Episode *i* depends only on the seed, the settings and the data, not on how many are drawn.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Ids
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodePlan
from fewshift.errors import FewshiftError

Uniform = NDArray[np.float64]
_EPISODES_AT_ONCE = 4096
_SHARES_STREAM = 0xD121
"""Keeps the classes' shares apart from the other numbers that a seed gives."""
_RARELY = 0.05


@dataclass(frozen=True, eq=False)
class Episodes:
    plan: EpisodePlan
    supports: Ids
    """``[episodes, ways, shots]``"""
    queries: Ids
    """``[episodes, ways, queries]``. Under ``shift`` the second half has other attributes."""
    targets: Ids
    """In the same shape, the way of each query's class. With equal queries a class, that is its
    place on axis 1; with unequal ones, a class's queries may begin and end anywhere."""
    is_capped: NDArray[np.bool_]
    """``[episodes]``: whether a class had too few photos for its share of unequal queries."""

    def __len__(self) -> int:
        return len(self.supports)

    @property
    def notes(self) -> list[str]:
        if (share := self.is_capped.mean()) < _RARELY:
            return []
        return [
            f"In {share:.0%} of the episodes a class had too few photos for its share of the "
            "queries, so they are more equal than was asked. Fewer queries leave more room."
        ]

    def episode(self, index: int) -> Episode:
        photo = self.plan.dataset.photo
        supports = [tuple(map(photo, rows)) for rows in self.supports[index]]
        return Episode(
            {photos[0].label: photos for photos in supports},
            tuple(map(photo, self.queries[index].ravel())),
        )


def sample_episodes(plan: EpisodePlan) -> Episodes:
    eligible = plan.pool.eligible(plan.protocol, plan.shots, plan.queries)
    groups = plan.pool.support_groups(plan.protocol, plan.shots, plan.queries)
    parts = []
    shares = np.split(_shares(plan), range(_EPISODES_AT_ONCE, plan.episodes, _EPISODES_AT_ONCE))
    for uniform, some in zip(_uniforms(plan), shares, strict=True):
        chosen = np.empty((len(uniform), 0), np.int64)
        for way in range(plan.ways):
            chosen = _draw(chosen, 0, len(eligible), uniform[:, way, 0])
        classes = eligible[chosen].ravel()
        parts.append(_draw_photos(plan, classes, groups[classes], uniform, some))
    return Episodes(plan, *map(np.concatenate, zip(*parts, strict=True)))


def pick_episode(plan: EpisodePlan, attributes: Mapping[str, str], index: int = 0) -> Episode:
    """Draw episode ``index`` for classes picked by hand.

    ``attributes`` gives each class its support attribute, or an empty name for any.
    """
    if len(attributes) < 2:
        raise FewshiftError("Pick at least two classes.")
    for name, attribute in attributes.items():
        if name not in plan.classes:
            raise FewshiftError(f"{name} has too few photos for these episode settings.")
        if attribute and attribute not in plan.support_attributes(name):
            raise FewshiftError(
                f"{attribute} cannot give {name} its supports in {plan.shots}-shot "
                f"{plan.protocol} episodes. These can: "
                f"{', '.join(plan.support_attributes(name)) or 'none; use the shift protocol'}."
            )
    plan = replace(plan, ways=len(attributes), episodes=1)
    classes = np.searchsorted(plan.pool.class_ids, [*map(plan.dataset.classes.index, attributes)])
    groups = plan.pool.support_groups(plan.protocol, plan.shots, plan.queries)[classes]
    for usable, (name, attribute) in zip(groups, attributes.items(), strict=True):
        if attribute:
            usable[usable.copy()] = np.array(plan.support_attributes(name)) == attribute
    uniform = next(_uniforms(plan, index))
    return Episodes(
        plan, *_draw_photos(plan, classes, groups, uniform, _shares(plan, index))
    ).episode(0)


def _uniforms(plan: EpisodePlan, *stream: int) -> Iterator[Uniform]:
    """Yield ``[episodes, ways, draws]``: one number for every choice that an episode makes."""
    generator = np.random.default_rng((plan.seed, *stream))
    draws = 2 + plan.shots + plan.queries * (3 if plan.protocol == "shift" else 1)
    for start in range(0, plan.episodes, _EPISODES_AT_ONCE):
        yield generator.random((min(_EPISODES_AT_ONCE, plan.episodes - start), plan.ways, draws))


def _shares(plan: EpisodePlan, index: int = 0) -> Uniform:
    """``[episodes, ways]``: each class's share of the queries, as in Veilleux, Boudiaf, Piantanida
    and Ben Ayed, "Realistic Evaluation of Transductive Few-Shot Learning" (2021).
    """
    if not plan.dirichlet:
        return np.broadcast_to(1 / plan.ways, (plan.episodes, plan.ways))
    generator = np.random.default_rng((plan.seed, index, _SHARES_STREAM))
    return generator.dirichlet(np.full(plan.ways, plan.dirichlet), plan.episodes)


def _apportion(shares: Uniform, total: int, most: Ids | int) -> Ids:
    """Round shares to counts that sum to ``total``, none over ``most``, by Webster's method."""
    counts, each = np.zeros(shares.shape, np.int64), np.arange(len(shares))
    for _ in range(total):
        counts[each, np.where(counts < most, shares / (counts + 0.5), -1).argmax(1)] += 1
    return counts


def _draw_photos(
    plan: EpisodePlan, classes: Ids, usable: NDArray[np.bool_], uniform: Uniform, shares: Uniform
) -> tuple[Ids, Ids, Ids, NDArray[np.bool_]]:
    """The arrays of `Episodes`, for ``[episodes × ways]`` classes and their ``usable`` runs."""
    episodes, shots, mean = len(uniform), plan.shots, plan.queries
    numbers, each = uniform.reshape(len(classes), -1), np.arange(len(classes))
    starts, sizes = plan.pool.starts[classes], plan.pool.sizes[classes]
    group = _choose(usable, numbers[:, 1])
    start, size = starts[each, group], sizes[each, group]
    supports = np.empty((len(classes), 0), np.int64)
    for shot in range(shots):
        supports = _draw(supports, start, size, numbers[:, 2 + shot])

    counts, is_capped = np.full(len(classes), mean), np.zeros(episodes, bool)
    if plan.dirichlet:
        most = plan.pool.most_queries(plan.protocol, shots)[classes, group].reshape(shares.shape)
        total = plan.ways * mean
        is_capped = np.any(_apportion(shares, total, total) > most, axis=1)
        counts = _apportion(shares, total, most).ravel()

    # The queries fill their places class by class, and each place has its own random numbers.
    firsts = counts.cumsum() - counts
    like = numbers[:, 2 + shots : 2 + shots + mean].ravel()
    unlike = numbers[:, 2 + shots + mean :].reshape(-1, 2)
    queries = np.empty((2 if plan.protocol == "shift" else 1, len(like)), np.int64)
    left = sizes.copy()
    left[each, group] = 0
    taken, shifted = supports, supports[:, :0]
    for turn in range(counts.max()):
        if not (goes_on := counts[each] > turn).all():
            each, taken, shifted = each[goes_on], taken[goes_on], shifted[goes_on]
        places = firsts[each] + turn
        taken = _draw(taken, start[each], size[each], like[places])
        queries[0, places] = taken[:, -1]
        if plan.protocol == "shift":
            other = _choose(left[each] > 0, unlike[places, 0])
            left[each, other] -= 1
            shifted = _draw(shifted, starts[each, other], sizes[each, other], unlike[places, 1])
            queries[1, places] = shifted[:, -1]

    shape = (episodes, plan.ways, -1)
    targets = np.repeat(np.arange(len(classes)) % plan.ways, counts).reshape(shape)
    return (
        plan.pool.rows[supports].reshape(shape),
        np.concatenate([plan.pool.rows[kind].reshape(shape) for kind in queries], 2),
        np.tile(targets, len(queries)),
        is_capped,
    )


def _choose(allowed: NDArray[np.bool_], uniform: Uniform) -> Ids:
    """Pick one allowed column of each row, all equally likely."""
    counts = allowed.cumsum(1, dtype=np.int32)
    chosen: Ids = (counts > (uniform * counts[:, -1]).astype(np.int32)[:, None]).argmax(1)
    return chosen


def _draw(taken: Ids, start: Ids | int, size: Ids | int, uniform: Uniform) -> Ids:
    """Append to each row of ``taken`` a position in ``[start, start + size)`` that it lacks."""
    offsets = taken - np.reshape(start, (-1, 1))
    inside = (offsets >= 0) & (offsets < np.reshape(size, (-1, 1)))
    rank = (uniform * (size - inside.sum(1))).astype(np.int64)
    # The k-th smallest taken offset has (offset - k) free positions before it.
    free_before = np.sort(np.where(inside, offsets, 2**62), 1) - np.arange(taken.shape[1])
    return np.column_stack([taken, start + rank + (free_before <= rank[:, None]).sum(1)])
