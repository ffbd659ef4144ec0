"""SimpleShot."""

from torch import Tensor
from torch.nn import functional

from fewshift.heads.centring import Centred, CentredParams
from fewshift.heads.classifiers import classifier_evidence
from fewshift.heads.method import QueryFunction
from fewshift.heads.metric import class_means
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
    takes_products = True
    is_exportable = True
    Params = CentredParams
    confidence_kind = "distance"

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        prototypes = functional.normalize(class_means(supports, members), dim=-1)
        return lambda queries: (2 * (queries @ prototypes.mT) - 2).clamp(max=-1e-6)

    def evidence(self, logits: Tensor) -> Tensor:
        return classifier_evidence("prototype", logits, whitened=self.params.whiten)
