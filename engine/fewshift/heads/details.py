"""The detail classifier: a ridge over every view of a photo, mixed to suit the task."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fewshift.heads.inputs import View
from fewshift.heads.kernel import (
    MOST_ANCHORS,
    Ridge,
    class_scales,
    thinned,
    view_distances,
)

_MOST_FOR_THE_MIX = 400


@dataclass(frozen=True)
class Tuning:
    """The constants of `auto` that scripts/tune_auto.py fits."""

    top_for_objects: float = 5.3
    """Added to the logarithm of a top layer's weight where the classes are distinct objects."""
    mix_sharpness: float = 9.0
    mix_patience: float = 25.0
    """With this many supports to spare, the views' errors count half."""
    decay: float = 0.55
    noise: float = 0.3
    name_weight: float = 1.1
    name_prior: float = 0.38
    name_doubt: float = 1.35
    detail_scale: float = 13.5
    object_scale: float = 15.5
    object_odds: float = 1.2
    object_odds_by_shots: float = -0.2
    object_odds_by_ways: float = -0.35
    object_odds_by_top: float = 1.0


def view_weights(
    supports: Tensor, members: Tensor, views: Sequence[View], objectness: Tensor, tuning: Tuning
) -> tuple[Tensor, Tensor]:
    """``[episodes, views]`` weights, and the ``[episodes]`` share of the top layers among them.

    A view weighs more if each support is found from the others in it.
    """
    chosen = thinned(members, max(_MOST_FOR_THE_MIX, min(2 * len(members), MOST_ANCHORS // 3)))
    targets = members[:, chosen].T
    distances, units = view_distances(supports[:, chosen], views)
    prior = torch.stack([torch.as_tensor(view.weight) for view in views]).to(supports).log()
    is_top = supports.new_tensor([view.is_top for view in views])
    logits = prior + tuning.top_for_objects * objectness[:, None] * is_top
    if (spare := len(chosen) - len(members)) and len(views) > 1:
        errors = Ridge(distances, len(chosen), 0.5, 0.15).left_out_errors(targets)
        belief = tuning.mix_sharpness * spare / (spare + tuning.mix_patience)
        logits = logits - belief * errors.square().mean((2, 3)).clamp_min(1e-9).log()
    shares = logits.softmax(1)
    return shares / units, shares @ is_top


class DetailClassifier:
    """Scores are near 1 for a photo of the class, and near 0 for any other."""

    def __init__(
        self, distances: Tensor, members: Tensor, names: Tensor, name_fit: Tensor, tuning: Tuning
    ) -> None:
        """``names`` is each support's likeness to each class name, ``[episodes, n, ways]``.

        The names explain what they can of the labels, and the ridge the rest. So names that do
        not sort the supports get no weight.
        """
        self._ridge = ridge = Ridge(distances, members.shape[1], tuning.decay, tuning.noise)
        targets = members.T * class_scales(members.sum(1))
        self._usual = names.mean(1, keepdim=True)
        names = self._centred(names)
        unexplained = ridge.inverse @ names
        support = (unexplained * targets).sum((1, 2)) + tuning.name_prior * (1 + name_fit / 10)
        spread = (unexplained * names).sum((1, 2)) + tuning.name_doubt
        self.name_weight = (tuning.name_weight * support / spread).clamp_min(0)[:, None, None]
        self._weights = ridge.inverse @ targets - self.name_weight * unexplained

    def __call__(self, distances: Tensor, names: Tensor) -> Tensor:
        return self._ridge.kernel(distances) @ self._weights + self.by_name(names)

    def by_name(self, names: Tensor) -> Tensor:
        return self.name_weight * self._centred(names)

    def _centred(self, names: Tensor) -> Tensor:
        names = names - self._usual
        return 10 * (names - names.mean(-1, keepdim=True))
