"""What does not fit: a group of photos that has no class, and labels that look wrong."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewshift.labelling.survey import Survey

_SMALLEST_GROUP = 5
_NOISE = 0.3
_LEAST_LEAD = 0.4
_FEWEST_EXAMPLES = 3
_BALANCE = 0.25
"""A class that was confirmed in bulk would otherwise claim the hard photos of small ones."""


class Suspect(NamedTuple):
    path: str
    label: str
    likelier: str
    """The class that the other labelled photos suggest."""


def strange_group(survey: Survey, is_strange: NDArray[np.bool_]) -> tuple[str, ...]:
    """The largest group of strange photos that are each other's neighbours, typical ones first."""
    from scipy.sparse.csgraph import connected_components

    near = survey.neighbours
    rows = np.flatnonzero(is_strange & (is_strange[near].mean(1) > 0.5))
    if len(rows) < _SMALLEST_GROUP:
        return ()
    links = np.zeros(survey.likeness.shape, bool)
    links[rows[:, None], near[rows]] = True
    _, groups = connected_components((links & links.T)[np.ix_(rows, rows)])
    rows = rows[groups == np.bincount(groups).argmax()]
    rows = rows[np.argsort(-survey.likeness[np.ix_(rows, rows)].sum(1))]
    return tuple(survey.paths[row] for row in rows) if len(rows) >= _SMALLEST_GROUP else ()


def suspect_labels(survey: Survey, labels: Mapping[str, str]) -> tuple[Suspect, ...]:
    """Those that a regression on all the other labels clearly contradicts, the worst first."""
    paths = [path for path in survey.paths if path in labels]
    names, ids, sizes = np.unique(
        [labels[path] for path in paths], return_inverse=True, return_counts=True
    )
    if len(names) < 2:
        return ()
    rows, targets = survey.paths.rows_of(paths), np.eye(len(names))[ids]
    kernel = np.exp(survey.likeness[np.ix_(rows, rows)] - 1)
    inverse = np.linalg.inv(kernel + _NOISE * np.eye(len(rows), dtype=np.float32))
    scores = targets - inverse @ targets / inverse.diagonal()[:, None]
    scores *= np.minimum(1, sizes[ids, None] / sizes) ** _BALANCE
    leads = scores.max(1) - scores[np.arange(len(rows)), ids]
    odd = np.flatnonzero((leads > _LEAST_LEAD) & (sizes[ids] >= _FEWEST_EXAMPLES))
    return tuple(
        Suspect(paths[row], labels[paths[row]], str(names[scores[row].argmax()]))
        for row in odd[np.argsort(-leads[odd])]
    )
