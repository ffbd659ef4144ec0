"""TFFCN, the tensor feature-based faster classification network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.generation import Generator, GeneratorParams
from fewshift.heads.inputs import Shape
from fewshift.methods import register


@register
class TFFCN(Generator):
    """Two convolutions, added noise, bilinear upsampling, a convolution and a sigmoid.

    Upsampling and the last convolution are linear, so the class and the noise go through them
    separately, and a sample then costs one addition and a sigmoid. See docs/tffcn.md.
    """

    name = "tffcn"
    title = "TFFCN"
    summary = "Generates extra feature maps for each class from its supports."

    def __init__(self, params: GeneratorParams, shape: Shape) -> None:
        super().__init__(params, shape)
        wide, narrow = shape.channels, shape.channels // 2
        self.conditioner = nn.Sequential(
            nn.Conv2d(wide, wide, 3, padding=1), nn.ReLU(), nn.Conv2d(wide, narrow, 3)
        )
        self.output = nn.Conv2d(narrow, wide, 3, padding=1)
        self.noise_shape = (narrow, shape.side - 2, shape.side - 2)
        self.initialise(self.output)

    def forward(self, prototypes: Tensor, noise: Tensor) -> Tensor:
        """The network as the paper writes it: one sample for each prototype and noise tensor."""
        return torch.sigmoid(self.output(self._upsample(self.conditioner(prototypes) + noise)))

    def condition(self, prototypes: Tensor) -> Tensor:
        maps: Tensor = self.output(self._upsample(self.conditioner(prototypes)))
        return maps

    def shape_noise(self, noise: Tensor) -> Tensor:
        return functional.conv2d(self._upsample(noise), self.output.weight, padding=1)

    def sample(self, conditions: Tensor, skips: Tensor, shaped_noise: Tensor) -> Tensor:
        return ((conditions + skips)[:, None] + shaped_noise).sigmoid_()

    def _upsample(self, maps: Tensor) -> Tensor:
        return functional.interpolate(maps, size=self.shape.side, mode="bilinear")
