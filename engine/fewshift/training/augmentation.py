"""Pixels for the Paper recipe: random resized crop, colour jitter 0.4 and a horizontal flip."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from fewshift.data.dataset import Dataset, Ids
from fewshift.data.index import read_unchanged
from fewshift.devices import mixed_precision
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import InFittingBatches, Network
from fewshift.features.pixels import pixel_batches
from fewshift.jobs import JobContext
from fewshift.models.source import Maps

_JITTER = 0.4
_LEAST_AREA = 0.08
_LOG_ASPECT = math.log(4 / 3)
CROP_DRAWS = 2 + 2 * 10
"""A corner, and ten tries of an area and a shape."""
_LUMA = (0.299, 0.587, 0.114)
_MOST_DECODED_BYTES = 2**30


class PixelLoader:
    """Decoded photos stay in memory while they fit, and jitter runs on whole batches."""

    def __init__(self, dataset: Dataset, backbone: Backbone, device: torch.device) -> None:
        self._photos = list(zip(dataset.paths, dataset.digests.tolist(), strict=True))
        self._backbone, self._device = backbone, device
        self._decoded: dict[int, Image.Image] = {}
        self._decoded_bytes = 0

    def augmented(self, rows: Ids, seed: Sequence[int], share: slice = slice(None)) -> Tensor:
        """``[n, size, size, 3]`` in 0..255 for a share of ``rows``, decided by ``seed`` alone."""
        draws = np.random.default_rng(seed).random((len(rows), 4 + CROP_DRAWS))[share]
        images = [self._image(row) for row in rows[share].tolist()]
        boxes = random_crops(np.array([image.size for image in images]), draws[:, 4:]).tolist()
        size = self._backbone.size
        crops = bytearray().join(
            image.resize((size, size), Image.Resampling.BILINEAR, box).tobytes()
            for image, box in zip(images, boxes, strict=True)
        )
        pixels = np.frombuffer(crops, np.uint8).reshape(len(images), size, size, 3)
        flipped = draws[:, 0] < 0.5
        pixels[flipped] = pixels[flipped, :, ::-1]
        factors = (1 + _JITTER * (2 * draws[:, 1:4].T - 1)).astype(np.float32)
        return jitter(*(torch.from_numpy(part).to(self._device) for part in (pixels, factors)))

    def test_maps(self, network: Network, rows: Ids, context: JobContext) -> Maps:
        """The network's present maps of sorted ``rows``, without augmentation."""
        photos = [self._photos[row] for row in rows]
        forward, parts = InFittingBatches(network, self._device), []
        for _, pixels in pixel_batches(photos, self._backbone, self._device):
            context.check()
            with torch.no_grad(), mixed_precision(self._device):
                parts.append(forward(pixels))
        table = torch.cat(parts)
        return lambda wanted: table[torch.from_numpy(np.searchsorted(rows, wanted))].float()

    def _image(self, row: int) -> Image.Image:
        image = self._decoded.get(row)
        if image is None:
            # Twice the size keeps most of the detail that a small crop needs.
            image = read_unchanged(*self._photos[row], 2 * self._backbone.size)
            if self._decoded_bytes < _MOST_DECODED_BYTES:
                self._decoded[row] = image
                self._decoded_bytes += 4 * image.width * image.height
        return image


def random_crops(sizes: Ids, uniform: NDArray[np.float64]) -> Ids:
    """``[n, 4]`` boxes in images of ``[n, 2]`` sizes: the first of ten tries that fits.

    ``uniform`` is ``[n, CROP_DRAWS]``.
    """
    areas, aspects = np.split(uniform[:, 2:, None], 2, 1)
    area = sizes.prod(1)[:, None, None] * (_LEAST_AREA + (1 - _LEAST_AREA) * areas)
    aspect = np.exp(_LOG_ASPECT * (2 * aspects - 1))
    tried = np.sqrt(area * aspect ** np.array([1, -1])).round().clip(min=1).astype(np.int64)
    tried = np.concatenate([tried, sizes[:, None]], 1)
    chosen = tried[np.arange(len(sizes)), (tried <= sizes[:, None]).all(2).argmax(1)]
    corner = (uniform[:, :2] * (sizes - chosen + 1)).astype(np.int64)
    return np.concatenate([corner, corner + chosen], 1)


def jitter(pixels: Tensor, factors: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation, in that order, by ``[3, n]`` factors."""
    brightness, contrast, saturation = factors[..., None, None, None]
    luma = factors.new_tensor(_LUMA)
    pixels = (pixels * brightness).clamp_(0, 255)
    grey = (pixels.flatten(0, 2) @ luma).view(len(pixels), -1).mean(1)[:, None, None, None]
    pixels = pixels.mul_(contrast).add_(grey * (1 - contrast)).clamp_(0, 255)
    grey = (pixels @ luma[:, None].expand(3, 3)).mul_(1 - saturation)
    return pixels.mul_(saturation).add_(grey).clamp_(0, 255)
