"""Batches of pixels, decoded ahead of the network that consumes them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewshift.data.index import read_unchanged
from fewshift.features.backbones import Backbone

Pixels = NDArray[np.uint8]
Item = TypeVar("Item")
Result = TypeVar("Result")


def read_pixels(photos: Sequence[tuple[str, int]], backbone: Backbone) -> Pixels:
    """From paths and digests to ``[n, size, size, 3]``: each whole image squeezed to a square."""
    side = backbone.crop_from or backbone.size
    margin = (side - backbone.size) // 2
    centre = slice(margin, margin + backbone.size)
    squares = [
        read_unchanged(path, digest, side).resize((side, side), Image.Resampling.BILINEAR)
        for path, digest in photos
    ]
    return np.stack([np.asarray(square)[centre, centre] for square in squares])


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`, on a pool of threads that stays a bounded distance ahead of the consumer."""
    threads = min(16, os.cpu_count() or 1)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
