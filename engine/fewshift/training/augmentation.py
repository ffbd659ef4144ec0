"""Pixels for the Paper recipe: random resized crop, colour jitter 0.4 and a horizontal flip."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from fewshift.data.dataset import Ids
from fewshift.features.backbones.networks import InFittingBatches, Network
from fewshift.features.pixels import pixel_batches, read_whole
from fewshift.jobs import JobContext
from fewshift.models.source import MapReader, table_reader
from fewshift.runtime.devices import memory_for_tables, mixed_precision, to_device
from fewshift.runtime.parallel import in_batches, is_worth_processes, map_ahead
from fewshift.training.task import Task

_JITTER = 0.4
_LOG_ASPECT = math.log(4 / 3)
CROP_DRAWS = 2 + 2 * 10
"""A corner, and ten tries of an area and a shape."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
LOADERS = 4
_PHOTOS_PER_TASK = 8


class PixelLoader:
    """Decoded photos stay on the device while they fit, and jitter runs on whole batches."""

    def __init__(self, task: Task) -> None:
        assert task.paper is not None
        dataset, backbone, device = task.dataset, task.backbone, task.device
        self._least_area = task.paper.smallest_crop
        self._photos = list(zip(dataset.paths, dataset.digests.tolist(), strict=True))
        self._backbone, self._device = backbone, device
        self._decoded: dict[int, Tensor] = {}
        self._spare_bytes = memory_for_tables(device)
        self._uses_processes = device.type != "cpu" and is_worth_processes(len(dataset))

    def augmented(self, rows: Ids, seed: Sequence[int], share: slice = slice(None)) -> Tensor:
        """``[n, size, size, 3]`` in 0..255 for a share of ``rows``, decided by ``seed`` alone."""
        draws = np.random.default_rng(seed).random((len(rows), 4 + CROP_DRAWS))[share]
        images = self._images(rows[share].tolist())
        sizes = np.array([(image.shape[3], image.shape[2]) for image in images])
        boxes = random_crops(sizes, draws[:, 4:], self._least_area).tolist()
        crops = torch.cat([self._crop(*pair) for pair in zip(images, boxes, strict=True)])
        flipped = to_device(draws[:, 0, None, None, None] < 0.5, self._device)
        pixels = torch.where(flipped, crops.flip(3), crops).permute(0, 2, 3, 1).contiguous()
        factors = (1 + _JITTER * (2 * draws[:, 1:4].T - 1)).astype(np.float32)
        return jitter(pixels, to_device(factors, self._device))

    def test_maps(self, network: Network, rows: Ids, context: JobContext) -> MapReader:
        """The network's present maps of sorted ``rows``, without augmentation."""
        photos = [self._photos[row] for row in rows]
        forward, parts = InFittingBatches(network, self._device), []
        for _, pixels in pixel_batches(photos, self._backbone, self._device):
            context.check()
            with torch.no_grad(), mixed_precision(self._device):
                parts.append(forward(pixels))
        return table_reader(torch.cat(parts), rows)

    def _crop(self, image: Tensor, box: Sequence[int]) -> Tensor:
        left, top, right, bottom = box
        crop = image[:, :, top:bottom, left:right]
        crop = crop if crop.is_cpu else crop.float()  # Only the CPU resizes bytes.
        return functional.interpolate(crop, self._backbone.size, mode="bilinear", antialias=True)

    def _images(self, rows: list[int]) -> list[Tensor]:
        """``[1, 3, height, width]`` each, on the device."""
        images = {row: self._decoded[row] for row in rows if row in self._decoded}
        missing = [row for row in rows if row not in images]
        # Twice the size keeps most of the detail that a small crop needs.
        read = partial(read_whole, least_side=2 * self._backbone.size)
        tasks = in_batches([self._photos[row] for row in missing], _PHOTOS_PER_TASK)
        arrays = (
            map_ahead(read, tasks, processes=True) if self._uses_processes else map(read, tasks)
        )
        for row, array in zip(missing, chain.from_iterable(arrays), strict=True):
            images[row] = to_device(array, self._device)[None].permute(0, 3, 1, 2)
            if self._spare_bytes > 0:
                self._decoded[row] = images[row]
                self._spare_bytes -= array.nbytes
        return [images[row] for row in rows]


def random_crops(sizes: Ids, uniform: NDArray[np.float64], least_area: float) -> Ids:
    """``[n, 4]`` boxes in images of ``[n, 2]`` sizes: the first of ten tries that fits.

    ``uniform`` is ``[n, CROP_DRAWS]``.
    """
    areas, aspects = np.split(uniform[:, 2:, None], 2, 1)
    area = sizes.prod(1)[:, None, None] * (least_area + (1 - least_area) * areas)
    aspect = np.exp(_LOG_ASPECT * (2 * aspects - 1))
    tried = np.sqrt(area * aspect ** np.array([1, -1])).round().clip(min=1).astype(np.int64)
    tried = np.concatenate([tried, sizes[:, None]], 1)
    chosen = tried[np.arange(len(sizes)), (tried <= sizes[:, None]).all(2).argmax(1)]
    corner = (uniform[:, :2] * (sizes - chosen + 1)).astype(np.int64)
    return np.concatenate([corner, corner + chosen], 1)


def jitter(pixels: Tensor, factors: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation, in that order, by ``[3, n]`` factors."""
    brightness, contrast, saturation = factors[..., None, None, None]
    luma = to_device(_LUMA, factors.device)
    pixels = (pixels * brightness).clamp_(0, 255)
    grey = (pixels.flatten(0, 2) @ luma).view(len(pixels), -1).mean(1)[:, None, None, None]
    pixels = pixels.mul_(contrast).add_(grey * (1 - contrast)).clamp_(0, 255)
    grey = (pixels @ luma[:, None].expand(3, 3)).mul_(1 - saturation)
    return pixels.mul_(saturation).add_(grey).clamp_(0, 255)
