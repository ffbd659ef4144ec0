"""The base of methods that compare centred unit vectors, and of those that read all queries."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.heads.inputs import BaseClasses, Needs, Shape
from fewshift.heads.method import Method
from fewshift.heads.metric import pool
from fewshift.heads.points import Points, mean_weights
from fewshift.heads.settings import MethodParams
from fewshift.params import param


@dataclass(frozen=True)
class CentredParams(MethodParams):
    centre: bool = param(
        True,
        "Centre features",
        "Subtract the mean of the training classes, where the data set has ten or more.",
        advanced=True,
        after_training=True,
    )


class Centred(Method):
    """Codes are unit vectors, centred first if the settings are `CentredParams` that say so."""

    takes_products: ClassVar[bool] = False
    """Whether `score_points` gives what `score` does from dot products alone. Those of photos that
    recur in many episodes are then computed once."""
    centre: Tensor

    def __init_subclass__(cls, **keywords: Any) -> None:
        cls.takes_products = vars(cls).get("takes_products", False)  # A subclass may change it all.
        super().__init_subclass__(**keywords)

    def __init__(self, params: MethodParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.register_buffer("centre", torch.zeros(shape.channels or 1))

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        centres = isinstance(params, CentredParams) and params.centre
        return Needs(training=params.whiten, adapts=centres)

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        self.centre = pool(self.prepare(base.pooled[:, None, None])).mean(0)

    def encode_queries(self, maps: Tensor) -> Tensor:
        vectors, centres = pool(maps).float(), self.needs(self.params).adapts
        return functional.normalize(vectors - self.centre if centres else vectors)

    def score_points(self, points: Points, members: Tensor) -> Tensor:
        """`score`: here, minus the squared distances to the class means at unit length."""
        products, squares = points.products(mean_weights(members, points.count))
        return (2 * products[..., members.shape[1] :] / squares.sqrt() - 2).clamp(max=-1e-6).mT


class Transductive(Centred, ABC):
    """With fewer queries than classes, each goes to the nearest class mean.

    These methods take the queries for a sample of all the classes. A lone query would be moved to
    the supports' mean, or shared equally among the classes, whatever it showed.
    """

    is_transductive = True
    sureness: ClassVar[float] = 10.0
    """Turns the result of `infer` into honest odds at one shot."""

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(queries.device.type, enabled=False):
            return self.score_points(Points(torch.cat([supports, queries], 1)), members)

    def score_points(self, points: Points, members: Tensor) -> Tensor:
        if points.count - members.shape[1] < len(members):
            return Transductive.sureness * super().score_points(points, members)
        return self.sureness * self.infer(points, members).mT

    @abstractmethod
    def infer(self, points: Points, members: Tensor) -> Tensor:
        """``[episodes, ways, queries]`` logits, on the scale of a squared distance.

        Classes come before queries because a softmax over a short last axis is slow.
        """
