"""SimpleShot."""

from torch import Tensor

from fewshift.heads.centring import Centred, CentredParams, nearest_mean
from fewshift.heads.classifiers import classifier_evidence
from fewshift.heads.method import QueryFunction
from fewshift.methods import register


@register
class SimpleShot(Centred):
    """Wang, Chao, Weinberger and van der Maaten, "SimpleShot: Revisiting Nearest-Neighbor
    Classification for Few-Shot Learning" (2019), arXiv:1911.04623.

    Features are centred on the training classes and set to unit length. Each class's mean then
    stands as its one example, and a query takes the nearest.
    """

    name = "simpleshot"
    title = "SimpleShot"
    summary = "Picks the nearest class mean, on centred features of unit length."
    revision = 1
    takes_slices = True
    is_exportable = True
    Params = CentredParams
    confidence_kind = "distance"

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        return nearest_mean(supports, members)

    def evidence(self, logits: Tensor) -> Tensor:
        return classifier_evidence("prototype", logits, whitened=self.params.whiten)
