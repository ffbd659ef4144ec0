"""The base of methods that compare centred unit vectors, and of those that read all queries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.inputs import BaseClasses, Needs, Shape
from fewshift.heads.method import Method
from fewshift.heads.metric import class_means, pool
from fewshift.heads.settings import MethodParams
from fewshift.params import param


@dataclass(frozen=True)
class CentredParams(MethodParams):
    centre: bool = param(
        True,
        "Centre features",
        "Subtract the mean of the training classes, where the data set has ten or more.",
        advanced=True,
    )


class Centred(Method):
    """Codes are unit vectors, centred first if the settings are `CentredParams` that say so."""

    centre: Tensor

    def __init__(self, params: MethodParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.register_buffer("centre", torch.zeros(shape.channels or 1))

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        centres = isinstance(params, CentredParams) and params.centre
        return Needs(training=params.whiten, adapts=centres)

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        if self.needs(self.params).adapts:
            self.centre = pool(self.prepare(base.pooled[:, None, None])).mean(0)

    def encode_queries(self, maps: Tensor) -> Tensor:
        return functional.normalize(pool(maps).float() - self.centre)


def nearest_mean(supports: Tensor, members: Tensor) -> Callable[[Tensor], Tensor]:
    """Minus the squared distances from unit queries to the class means, at unit length too."""
    prototypes = functional.normalize(class_means(supports, members), dim=-1)
    return lambda queries: (2 * (prototypes @ queries.mT).mT - 2).clamp(max=-1e-6)


class Transductive(Centred, ABC):
    """With fewer queries than classes, each goes to the nearest class mean.

    These methods take the queries for a sample of all the classes. A lone query would be moved to
    the supports' mean, or shared equally among the classes, whatever it showed.
    """

    is_transductive = True

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(queries.device.type, enabled=False):
            if queries.shape[1] < len(members):
                return nearest_mean(supports, members)(queries)
            return self.infer(supports, members, queries).mT

    @abstractmethod
    def infer(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        """``[episodes, ways, queries]`` logits, on the scale of a squared distance.

        Classes come before queries because a softmax over a short last axis is slow.
        """


def closeness_to_mixtures(points: Tensor) -> Callable[[Tensor], Tensor]:
    """For prototypes given as ``[episodes, ways, points]`` weights of the unit ``points``:
    minus their squared distances from those points, in the same shape.
    """
    gram = points @ points.mT if points.shape[1] < points.shape[2] else None

    def closeness(weights: Tensor) -> Tensor:
        products = weights @ points @ points.mT if gram is None else weights @ gram
        return 2 * products - (1 + (weights * products).sum(2, keepdim=True))

    return closeness
