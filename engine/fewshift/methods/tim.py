"""TIM."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.centring import Transductive
from fewshift.heads.metric import class_means
from fewshift.heads.points import Points
from fewshift.heads.settings import MethodParams
from fewshift.jobs import check_cancelled
from fewshift.methods import register
from fewshift.params import param

_TINY = 1e-12
_SCORING = {"advanced": True, "after_training": True}


@dataclass(frozen=True)
class TIMParams(MethodParams):
    solver: str = param(
        "adm",
        "Solver",
        "The paper's closed-form updates, its gradient descent, or gradient descent on cosines.",
        choices=("adm", "gd", "gd_cosine"),
        after_training=True,
    )
    iterations: int = param(
        150, "Iterations", "The paper takes 150 of adm, or 1,000 of gd.", high=100_000, **_SCORING
    )
    temperature: float = param(
        15.0, "Temperature (τ)", "Turns distances into logits.", low=0.1, high=40, **_SCORING
    )
    support_weight: float = param(
        0.1, "Support weight (λ)", "Of the supports' cross-entropy.", low=1e-3, high=100, **_SCORING
    )
    entropy_weight: float = param(
        0.1, "Entropy weight (α)", "Of each query's own entropy.", high=10, **_SCORING
    )
    step_size: float = param(1e-4, "Step size", "Of gradient descent.", high=1, **_SCORING)


@register
class TIM(Transductive):
    """Boudiaf, Ziko, Rony, Dolz, Piantanida and Ben Ayed, "Transductive Information Maximization
    for Few-Shot Learning" (2020), arXiv:2008.11297.

    Prototypes are fitted so that the supports are right, each query is sure of its class, and the
    queries as a whole are spread evenly over the classes.
    """

    name = "tim"
    title = "TIM"
    summary = "Seeks sure answers and classes of equal size. Reads all queries together."
    revision = 1
    sureness = 2.5
    Params = TIMParams
    params: TIMParams

    def infer(self, points: Points, members: Tensor) -> Tensor:
        if self.params.solver == "adm":
            return self._alternate(points.tabulated(), members)[..., members.shape[1] :]
        return self._descend(points.vectors, members)[..., members.shape[1] :]

    def _alternate(self, points: Points, members: Tensor) -> Tensor:
        params, known = self.params, members.shape[1]
        closeness, power = points.closeness, 1 + params.entropy_weight
        shares = members.new_full((points.count,), 1 / (points.count - known))
        shares[:known] = params.support_weight / power / known
        targets = functional.pad(members, (0, len(shares) - known)).repeat(len(points.values), 1, 1)
        weights = targets / targets.sum(2, keepdim=True)
        for _ in range(params.iterations):
            check_cancelled()
            logs = (params.temperature / 2 * closeness(weights)).log_softmax(1)
            chances, sharpened = logs.exp(), (power * logs[..., known:]).exp()
            balanced = sharpened * (sharpened.sum(2, keepdim=True) + _TINY).rsqrt()
            targets[..., known:] = balanced / balanced.sum(1, keepdim=True)
            errors = (targets - chances) * shares
            pull = errors - weights * errors.sum(2, keepdim=True)
            weights += pull / (targets @ shares)[..., None]
        return closeness(weights)

    def _descend(self, points: Tensor, members: Tensor) -> Tensor:
        """Adam on a gradient in closed form, which is several times faster than autograd's."""
        params, known = self.params, members.shape[1]
        prototypes = class_means(points[:, :known], members).clone()
        optimizer = torch.optim.Adam([prototypes], params.step_size, fused=True)
        columns, by_cosine = points.mT.contiguous(), params.solver == "gd_cosine"

        def closeness() -> tuple[Tensor, Tensor]:
            products, sizes = prototypes @ columns, prototypes.norm(dim=2, keepdim=True)
            return 2 * products / sizes - 2 if by_cosine else 2 * products - sizes**2 - 1, sizes

        for _ in range(params.iterations):
            check_cancelled()
            near, sizes = closeness()
            slopes = params.temperature * self._slopes(params.temperature / 2 * near, members)
            if by_cosine:
                slopes, inward = slopes / sizes, slopes * (near / 2 + 1) / sizes**2
            else:
                inward = slopes
            prototypes.grad = (slopes @ points).addcmul_(prototypes, -inward.sum(2, keepdim=True))
            optimizer.step()
        return closeness()[0]

    def _slopes(self, logits: Tensor, members: Tensor) -> Tensor:
        """The loss's derivative by each logit."""
        params, known = self.params, members.shape[1]
        logs = logits.log_softmax(1)
        given, asked = logs.exp().tensor_split([known], 2)
        marginal = (asked.mean(2, keepdim=True) + _TINY).log()
        costs = marginal - params.entropy_weight * logs[..., known:]
        of_queries = asked * (costs - (asked * costs).sum(1, keepdim=True)) / asked.shape[2]
        return torch.cat([params.support_weight / known * (given - members), of_queries], 2)
