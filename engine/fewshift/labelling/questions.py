"""Which photos are most worth answering."""

import numpy as np
from numpy.typing import NDArray

from fewshift.labelling.guesser import Chances
from fewshift.labelling.survey import Survey
from fewshift.results.evaluation import Floats

_PLANNED = 24
"""Enough for a person to answer while the next refit runs."""
_LEAST_DOUBT, _LEAST_PROMISE = 1e-3, 0.05


def doubts(
    table: NDArray[np.void], chances: Chances, right: Floats, is_shown: NDArray[np.bool_]
) -> Chances:
    """From 0 to 1 for each guess, given the chance that it is ``right``.

    ``is_shown`` marks the classes that have an example. Until two do, every guess is in doubt.
    """
    if is_shown.sum() < 2:
        return np.ones(len(table), np.float32)
    best = np.sort(chances, 1)
    between_classes = np.maximum(1 - best[:, -1] + best[:, -2], 1 - table["confidence"])
    doubt = np.where(table["is_unknown"], 1 - right, between_classes)
    return doubt.clip(_LEAST_DOUBT).astype(np.float32)


def plan_questions(
    survey: Survey, doubt: Chances, promise: Chances, is_open: NDArray[np.bool_]
) -> list[int]:
    """Rows of the survey, among those that ``is_open``. Each is in doubt, and speaks for the most
    other doubtful photos that no answer or earlier question speaks for.

    ``promise`` is the chance that a photo is of a class that has no example yet.
    """
    appeal = doubt * np.sqrt(promise + _LEAST_PROMISE)
    rows = np.flatnonzero(is_open)
    cover = survey.reach[np.ix_(~is_open, is_open)].max(0, initial=0)
    reach, doubt, appeal = survey.reach[np.ix_(rows, rows)], doubt[rows], appeal[rows]
    planned: list[int] = []
    for _ in range(min(_PLANNED, len(rows))):
        gains = appeal * ((reach - cover).clip(0) @ doubt)
        gains[planned] = -1
        planned.append(int(gains.argmax()))
        cover = np.maximum(cover, reach[planned[-1]])
    return [int(rows[place]) for place in planned]
