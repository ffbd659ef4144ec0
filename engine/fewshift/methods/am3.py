"""AM3, the adaptive modality mixture mechanism."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from fewshift.heads.inputs import Examples, Needs, Shape
from fewshift.heads.metric import Metric, pool
from fewshift.heads.mixtures import MixingMethod, mixture
from fewshift.heads.semantics import WordProjection, gate
from fewshift.heads.settings import MethodParams, MixingParams
from fewshift.methods import register
from fewshift.params import Value


@dataclass(frozen=True)
class Am3Params(MixingParams):
    dropout: float = 0.7
    weight_decay: float = 1e-3


@register
class AM3(MixingMethod):
    """Xing, Rostamzadeh, Oreshkin and Pinheiro, "Adaptive Cross-Modal Few-shot Learning"
    (2019), arXiv:1902.07104.

    The prototype is λ × the visual mean + (1 − λ) × g(class word). Mixing each support and then
    averaging is the same, because λ depends on the word alone.
    """

    name = "am3"
    title = "AM3"
    summary = "Mixes each prototype with a projection of its class name."
    revision = 3
    takes_slices = True
    Params = Am3Params

    def __init__(self, params: Am3Params, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.g = WordProjection(shape.word_width, shape, params)
        if not params.even_mix:
            self.h = gate(width, params.dropout)
        self.metric = Metric(cosine=params.cosine, squared=False)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, Am3Params)
        return Needs(class_words=True, text_tower=params.text_tower)

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3, "train_queries": 4}

    def encode_supports(self, supports: Examples) -> Tensor:
        semantic = self.g(supports.class_words)
        return mixture(pool(supports.maps), semantic, self.photo_share(semantic))
