"""ProtoNet, which is also the TFFCN paper's baseline and its controls."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from fewshift.heads.classifiers import classifier_evidence, fit_classifier
from fewshift.heads.inputs import Examples, Needs
from fewshift.heads.method import Method, QueryFunction
from fewshift.heads.metric import pool
from fewshift.heads.settings import ClassifierParams, MethodParams
from fewshift.methods import register
from fewshift.params import param


@dataclass(frozen=True)
class ProtoNetParams(ClassifierParams, MethodParams):
    control: str = param(
        "none",
        "Rescaling control",
        "Rescale as a generator's sigmoid would, without generating: to unit length, or by "
        "clipping every map, or only the supports' maps, to [0, 1].",
        choices=("none", "unit", "clip", "clip_supports"),
        advanced=True,
        after_training=True,
    )


@register
class ProtoNet(Method):
    """Snell, Swersky and Zemel, "Prototypical Networks for Few-shot Learning" (2017),
    arXiv:1703.05175.

    A class's prototype is the mean of its supports' features, and a query's logit for that class
    is minus its squared distance from the prototype.
    """

    name = "protonet"
    title = "ProtoNet"
    summary = "Picks the class whose mean support is nearest. Needs no training."
    revision = 1
    takes_slices = True
    is_exportable = True
    Params = ProtoNetParams
    confidence_kind = "distance"
    params: ProtoNetParams

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, ProtoNetParams)
        return Needs(training=params.whiten, maps=params.control.startswith("clip"))

    def encode_supports(self, supports: Examples) -> Tensor:
        if self.params.control == "clip_supports":
            return pool(supports.maps.clamp(0, 1))
        return self.encode_queries(supports.maps)

    def encode_queries(self, maps: Tensor) -> Tensor:
        vectors = pool(maps.clamp(0, 1) if self.params.control == "clip" else maps)
        return functional.normalize(vectors) if self.params.control == "unit" else vectors

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        return fit_classifier(self.params.classifier, supports, members)

    def evidence(self, logits: Tensor) -> Tensor:
        return classifier_evidence(self.params.classifier, logits, whitened=self.params.whiten)
