"""Soft labels for unlabelled photos, each from the supports and all the other photos."""

from collections.abc import Callable

import torch
from torch import Tensor

from fewshift.heads.kernel import Ridge, class_scales

_DECAY = 0.5
_SUPPORT_NOISE, _UNLABELLED_NOISE = 0.1, 0.3
_ROUNDS = 8
_SHARPNESS = 13.0
_WORTH = 0.5
"""Of an unlabelled photo, in supports, when the sizes of classes are evened out."""
_LEAN_BY_CHANCE = 0.1
"""How far an even folder's mean score strays from zero, with ten classes of one support."""
_LEAN_BY_IMBALANCE = 1.5
"""A ridge favours the classes with more supports, which blurs what its mean score tells."""
_PULL_IF_EVEN, _PULL_IF_LOPSIDED = 30.0, 1.0
_MOST_DOUBT = 0.7
_COPY_DISTANCE = 0.05


class SelfTraining:
    """Holds one inverse, which serves the classifier and every held-out trial of it."""

    def __init__(self, distances: Tensor, members: Tensor) -> None:
        """``distances`` is ``[n, n]``: between the supports, and then the unlabelled photos."""
        self._members, supports = members, members.shape[1]
        self._distances = distances
        noise = distances.new_full(distances.shape[:1], _UNLABELLED_NOISE)
        noise[:supports] = _SUPPORT_NOISE
        self.ridge = Ridge(distances, supports, _DECAY, noise)

    def scorer(self, weights: Tensor, scores: Tensor) -> Callable[[Tensor], Tensor]:
        """From ``[..., n]`` distances to scores. An unlabelled photo would be made too sure by
        its own soft label, so it and its copies get the ``scores`` that `solve` gave it.
        """
        excess = self.ridge.kernel(self._distances) @ weights - scores
        excess[: self._members.shape[1]] = 0

        def score(distances: Tensor) -> Tensor:
            nearest, anchor = distances.min(-1)
            is_copy = torch.exp(-(nearest / _COPY_DISTANCE).square())[..., None]
            return self.ridge.kernel(distances) @ weights - is_copy * excess[anchor]

        return score

    def solve(
        self, is_known: Tensor, scores: Tensor, logits: Tensor, names: Tensor, other: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the ridge's weights, each photo's score from the rest, and the trust in both.

        ``is_known`` says which supports keep their labels. The others are ``[n, ways]``: the
        ``scores`` and ``logits`` of the supports-only classifier, the ``names``' share of a score,
        and ``other`` logits that count in every round.
        """
        members, ways = self._members[:, is_known], len(self._members)
        is_free = torch.ones(len(scores), dtype=torch.bool, device=scores.device)
        is_free[: len(is_known)] = ~is_known
        shares, evenness = _class_shares(scores[is_free], members.sum(1))
        pull = _PULL_IF_LOPSIDED + evenness * (_PULL_IF_EVEN - _PULL_IF_LOPSIDED)
        scales = class_scales(members.sum(1) + _WORTH * shares * is_free.sum())
        labels = torch.zeros_like(scores)
        labels[~is_free] = members.T
        for _ in range(_ROUNDS):
            bias = _bias_toward(logits[is_free], shares, pull)
            labels[is_free] = (logits[is_free] + bias).softmax(1)
            targets = labels * scales
            left_out = targets - self.ridge.left_out_errors(targets - names)
            logits = _SHARPNESS * left_out + other
        # In a lopsided folder, the mistakes of a large class can swamp the small ones.
        skew = (shares - 1 / ways).abs().sum() / (2 - 2 / ways)
        doubt = _MOST_DOUBT * (1 - evenness) * (skew / 0.6).clamp(max=1)
        trust = (1 - doubt) * (1 - 1 / members.shape[1] ** 2)
        return self.ridge.inverse @ (targets - names), left_out + bias / _SHARPNESS, trust


def _class_shares(scores: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's share of the photos, and the belief that those shares are even.

    A ridge's scores are linear in the classes' shares, so their mean tells more than a vote does.
    A folder is also even if it was so before ``counts`` of its photos became supports.
    """
    ways = scores.shape[1]
    scores = scores - scores.mean(1, keepdim=True)
    response = (0.8 * scores.amax(1).mean() / (1 - 1 / ways)).clamp_min(1e-6)
    rest = (counts.mean() - counts + len(scores) / ways).clamp_min(0.15 * len(scores) / ways)
    tilts = torch.stack([torch.zeros_like(rest), rest / rest.sum() - 1 / ways])
    tilt = tilts[(scores.mean(0) - response * tilts).norm(dim=1).argmin()]
    lean = scores.mean(0) - response * tilt
    by_chance = _LEAN_BY_CHANCE * counts.mean() ** -0.1 * min(1, ways / 10) ** 0.25
    by_chance = by_chance + _LEAN_BY_IMBALANCE * response * tilt.norm()
    evenness = torch.exp(-((lean.norm() / by_chance) ** 4))
    shares = (1 / ways + tilt + (1 - evenness) * lean / response).clamp_min(0.15 / ways)
    return shares / shares.sum(), evenness


def _bias_toward(logits: Tensor, shares: Tensor, pull: Tensor) -> Tensor:
    """Leans the classes' totals toward ``shares``. Left alone, one class would take over."""
    wanted = (shares * len(shares)).log()
    bias = wanted
    for _ in range(8):
        found = ((logits + bias).softmax(1).mean(0) * len(shares) + 1e-3).log()
        bias = bias + 0.7 * (pull * (wanted - found) - (bias - wanted)) / (pull + 1)
    return bias
