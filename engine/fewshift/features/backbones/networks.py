"""Each backbone as a network from pixels to maps."""

import math
from collections import OrderedDict
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fewshift.errors import FewshiftError, is_out_of_memory
from fewshift.features.backbones import Backbone, small
from fewshift.features.backbones.layers import summarised
from fewshift.features.backbones.record import Layer

LARGEST_MAP = 7
"""Larger maps are averaged down, so that a head costs the same on every backbone."""
_Blocks = tuple[Tensor, Tensor | None, dict[int, Tensor]]


class Network(nn.Module):
    """Maps ``[n, size, size, 3]`` pixels in 0..255 to ``[n, height, width, channels]``.

    The mean over a map's positions is always the backbone's own pooled vector.
    """

    mean: Tensor
    std: Tensor
    layers: tuple[Layer, ...] = ()
    """If set, the maps of these follow along the channels, and each one's mean is its summary."""

    def __init__(self, backbone: Backbone, body: nn.Module) -> None:
        super().__init__()
        self.body: Any = body
        self.register_buffer("mean", torch.tensor(backbone.mean) * 255, persistent=False)
        self.register_buffer("std", torch.tensor(backbone.std) * 255, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        width = pixels.shape[2]  # Whole rows, since arithmetic on threes is not vectorised.
        rows = (pixels.flatten(2) - self.mean.repeat(width)) / self.std.repeat(width)
        images = rows.to(next(self.body.parameters(), self.mean).dtype).view(pixels.shape)
        images = images.permute(0, 3, 1, 2)
        if not self.layers:
            return with_mean(*self.encode(images))
        maps, pooled, blocks = self.encode_blocks(images, {layer.block for layer in self.layers})
        parts = [with_mean(maps, pooled)]
        for layer in self.layers:
            shares, summary = summarised(blocks[layer.block], layer.pooling)
            parts.append(with_mean(_tokens_as_map(shares), summary))
        return torch.cat(parts, -1)

    def encode_blocks(self, images: Tensor, wanted: Collection[int]) -> _Blocks:
        """What `encode` gives, and the ``[n, positions, channels]`` patch tokens of some blocks."""
        raise NotImplementedError

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return ``[n, channels, height, width]`` maps, and pooled vectors if not their mean."""
        return self.body(images), None

    def prepare_for_inference(self, dtype: torch.dtype) -> None:
        """Fold each BatchNorm into the convolution before it, and lower the precision."""
        self.eval().requires_grad_(False)
        self.fuse()
        self.body.to(dtype=dtype, memory_format=torch.channels_last)

    def fuse(self) -> None:
        """Not with torch.fx, whose tracing takes over every module of every thread."""
        for parent in list(self.body.modules()):
            for (name, first), (next_name, second) in pairwise(list(parent.named_children())):
                if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                    setattr(parent, name, nn.utils.fuse_conv_bn_eval(first, second))
                    setattr(parent, next_name, nn.Identity())


class _PlainNetwork(Network):
    def fuse(self) -> None:
        """Left out: layers need not run in the order that they are listed."""


class OwnNetwork(Network):
    """Around a module of which nothing is known but its output.

    Its tensors keep the usual layout, on which a `view` in its code may depend.
    """

    def __init__(self, backbone: Backbone, body: nn.Module) -> None:
        super().__init__(backbone, body)
        self._title = backbone.title

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        output = self.body(images.contiguous())
        shape = list(output.shape) if isinstance(output, Tensor) else []
        is_map = len(shape) == 4 and shape[2] == shape[3]
        if not (len(shape) == 2 or is_map) or shape[0] != len(images):
            raise FewshiftError(
                f"For {len(images)} images, {self._title} gives {shape or type(output).__name__}. "
                "Have its forward return one tensor: [n, channels] or [n, channels, side, side]."
            )
        return output if is_map else output[..., None, None], None

    def prepare_for_inference(self, dtype: torch.dtype) -> None:
        self.eval().requires_grad_(False)
        self.body.to(dtype=dtype)


class _TimmNetwork(_PlainNetwork):
    def encode(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        return self._outputs(self.body.forward_features(images))

    def encode_blocks(self, images: Tensor, wanted: Collection[int]) -> _Blocks:
        blocks = sorted(wanted)
        features, tokens = self.body.forward_intermediates(
            images, indices=[block - 1 for block in blocks], output_fmt="NLC"
        )
        return *self._outputs(features), dict(zip(blocks, tokens, strict=True))

    def _outputs(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        pooled = self.body.forward_head(features, pre_logits=True)
        if features.ndim == 3:
            features = _tokens_as_map(features[:, getattr(self.body, "num_prefix_tokens", 0) :])
        elif getattr(self.body, "output_fmt", "NCHW") == "NHWC":
            features = features.permute(0, 3, 1, 2)
        return features, pooled if pooled.shape[1] == features.shape[1] else None


class _SiglipNetwork(_PlainNetwork):
    """Patch tokens lie in another space than the pooled vector until the head has seen them."""

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.encode_blocks(images, ())[:2]

    def encode_blocks(self, images: Tensor, wanted: Collection[int]) -> _Blocks:
        body, blocks = self.body, {}
        tokens = body.embeddings(images)
        for number, block in enumerate(body.encoder.layers, 1):
            tokens = block(tokens, None)
            if number in wanted:
                blocks[number] = tokens
        tokens = body.post_layernorm(tokens)
        alone = _shrink(_tokens_as_map(tokens)).flatten(2).mT
        views = self._head(tokens, alone)
        return _tokens_as_map(views[:, 1:]), views[:, 0], blocks

    def _head(self, tokens: Tensor, alone: Tensor) -> Tensor:
        """The head's output for all ``tokens``, and then for each of ``alone`` by itself.

        With one query, tokens can be mixed first and projected after. A lone one needs no key.
        """
        head, attention = self.body.head, self.body.head.attention
        weights = attention.in_proj_weight.view(3, attention.num_heads, attention.head_dim, -1)
        biases = attention.in_proj_bias.view(3, attention.num_heads, -1)
        query = torch.einsum("hdc,c->hd", weights[0], head.probe.flatten()) + biases[0]
        probes = torch.einsum("hd,hdc->hc", query, weights[1]) / math.sqrt(attention.head_dim)
        shares = torch.einsum("npc,hc->nhp", tokens, probes).softmax(-1)
        pooled = torch.einsum("nhc,hdc->nhd", shares @ tokens, weights[2]).flatten(1)[:, None]
        regions = torch.einsum("npc,dc->npd", alone, weights[2].flatten(0, 1))
        values = attention.out_proj(torch.cat([pooled, regions], 1) + biases[2].flatten())
        views: Tensor = values + head.mlp(head.layernorm(values))
        return views


class InFittingBatches:
    """From pixels to maps. Each time that memory runs out, batches are halved."""

    def __init__(
        self,
        network: Callable[[Tensor], Tensor],
        device: torch.device,
        dtype: torch.dtype = torch.float16,
    ) -> None:
        self._network, self._device, self._dtype = network, device, dtype
        self._most: int | None = None

    def __call__(self, pixels: NDArray[np.uint8]) -> Tensor:
        while True:
            parts = torch.from_numpy(pixels).split(self._most or len(pixels))
            try:
                maps = [self._network(part.to(self._device)) for part in parts]
                return torch.cat(maps).to(self._dtype)
            except (RuntimeError, MemoryError) as error:
                if len(parts[0]) == 1 or not is_out_of_memory(error):
                    raise
            self._most = len(parts[0]) // 2


def with_mean(maps: Tensor, pooled: Tensor | None) -> Tensor:
    """Channels-last maps of at most `LARGEST_MAP`, moved so that their mean is ``pooled``."""
    maps = maps.float()
    if maps.shape[-1] > LARGEST_MAP:
        pooled = maps.mean((2, 3)) if pooled is None else pooled
        maps = _shrink(maps)
    if pooled is not None:
        maps = maps + (pooled.float() - maps.mean((2, 3)))[..., None, None]
    return maps.permute(0, 2, 3, 1)


def _tokens_as_map(tokens: Tensor) -> Tensor:
    side = math.isqrt(tokens.shape[1])
    return tokens.mT.reshape(len(tokens), -1, side, side)


def _shrink(maps: Tensor) -> Tensor:
    # MPS has adaptive pooling only between sizes that divide, so resample instead.
    if maps.shape[-1] % LARGEST_MAP:
        maps = functional.interpolate(maps, size=LARGEST_MAP * 2, mode="bilinear")
    return functional.avg_pool2d(maps, maps.shape[-1] // LARGEST_MAP)


def build_network(backbone: Backbone) -> Network:
    """Build the architecture with fresh random weights."""
    built = backbone.record.build(backbone)
    return built if isinstance(built, Network) else OwnNetwork(backbone, built)


def conv4(backbone: Backbone) -> Network:
    return Network(backbone, small.conv4(backbone.size))


def resnet12(backbone: Backbone) -> Network:
    return Network(backbone, small.resnet12())


def resnet18(backbone: Backbone) -> Network:
    from torchvision import models

    layers = [*models.resnet18().named_children()][:-2]
    return Network(backbone, nn.Sequential(OrderedDict(layers)))


def siglip(backbone: Backbone) -> Network:
    from transformers import SiglipVisionConfig, SiglipVisionModel

    model = SiglipVisionModel(SiglipVisionConfig(image_size=backbone.size))
    return _SiglipNetwork(backbone, getattr(model, "vision_model", model))


def timm_network(backbone: Backbone) -> Network:
    import timm

    resized = {"img_size": backbone.size} if backbone.architecture.startswith("vit_") else {}
    return _TimmNetwork(
        backbone, timm.create_model(backbone.architecture, num_classes=0, **resized)
    )
