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


@dataclass(frozen=True, eq=False)
class Episodes:
    plan: EpisodePlan
    supports: Ids
    """``[episodes, ways, shots]``"""
    queries: Ids
    """``[episodes, ways, queries]``. Under ``shift`` the second half has other attributes."""

    def __len__(self) -> int:
        return len(self.supports)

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
    for uniform in _uniforms(plan):
        chosen = np.empty((len(uniform), 0), np.int64)
        for way in range(plan.ways):
            chosen = _draw(chosen, 0, len(eligible), uniform[:, way, 0])
        classes = eligible[chosen].ravel()
        parts.append(_draw_photos(plan, classes, groups[classes], uniform))
    return _split(plan, np.concatenate(parts))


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
    return _split(plan, _draw_photos(plan, classes, groups, uniform)).episode(0)


def _uniforms(plan: EpisodePlan, *stream: int) -> Iterator[Uniform]:
    """Yield ``[episodes, ways, draws]``: one number for every choice that an episode makes."""
    generator = np.random.default_rng((plan.seed, *stream))
    draws = 2 + plan.shots + plan.queries * (3 if plan.protocol == "shift" else 1)
    for start in range(0, plan.episodes, _EPISODES_AT_ONCE):
        yield generator.random((min(_EPISODES_AT_ONCE, plan.episodes - start), plan.ways, draws))


def _draw_photos(
    plan: EpisodePlan, classes: Ids, support_groups: NDArray[np.bool_], uniform: Uniform
) -> Ids:
    """Return ``[classes, photos]`` rows: supports, like queries, then shifted queries."""
    numbers = iter(uniform.reshape(len(classes), -1).T[1:])
    each = np.arange(len(classes))
    starts, sizes = plan.pool.starts[classes], plan.pool.sizes[classes]
    group = _choose(support_groups, next(numbers))
    taken = np.empty((len(classes), 0), np.int64)
    start, size = starts[each, group], sizes[each, group]
    for _ in range(plan.shots + plan.queries):
        taken = _draw(taken, start, size, next(numbers))
    if plan.protocol == "shift":
        left = sizes.copy()
        left[each, group] = 0
        for _ in range(plan.queries):
            other = _choose(left > 0, next(numbers))
            left[each, other] -= 1
            taken = _draw(taken, starts[each, other], sizes[each, other], next(numbers))
    return plan.pool.rows[taken]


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


def _split(plan: EpisodePlan, rows: Ids) -> Episodes:
    rows = rows.reshape(plan.episodes, plan.ways, -1)
    return Episodes(plan, rows[..., : plan.shots], rows[..., plan.shots :])
