"""ResNet-18 in 8-bit integers, on the same family of kernels as `fused`.

The activations' ranges were measured once, on fixed pictures, by scripts/make_int8_ranges.py. No
photo of the user's affects another's features.
"""

import functools
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import torch
from torch import Tensor, nn

from fewshift.features.backbones.fused import max_pool, residual_blocks
from fewshift.features.backbones.networks import Network

RANGES_FILE = "resnet18_ranges.json"
_NEIGHBOUR_CORRELATION = 0.8
_SIGNED_ZERO = 128


def shipped_ranges(identity: str) -> Mapping[str, float] | None:
    """Nothing for weights or preprocessing other than those that were measured."""
    record = json.loads((files("fewshift_assets") / RANGES_FILE).read_bytes())
    return record["ranges"] if record["identity"] == identity else None


@functools.cache
@torch.no_grad()
def weight_bits() -> int:
    """Kernels without VNNI overflow on 8-bit weights, so try it."""
    mean = nn.Conv2d(64, 64, 3, device="meta")
    mean.weight = nn.Parameter(torch.full((64, 64, 3, 3), 1 / (64 * 9)))
    mean.bias = nn.Parameter(torch.zeros(64))
    white = torch.full((1, 8, 8, 64), 255, dtype=torch.uint8).permute(0, 3, 1, 2)
    return 8 if _Convolution(mean, 1.0, 1.0, 8)(white).min() == 255 else 7


@torch.no_grad()
def measure_ranges(network: Network, pixels: Tensor) -> dict[str, float]:
    """The largest activation inside each block, and along each layer's residual path."""
    ranges = {}
    maps = network.body[:4](((pixels - network.mean) / network.std).permute(0, 3, 1, 2))
    for name, block in residual_blocks(network.body).items():
        ranges[name] = float(block.conv1(maps).max())
        maps, layer = block(maps), name.partition(".")[0]
        ranges[layer] = max(ranges.get(layer, 0), float(maps.max()))
    return ranges


class Int8ResNet:
    """Stands in for a fused fp32 `Network`, from ``uint8`` pixels."""

    def __init__(self, network: Network, ranges: Mapping[str, float], bits: int) -> None:
        steps = {name: top / 255 for name, top in ranges.items()}
        step = steps["layer1"]
        self._grey = network.mean.round().to(torch.uint8)
        self._stem = _Convolution(network.body.conv1, 1 / network.std, step, bits)
        self._stem.centre_inputs(network.mean)
        self._blocks = []
        for name, block in residual_blocks(network.body).items():
            inner, outer = steps[name], steps[name.partition(".")[0]]
            self._blocks.append(
                (
                    _Convolution(block.conv1, step, inner, bits),
                    _Convolution(block.conv2, inner, outer, bits),
                    block.downsample and _Convolution(block.downsample[0], step, outer, bits),
                )
            )
            step = outer
        self._last_step = step

    def __call__(self, pixels: Tensor) -> Tensor:
        count, side = len(pixels), pixels.shape[1] + 6
        padded = self._grey.expand(side, 3).contiguous().expand(count, side, side, 3).contiguous()
        padded[:, 3:-3, 3:-3] = pixels
        maps = max_pool(self._stem(padded.permute(0, 3, 1, 2)))
        for first, second, shortcut in self._blocks:
            inner = first(maps)
            if shortcut:
                maps = second.onto(shortcut(maps, signed=True), _SIGNED_ZERO, inner)
            else:
                maps = second.onto(maps, 0, inner)
        return maps.permute(0, 2, 3, 1) * self._last_step


class _Convolution:
    """From whole steps of its input to whole steps of its output."""

    def __init__(self, layer: nn.Conv2d, step_in: Tensor | float, step_out: float, bits: int):
        weight = layer.weight * torch.as_tensor(step_in).view(-1, 1, 1) / step_out
        most = 2 ** (bits - 1) - 1
        self._scales = weight.abs().amax((1, 2, 3)).clamp_min(1e-12) / most
        self._levels = _rounded(weight / self._scales.view(-1, 1, 1, 1), most)
        assert layer.bias is not None
        self._bias = layer.bias / step_out
        self._pack(layer.stride, layer.padding)

    def centre_inputs(self, mean: Tensor) -> None:
        """Subtract ``mean`` from each input. The caller then pads, with that and not with 0."""
        self._bias = self._bias - self._scales * (self._levels.sum((2, 3)).float() @ mean)
        self._pack(self._geometry[0], (0, 0))

    def __call__(self, maps: Tensor, *, signed: bool = False) -> Tensor:
        finish = (1.0, _SIGNED_ZERO, None, "none") if signed else (1.0, 0, None, "relu")
        output: Tensor = torch.ops.onednn.qconv2d_pointwise(
            maps, *self._weights, self._bias, *self._geometry, *finish, [], None
        )
        return output

    def onto(self, shortcut: Tensor, shortcut_zero: int, maps: Tensor) -> Tensor:
        """Convolution, addition and ReLU in one pass, which overwrites ``shortcut``."""
        finish = (1.0, 0, None, 1.0, shortcut_zero, "sum", 1.0, "relu")
        output: Tensor = torch.ops.onednn.qconv2d_pointwise.binary(
            maps, *self._weights, shortcut, self._bias, *self._geometry, *finish, [], None
        )
        return output

    def _pack(self, stride: Any, padding: Any) -> None:
        self._geometry = (list(stride), list(padding), [1, 1], 1)
        packed = torch.ops.onednn.qconv_prepack(
            self._levels, self._scales, 1.0, 0, *self._geometry, None
        )
        zeros = torch.zeros(len(self._scales), dtype=torch.long)
        self._weights = (1.0, 0, packed, self._scales, zeros)


def _rounded(weight: Tensor, most: int) -> Tensor:
    """Round a kernel's taps in turn, and let the later ones make up for each one's error.

    Neighbouring positions of a map are alike, so this halves the error of the output. It is the
    update of Frantar et al., "GPTQ", with an assumed covariance in place of a measured one.
    """
    places = torch.arange(weight.shape[-1])
    alike = _NEIGHBOUR_CORRELATION ** (places[:, None] - places).abs().double()
    spread = torch.linalg.cholesky(torch.kron(alike, alike).inverse(), upper=True)
    shares = (spread / spread.diagonal()[:, None]).float()
    taps = weight.flatten(2).permute(2, 0, 1).contiguous()
    for index, tap in enumerate(taps):
        taps[index:] -= shares[index, index:, None, None] * (tap - tap.round().clamp(-most, most))
    return taps.round().to(torch.int8).permute(1, 2, 0).reshape(weight.shape).contiguous()
