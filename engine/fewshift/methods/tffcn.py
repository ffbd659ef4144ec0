"""TFFCN, the tensor feature-based faster classification network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.generation import Generator
from fewshift.heads.inputs import Shape
from fewshift.heads.settings import GeneratorParams
from fewshift.methods import register

_LARGEST_EXPONENT = 80
"""Beyond it fp32 has only zero and infinity, whose product is not a number."""


@register
class TFFCN(Generator):
    """Zhang et al., "Tensor feature-based faster classification network for few-shot learning"
    (2022), doi:10.13232/j.cnki.jnju.2022.06.014.

    The generator is two convolutions, added noise, upsampling, a convolution and a sigmoid.
    Upsampling and the last convolution are linear, so the class and the noise go through them
    separately, and a sample then costs one multiply-add and a division. See docs/tffcn.md.
    """

    name = "tffcn"
    title = "TFFCN"
    summary = "Generates extra feature maps for each class from its supports."
    revision = 2
    is_exportable = True
    upsampling: Tensor

    def __init__(self, params: GeneratorParams, shape: Shape) -> None:
        super().__init__(params, shape)
        wide, narrow = shape.channels, shape.channels // 2
        self.conditioner = nn.Sequential(
            nn.Conv2d(wide, wide, 3, padding=1), nn.ReLU(), nn.Conv2d(wide, narrow, 3)
        )
        self.output = nn.Conv2d(narrow, wide, 3, padding=1)
        self.noise_shape = (narrow, shape.side - 2, shape.side - 2)
        points = torch.eye((shape.side - 2) ** 2).view(1, -1, *self.noise_shape[1:])
        self.register_buffer("upsampling", self._upsample(points)[0].flatten(1).T, persistent=False)
        self.initialise(self.output)

    def forward(self, prototypes: Tensor, noise: Tensor) -> Tensor:
        """The network as the paper writes it: one sample for each prototype and noise tensor."""
        return torch.sigmoid(self.output(self._upsample(self.conditioner(prototypes) + noise)))

    def condition(self, prototypes: Tensor) -> Tensor:
        # Upsampling as a product, whose gradient a GPU sums in the same order every time.
        large = self.upsampling @ self.conditioner(prototypes).flatten(2).mT
        maps: Tensor = self.output(large.mT.unflatten(2, prototypes.shape[2:]))
        return maps

    def shape_noise(self, noise: Tensor) -> Tensor:
        return functional.conv2d(self._upsample(noise), self.output.weight, padding=1)

    def sample(self, conditions: Tensor, skips: Tensor, shaped_noise: Tensor) -> Tensor:
        return ((conditions + skips)[:, None] + shaped_noise).sigmoid_()

    def banked(self, shaped_noise: Tensor) -> Tensor:
        return _negative_exponential(shaped_noise)

    def sample_banked(self, conditions: Tensor, skips: Tensor, banked: Tensor) -> Tensor:
        """``sigmoid(a + b) = 1 / (1 + exp(-a) exp(-b))``, so a sample needs no exponential."""
        factors = _negative_exponential(conditions + skips)[:, None]
        return torch.addcmul(factors.new_ones(()), factors, banked).reciprocal_()

    def _upsample(self, maps: Tensor) -> Tensor:
        return functional.interpolate(maps, size=self.shape.side, mode="bilinear")


def _negative_exponential(values: Tensor) -> Tensor:
    return values.clamp(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).neg_().exp_()
