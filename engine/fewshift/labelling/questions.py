"""Which photos are most worth answering."""

import numpy as np
from numpy.typing import NDArray

from fewshift.labelling.guesser import Chances
from fewshift.labelling.survey import Survey

_PLANNED = 24
"""Enough for a person to answer while the next refit runs."""


def plan_questions(
    survey: Survey, chances: Chances, is_open: NDArray[np.bool_], examples: NDArray[np.int64]
) -> list[int]:
    """Rows of the survey. Each is the photo that is most like the doubtful ones not yet covered.

    ``chances`` is by row and class, and ``examples`` counts each class's answers.
    """
    kernel = survey.likeness.clip(0) ** 2
    doubt = np.ones(len(kernel), np.float32)
    if (examples > 0).sum() > 1:
        best = np.sort(chances, 1)
        doubt = 1 - best[:, -1] + best[:, -2]
    doubt, is_open = doubt * is_open, is_open.copy()
    cover = kernel[~is_open].max(0, initial=0)
    planned: list[int] = []
    for _ in range(min(_PLANNED, is_open.sum())):
        gains = (kernel - cover).clip(0) @ doubt
        planned.append(int(np.where(is_open, gains, -1).argmax()))
        is_open[planned[-1]], cover = False, np.maximum(cover, kernel[planned[-1]])
    return planned
