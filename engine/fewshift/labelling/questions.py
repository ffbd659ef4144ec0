"""Which photos are most worth answering."""

import numpy as np
from numpy.typing import NDArray

from fewshift.labelling.guesser import Chances
from fewshift.labelling.survey import Survey

_PLANNED = 24
"""Enough for a person to answer while the next refit runs."""
_LEAST_DOUBT, _LEAST_PROMISE = 1e-3, 0.05


def plan_questions(
    survey: Survey,
    chances: Chances,
    confidence: Chances,
    is_open: NDArray[np.bool_],
    is_shown: NDArray[np.bool_],
) -> list[int]:
    """Rows of the survey. Each is in doubt, and speaks for the most other doubtful photos that no
    answer or earlier question speaks for.

    ``chances`` is by row and class. ``is_open`` marks the unanswered rows, and ``is_shown`` the
    classes that have an example.
    """
    doubt = np.ones(len(is_open), np.float32)
    if is_shown.sum() > 1:
        best = np.sort(chances, 1)
        doubt = np.maximum(1 - best[:, -1] + best[:, -2], 1 - confidence).clip(_LEAST_DOUBT)
    # A class that has only a name is sought among the photos that may be of it.
    appeal = doubt * np.sqrt(chances[:, ~is_shown].sum(1) + _LEAST_PROMISE)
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
