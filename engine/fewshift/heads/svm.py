"""One-against-one linear SVMs for a whole batch of episodes at once, by libsvm's method.

That is sequential minimal optimisation with the second-order choice of Fan, Chen and Lin, "Working
Set Selection Using Second Order Information for Training Support Vector Machines".
"""

import itertools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshift.jobs import check_cancelled

Floats = NDArray[np.float32]

_TOLERANCE = 1e-3
_MOST_STEPS = 100_000
_LARGEST_CLASS, _MOST_VECTORS = 128, 2048
_PRODUCTS_AT_ONCE = 2**24


def class_pairs(ways: int) -> NDArray[np.intp]:
    """``[pairs, 2]``"""
    return np.column_stack(np.triu_indices(ways, 1))


def fit_svm(vectors: Tensor, members: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """``[episodes, pairs, width]`` weights and their intercepts, positive for a pair's first."""
    count = vectors.shape[1]
    if members.sum(1).max() > _LARGEST_CLASS or count > _MOST_VECTORS:
        return _fit_each(vectors, members, strength)
    parts = vectors.split(_PRODUCTS_AT_ONCE // count**2)
    weights, intercepts = zip(*(_fit_all(part, members, strength) for part in parts), strict=True)
    return torch.cat(weights), torch.cat(intercepts)


def _fit_each(vectors: Tensor, members: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """In large episodes libsvm is faster, since it never computes most of the products."""
    from sklearn.svm import SVC

    labels, planes = members.argmax(0).cpu().numpy(), []
    for episode in vectors.cpu().numpy():
        check_cancelled()
        fitted = SVC(C=strength, kernel="linear").fit(episode, labels)
        planes.append(np.column_stack([fitted.coef_, fitted.intercept_]))
    sign = -1 if len(members) == 2 else 1  # scikit-learn flips the binary case.
    stacked = sign * torch.from_numpy(np.stack(planes)).to(vectors)
    return stacked[..., :-1], stacked[..., -1]


def _fit_all(vectors: Tensor, members: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    centre = vectors.mean(1, keepdim=True)
    centred = vectors - centre
    belongs = members.cpu().numpy().astype(np.float32)
    first, second = class_pairs(len(members)).T
    signs = belongs[first] - belongs[second]
    # Each pair's own vectors come first. Those that pad a smaller pair have sign 0 and never move.
    rows = np.argsort(signs == 0, 1, kind="stable")[:, : np.count_nonzero(signs, 1).max()]
    signs = np.take_along_axis(signs, rows, 1)
    duals, intercepts = _solve((centred @ centred.mT).cpu().numpy(), rows, signs, strength)
    shares = np.zeros((len(vectors), len(rows), vectors.shape[1]), np.float32)
    np.put_along_axis(shares, rows[None], duals.reshape(len(vectors), *rows.shape), 2)
    weights = torch.from_numpy(shares).to(vectors) @ centred
    offsets = torch.from_numpy(intercepts).to(vectors).view(len(vectors), -1)
    return weights, offsets - (weights @ centre.mT)[..., 0]


def _solve(
    products: Floats, rows: NDArray[np.intp], signs: Floats, strength: float
) -> tuple[Floats, Floats]:
    """Signed dual weights and an intercept for each episode and pair, in that order."""
    episodes, count, _ = products.shape
    problems = np.arange(episodes * len(rows))
    rows, signs = np.tile(rows, (episodes, 1)), np.tile(signs, (episodes, 1))
    starts = (problems // (len(problems) // episodes) * count)[:, None] + rows
    lengths = products.diagonal(0, 1, 2).ravel()[starts]
    duals, errors = np.zeros_like(signs), signs.copy()
    solved, intercepts = np.zeros_like(signs), np.zeros(len(signs), np.float32)
    low, high = strength * signs.clip(max=0), strength * signs.clip(min=0)
    for step in itertools.count():
        check_cancelled()
        each = np.arange(len(problems))
        rising = np.where(duals < high, errors, -np.inf)
        up = rising.argmax(1)
        gaps = np.where(duals > low, rising[each, up, None] - errors, -np.inf)
        widest = gaps[each, gaps.argmax(1)]
        is_done = (widest < _TOLERANCE) | np.isnan(widest) | (step >= _MOST_STEPS)
        if 4 * is_done.sum() >= len(problems):
            solved[problems[is_done]] = duals[is_done]
            intercepts[problems[is_done]] = (rising[each, up] - widest / 2)[is_done]
            if is_done.all():
                break
            state = (problems, rows, starts, lengths, duals, errors, low, high)
            problems, rows, starts, lengths, duals, errors, low, high = (
                part[~is_done] for part in state
            )
            continue
        with_up = products.take(starts[each, up, None] * count + rows)
        distances = np.maximum(lengths[each, up, None] + lengths - 2 * with_up, 1e-12)
        down = (np.square(np.maximum(gaps, 0)) / distances).argmax(1)
        room = np.minimum(high[each, up] - duals[each, up], duals[each, down] - low[each, down])
        moved = np.where(is_done, 0, np.minimum(gaps[each, down] / distances[each, down], room))
        duals[each, up] += moved
        duals[each, down] -= moved
        with_up -= products.take(starts[each, down, None] * count + rows)
        errors -= moved[:, None] * with_up
    return solved, intercepts
