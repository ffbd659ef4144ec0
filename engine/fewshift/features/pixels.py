"""Batches of pixels, decoded ahead of the network that consumes them."""

import functools
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewshift.data.index import read_unchanged
from fewshift.features.backbones import Backbone
from fewshift.features.changes import CHANGES
from fewshift.runtime.parallel import in_batches, is_worth_processes, map_ahead

if TYPE_CHECKING:
    import torch

Pixels = NDArray[np.uint8]
KnownPhoto = tuple[str, int]
"""A path, and the digest that its content must still have."""

_GPU_BATCH = 128
_FILES_PER_TASK = 16


def read_pixels(photos: Sequence[KnownPhoto], backbone: Backbone, change: str = "") -> Pixels:
    """``[n, size, size, 3]``: each whole image squeezed to a square."""
    side = backbone.crop_from or backbone.size
    margin = (side - backbone.size) // 2
    centre = slice(margin, margin + backbone.size)
    squares = [
        read_unchanged(path, digest, side).resize((side, side), Image.Resampling.BILINEAR)
        for path, digest in photos
    ]
    if change:
        squares = [CHANGES[change].draw(square, 1) for square in squares]
    return np.stack([np.asarray(square)[centre, centre] for square in squares])


def read_whole(photos: Sequence[KnownPhoto], least_side: int) -> list[Pixels]:
    """Each in its own shape, and reduced by a whole factor if it is large."""
    images = (read_unchanged(path, digest, least_side) for path, digest in photos)
    return [np.array(image.reduce(max(1, min(image.size) // least_side))) for image in images]


def photo_batches(
    photos: Sequence[KnownPhoto], backbone: Backbone, device: "torch.device", cores: int = 1
) -> list[Sequence[KnownPhoto]]:
    """A few photos are still dealt out to each of the ``cores``."""
    at_224 = _GPU_BATCH if device.type != "cpu" else backbone.record.cpu_batch
    return in_batches(
        photos, max(1, min(256, len(photos) // cores, at_224 * 224**2 // backbone.size**2))
    )


def pixel_batches(
    photos: Sequence[KnownPhoto], backbone: Backbone, device: "torch.device", change: str = ""
) -> Generator[tuple[Sequence[KnownPhoto], Pixels], None, None]:
    batches = photo_batches(photos, backbone, device)
    tasks = [in_batches(batch, min(_FILES_PER_TASK, 1 + len(photos) // 8)) for batch in batches]
    sizes = replace(backbone, architecture="")  # Its record would travel with every task.
    decoded = map_ahead(
        functools.partial(read_pixels, backbone=sizes, change=change),
        (task for parts in tasks for task in parts),
        processes=device.type != "cpu" and is_worth_processes(len(photos)),
    )
    with closing(decoded):
        for batch, parts in zip(batches, tasks, strict=True):
            yield batch, np.concatenate([next(decoded) for _ in parts])
