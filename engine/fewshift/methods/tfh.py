"""TFH, the tensor feature hallucinator that TFFCN simplifies."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.generation import Generator
from fewshift.heads.inputs import Shape
from fewshift.heads.metric import pool
from fewshift.heads.settings import GeneratorParams
from fewshift.methods import register

_LATENT = 1024
_FEW, _LARGEST_ERROR = 4, 0.005
"""The mean of this many samples stands for all, if its standard error is under this share of the
supports' own vector."""


@dataclass(frozen=True)
class TfhParams(GeneratorParams):
    steps: int = 100


@register
class TFH(Generator):
    """Lazarou, Stathaki and Avrithis, "Tensor feature hallucination for few-shot learning" (2022),
    arXiv:2106.05321.

    The class becomes a vector, joins a noise vector, and grows back into a map through transposed
    convolutions. The first of those is linear, so its class and noise halves run separately.
    """

    name = "tfh"
    title = "TFH"
    summary = "TFFCN's predecessor: generates feature maps by way of a class vector."
    revision = 3
    Params = TfhParams
    training_options = replace(Generator.training_options, quick_validations=4)
    values_in_cache = 2**21

    def __init__(self, params: TfhParams, shape: Shape) -> None:
        super().__init__(params, shape)
        wide, narrow = shape.channels, shape.channels // 2
        self.conditioner = nn.Sequential(
            nn.Conv2d(wide, wide, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(wide, narrow, 3),
            nn.Flatten(),
            nn.Linear(narrow * (shape.side - 2) ** 2, _LATENT),
        )
        self.first = nn.ConvTranspose2d(2 * _LATENT, wide, 3)
        self.rest = nn.Sequential()
        for side in range(3, shape.side, 2):
            kernel = min(3, shape.side - side + 1)
            self.rest.extend([nn.ReLU(), nn.ConvTranspose2d(wide, wide, kernel)])
        self.noise_shape = (_LATENT, 1, 1)
        self.initialise(self.rest[-1] if self.rest else self.first)

    def forward(self, prototypes: Tensor, noise: Tensor) -> Tensor:
        """The network as the paper writes it: one sample for each prototype and noise vector."""
        joined = torch.cat([self.conditioner(prototypes)[..., None, None], noise], 1)
        return torch.sigmoid(self.rest(self.first(joined)))

    def generated_sums(self, prototypes: Tensor) -> Tensor:
        """The network learns to ignore its noise, so a few samples often tell the mean."""
        count = self.params.generated
        if count <= 5 * _FEW:
            return super().generated_sums(prototypes)
        few = self.pooled_samples(prototypes, _FEW)
        means, errors = few.mean(1), few.std(1).norm(dim=1) / math.sqrt(_FEW)
        is_unsettled = errors > _LARGEST_ERROR * pool(prototypes).norm(dim=1)
        if is_unsettled.any():
            means[is_unsettled] = self.pooled_samples(prototypes[is_unsettled], count).mean(1)
        return count * means + self.attribute_changes(prototypes).sum(1)

    def condition(self, prototypes: Tensor) -> Tensor:
        vectors = self.conditioner(prototypes)[..., None, None]
        return functional.conv_transpose2d(vectors, self.first.weight[:_LATENT], self.first.bias)

    def shape_noise(self, noise: Tensor) -> Tensor:
        return functional.conv_transpose2d(noise, self.first.weight[_LATENT:])

    def sample(self, conditions: Tensor, skips: Tensor, shaped_noise: Tensor) -> Tensor:
        maps = conditions[:, None] + shaped_noise
        for layer in self.rest:
            maps = _grow(maps, layer) if isinstance(layer, nn.ConvTranspose2d) else maps.relu_()
        return (maps + skips[:, None]).sigmoid_()


def _grow(maps: Tensor, layer: nn.ConvTranspose2d) -> Tensor:
    """``layer`` on channels-last maps. torch's own spends over half its work on padding."""
    side, kernel = maps.shape[-2], layer.kernel_size[0]
    taps = maps @ layer.weight.permute(0, 2, 3, 1).flatten(1)
    assert layer.bias is not None
    grown = layer.bias.to(taps.dtype).repeat(*maps.shape[:2], *[side + kernel - 1] * 2, 1)
    for index, tap in enumerate(taps.chunk(kernel**2, -1)):
        row, column = divmod(index, kernel)
        grown[:, :, row : row + side, column : column + side] += tap
    return grown
