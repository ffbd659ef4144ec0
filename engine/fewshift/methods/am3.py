"""AM3, the adaptive modality mixture mechanism."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from fewshift.heads.inputs import Examples, Needs, Shape
from fewshift.heads.method import Method
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.semantics import WordProjection, gate
from fewshift.heads.settings import MethodParams, SemanticParams
from fewshift.methods import register
from fewshift.params import Value


@dataclass(frozen=True)
class Am3Params(SemanticParams):
    learning_rate: float = 1e-5
    dropout: float = 0.7
    weight_decay: float = 1e-3


@register
class AM3(Method):
    """Xing, Rostamzadeh, Oreshkin and Pinheiro, "Adaptive Cross-Modal Few-shot Learning"
    (2019), arXiv:1902.07104.

    The prototype is λ × the visual mean + (1 − λ) × g(class word). Mixing each support and then
    averaging is the same, because λ depends on the word alone.
    """

    name = "am3"
    title = "AM3"
    summary = "Mixes each prototype with a projection of its class name."
    revision = 1
    takes_slices = True
    Params = Am3Params

    def __init__(self, params: Am3Params, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.g = WordProjection(shape.word_width, width, params.dropout, prior=params.name_prior)
        self.h = gate(width, params.dropout)
        self.metric = Metric(cosine=params.cosine, squared=False)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs(class_words=True)

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3}

    def encode_supports(self, supports: Examples) -> Tensor:
        semantic = self.g(supports.class_words)
        share = self.h(semantic)
        mixed: Tensor = share * pool(supports.maps) + (1 - share) * semantic
        return mixed

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        logits: Tensor = self.metric(queries, class_means(supports, members))
        return logits
