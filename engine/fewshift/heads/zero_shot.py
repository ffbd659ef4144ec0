"""The base of methods that correct a text tower's zero-shot classifier with the supports."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from fewshift.features.backbones import record_of
from fewshift.heads.inputs import Examples, Needs
from fewshift.heads.method import Landmarks, Method, QueryFunction
from fewshift.heads.metric import class_means, pool
from fewshift.heads.settings import MethodParams
from fewshift.words.tower import tower_of


class ZeroShotAdapter(Method, ABC):
    """A code is a unit vector, and for a support its class name's embedding after that.

    Without a text tower the names are zero, which leaves the supports' term alone. So they are
    after whitening, which takes the photos out of the names' space.
    """

    default_backbone = "siglip2"
    takes_slices = True
    is_exportable = True

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs(training=params.whiten, text_tower=not params.whiten)

    @property
    def reads_names(self) -> bool:
        return self.shape.text_tower and not self.params.whiten

    @property
    def logit_scale(self) -> float:
        return tower_of(record_of(self.shape.architecture)).logit_scale if self.reads_names else 0

    def encode_queries(self, maps: Tensor) -> Tensor:
        return functional.normalize(pool(maps).float())

    def encode_supports(self, supports: Examples) -> Tensor:
        images = self.encode_queries(supports.maps)
        names = supports.class_words if self.reads_names else torch.zeros_like(images)
        return torch.cat([images, names], 1)

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        images, names = supports.chunk(2, -1)
        with torch.autocast(supports.device.type, enabled=False):
            return self.adapt(images.contiguous(), members, class_means(names, members))

    @abstractmethod
    def adapt(self, supports: Tensor, members: Tensor, names: Tensor) -> QueryFunction:
        """As `scorer`, given the ``[episodes, ways, width]`` embeddings of the names."""

    def landmarks(self, supports: Tensor, members: Tensor) -> Landmarks:
        return super().landmarks(supports.chunk(2, -1)[0], members)


def affinities(queries: Tensor, supports: Tensor, sharpness: float) -> Tensor:
    """A Gaussian kernel between unit vectors: ``[episodes, queries, supports]``."""
    return (sharpness * (queries @ supports.mT - 1)).exp()
