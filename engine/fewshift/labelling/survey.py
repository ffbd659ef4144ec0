"""How alike a folder's photos are: all of a small folder, and a sample of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.jobs import JobContext
from fewshift.labelling.guesser import Chances, unit
from fewshift.labelling.paths import PathList

if TYPE_CHECKING:
    from fewshift.models.model import Model

_NEIGHBOURS = 8
_SPREAD = 0.7


@dataclass(frozen=True, eq=False)
class Survey:
    asked_for: frozenset[str]
    paths: PathList
    """In the order of their digests, so that neither names nor places decide a tie."""
    likeness: Chances
    """``[paths, paths]`` cosines, about the photos' mean."""

    @cached_property
    def neighbours(self) -> Ids:
        """``[paths, up to 8]``: each photo's nearest, itself among them."""
        count = min(_NEIGHBOURS, len(self.paths))
        return np.argpartition(-self.likeness, count - 1, 1)[:, :count].copy()

    @cached_property
    def reach(self) -> Chances:
        """``[paths, paths]``, from 0 to 1: how far one photo's answer speaks for another.

        It spreads from neighbour to neighbour, so it follows a group's shape and stops at its edge.
        """
        links = np.zeros_like(self.likeness)
        np.put_along_axis(links, self.neighbours, 1, 1)
        links = links + links.T
        scales = links.sum(1) ** -0.5
        eye = np.eye(len(links), dtype=np.float32)
        spread = unit(np.linalg.inv(eye - _SPREAD * links * scales * scales[:, None]))
        # A long burst has more frames than any of them has neighbours.
        reach: Chances = np.maximum(spread @ spread.T, self.likeness.clip(0) ** 4)
        return reach


def survey_photos(
    model: "Model", paths: Sequence[str], context: JobContext, earlier: Survey | None = None
) -> Survey:
    from fewshift.models.encoded import encode_photos

    if earlier and earlier.asked_for == frozenset(paths):
        return earlier
    photos, codes, _, _ = encode_photos(model, paths, context)
    if not len(photos):
        return Survey(frozenset(), PathList(), np.zeros((0, 0), np.float32))
    order = photos.digests.argsort(kind="stable")
    points = model.method.points(codes).detach().cpu().numpy()[order]
    points = unit(points - points.mean(0))
    listed = PathList(photos.paths[row] for row in order.tolist())
    return Survey(frozenset(paths), listed, points @ points.T)
