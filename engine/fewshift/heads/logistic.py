"""Logistic regression for a whole batch of episodes at once, to scikit-learn's objective."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from fewshift.jobs import check_cancelled

_TOLERANCE = 1e-4
"""On the length of the mean loss's gradient."""
_MOST_STEPS = 300
_MEMORY = 6
_SMALLEST_STEP = 1e-4

_Objective = Callable[[Tensor], tuple[Tensor, Tensor]]


def fit_logistic(vectors: Tensor, members: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """From ``[episodes, n, width]`` to ``[episodes, ways, width]`` weights and their intercepts."""
    (episodes, count, width), ways = vectors.shape, len(members)
    centre = vectors.mean(1, keepdim=True)
    inputs, basis = vectors - centre, None
    if 4 * count < width:  # The weights lie in the span of the few vectors.
        basis, triangle = (part.to(vectors) for part in torch.linalg.qr(inputs.mT.cpu()))
        inputs = triangle.mT
    # An intercept's input as long as the others, or it would learn far more slowly than they do.
    constant = inputs.square().sum(2).mean(1).sqrt().clamp_min(1)[:, None, None] / 2
    inputs = torch.cat([inputs, constant.expand(-1, count, 1)], 2)
    # scikit-learn fits two classes with one plane, which is the difference of these two.
    penalty = inputs.new_full(inputs.shape[2:], (2 if ways == 2 else 1) / (strength * count))
    penalty[-1] = 0

    def objective(flat: Tensor) -> tuple[Tensor, Tensor]:
        planes = flat.view(episodes, ways, -1)
        logs, pull = (planes @ inputs.mT).log_softmax(1), penalty * planes
        loss = (pull * planes).sum((1, 2)) / 2 - (logs * members).sum((1, 2)) / count
        return loss, torch.baddbmm(pull, logs.exp() - members, inputs, alpha=1 / count).flatten(1)

    start = inputs.new_zeros(episodes, ways * inputs.shape[2])
    planes = _minimise(objective, start, 1 / constant.view(-1).square()).view(episodes, ways, -1)
    weights = planes[..., :-1] if basis is None else planes[..., :-1] @ basis.mT
    return weights, (planes[..., -1:] * constant - weights @ centre.mT)[..., 0]


def _minimise(objective: _Objective, point: Tensor, curvature: Tensor) -> Tensor:
    """L-BFGS on each row by itself. A row whose step fails stays, and tries a shorter one next."""
    loss, gradient = objective(point)
    length = torch.ones_like(loss)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        check_cancelled()
        is_active = (gradient.norm(dim=1) > _TOLERANCE) & (length > _SMALLEST_STEP)
        if not is_active.any():
            break
        step = _direction(gradient, history, curvature) * length[:, None]
        new_loss, new_gradient = objective(point + step)
        is_taken = is_active & (new_loss < loss + 1e-4 * torch.linalg.vecdot(gradient, step))
        change = new_gradient - gradient
        overlap = torch.linalg.vecdot(step, change)
        is_curved = overlap > 1e-20
        history.append((step, change, torch.where(is_curved, 1 / overlap, 0)))
        curvature = torch.where(is_curved, overlap / change.square().sum(1), curvature)
        point = point + step * is_taken[:, None]
        loss = torch.where(is_taken, new_loss, loss)
        gradient = torch.where(is_taken[:, None], new_gradient, gradient)
        length = torch.where(is_taken, 1, length / 4)
    return point


def _direction(
    gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], curvature: Tensor
) -> Tensor:
    direction, shares = -gradient, []
    for step, change, inverse in reversed(history):
        shares.append(inverse * torch.linalg.vecdot(step, direction))
        direction.addcmul_(shares[-1][:, None], change, value=-1)
    direction *= curvature[:, None]
    for (step, change, inverse), share in zip(history, reversed(shares), strict=True):
        excess = share - inverse * torch.linalg.vecdot(change, direction)
        direction.addcmul_(excess[:, None], step)
    return direction
