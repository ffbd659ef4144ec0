"""ResNet-18 on the kernels that torch's own compiler uses for x86 CPUs.

Each convolution has its weights laid out once, and applies its addition and ReLU in the same pass.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fewshift.features.backbones import Backbone


def can_fuse(backbone: Backbone, device: torch.device) -> bool:
    has_kernels = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")
    fits = backbone.record.fusable and backbone.size % 4 == 0
    return bool(fits and device.type == "cpu" and has_kernels)


def _max_pool(maps: Tensor) -> Tensor:
    """3×3 with stride 2 on even sides, as two passes of `maximum`, which keep no indices."""
    for _ in range(2):
        pooled = torch.maximum(maps[:, :, 0::2], maps[:, :, 1::2])
        torch.maximum(pooled[:, :, 1:], maps[:, :, 1:-1:2], out=pooled[:, :, 1:])
        maps = pooled.mT
    return maps


class FusedResNet(nn.Module):
    """Stands in for a bf16 body whose BatchNorm has been folded."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.stem = _Convolution(body.conv1)
        self._blocks = [
            (
                _Convolution(block.conv1),
                _Convolution(block.conv2),
                block.downsample and _Convolution(block.downsample[0]),
            )
            for block in body.modules()
            if hasattr(block, "conv2")
        ]

    def forward(self, images: Tensor) -> Tensor:
        maps = self.stem(images)
        # Numbers that are not negative have the order of their bits, which compare faster.
        maps = _max_pool(maps.view(torch.int16)).view(maps.dtype)
        for first, second, shortcut in self._blocks:
            inner = first(maps)
            maps = second.onto(shortcut(maps, "none") if shortcut else maps, inner)
        return maps


class _Convolution(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.bias = layer.bias
        self._geometry = (list(layer.padding), list(layer.stride), [1, 1], 1)
        typical = [8, layer.in_channels, 28, 28]
        self._weight = torch.ops.mkldnn._reorder_convolution_weight(
            layer.weight, *self._geometry, typical
        )

    def forward(self, maps: Tensor, then: str = "relu") -> Tensor:
        output: Tensor = torch.ops.mkldnn._convolution_pointwise(
            maps, self._weight, self.bias, *self._geometry, then, [], None
        )
        return output

    def onto(self, shortcut: Tensor, maps: Tensor) -> Tensor:
        """Overwrites ``shortcut``."""
        output: Tensor = torch.ops.mkldnn._convolution_pointwise_.binary(
            shortcut, maps, self._weight, self.bias, *self._geometry, "add", 1.0, "relu", [], None
        )
        return output
