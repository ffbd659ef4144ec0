"""Plain measures of a photo's pixels, which name a difference whatever the backbone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewshift.data.index import read_unchanged
from fewshift.features.pixels import KnownPhoto, Pixels
from fewshift.features.store import Batch, FeatureStore
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_batches, map_ahead
from fewshift.storage.database import DamagedCache

SIDE = 224
_STORE = "qualities-2"
"""Its number goes up with any change to `_measure`."""
Measures = NDArray[np.float32]


@dataclass(frozen=True)
class Quality:
    """One end of a measure."""

    measure: int
    sign: int
    name: str
    more: str
    """As in "they are MORE than the examples"."""
    visible: float
    """The least difference that anyone would see at a glance."""
    outright: float = -np.inf
    """What a photo must reach for the name to be true of it, whatever the others are like."""
    is_flaw: bool = True
    """Otherwise it is only the lack of one, and names no group."""


BRIGHTNESS, SHARPNESS, RED, RED_LIGHT, BLUE, COLOURFULNESS, CONTRAST, GRAIN, FRAME = range(9)
EDGE, CENTRE = slice(9, 12), slice(12, 15)
"""The mean colour of a photo's border and of its middle, from 0 to 1."""

QUALITIES = (
    Quality(SHARPNESS, -1, "blurred", "more blurred", 0.8),
    Quality(FRAME, 1, "framed", "more plainly framed", 0.4),
    Quality(BRIGHTNESS, -1, "dark", "darker", 0.35),
    Quality(COLOURFULNESS, -1, "colourless", "less colourful", 0.9, outright=3.5),
    Quality(GRAIN, 1, "grainy", "grainier", 0.7, outright=1.5),
    Quality(RED, 1, "reddish", "redder", 0.12),
    Quality(RED_LIGHT, 1, "reddish", "redder", 0.12),
    Quality(CONTRAST, -1, "low in contrast", "lower in contrast", 0.5),
    Quality(BRIGHTNESS, 1, "bright", "brighter", 0.25),
    Quality(BLUE, 1, "bluish", "bluer", 0.12),
    Quality(BLUE, -1, "yellowish", "yellower", 0.12),
    Quality(RED, -1, "greenish", "greener", 0.12),
    Quality(SHARPNESS, 1, "sharp", "sharper", 1.5, is_flaw=False),
    Quality(COLOURFULNESS, 1, "colourful", "more colourful", 0.9, is_flaw=False),
)
"""One change moves several measures, so the likelier causes come first."""


def qualities_of(photos: Sequence[KnownPhoto], context: JobContext) -> Measures:
    """``[photos, measures]``, from the cache where it has them."""
    store, digests = FeatureStore(_STORE), [digest for _, digest in photos]
    with suppress(DamagedCache):
        return store.read(digests, maps=False)[:, 0, 0].astype(np.float32)
    known = [*store.present(digests, maps=False)]
    found: dict[int, Measures] = {}
    with suppress(DamagedCache):
        found |= zip(known, store.read(known, maps=False)[:, 0, 0], strict=True) if known else ()
    new = [photo for photo in photos if photo[1] not in found]
    with store.writing() as write:
        for done, batch in enumerate(map_ahead(_read, in_batches(new, 16))):
            context.progress("Measuring light and sharpness", 16 * done, len(new))
            write(batch)
            found |= zip(batch.digests, batch.pooled[:, 0, 0], strict=True)
    return np.stack([found[digest] for digest in digests])


def remember_qualities(digests: Sequence[int], pixels: Pixels) -> None:
    """For photos that are decoded anyway, which spares reading them again."""
    if pixels.shape[1] == SIDE:
        FeatureStore(_STORE).write(_batch(digests, [*map(Image.fromarray, pixels)]))


def _read(photos: Sequence[KnownPhoto]) -> Batch:
    images = (read_unchanged(path, digest, SIDE) for path, digest in photos)
    squares = [image.resize((SIDE, SIDE), Image.Resampling.BILINEAR) for image in images]
    return _batch([digest for _, digest in photos], squares)


def _batch(digests: Sequence[int], squares: Sequence[Image.Image]) -> Batch:
    return Batch(digests, np.array([*map(_measure, squares)], np.float32)[:, None, None])


def _measure(square: Image.Image) -> list[float]:
    """Most are logarithms of ratios, so that one change adds the same to every photo."""
    from scipy.fft import dctn

    colours = np.asarray(square.reduce(4), np.float32) + 2
    light, logs = colours.mean(2), np.log(colours)
    grey = square.convert("L")
    power = dctn(np.asarray(grey.reduce(2), np.float32), norm="ortho") ** 2
    fine, coarse = (np.log(power[band].mean() + 1e-3) for band in _bands())
    # Edges show the colour of the light, and flat areas that of the things in it.
    edges = np.log(sum(np.abs(np.diff(colours, axis=a)).mean((0, 1)) for a in (0, 1)) + 0.05)
    red, _, blue = np.median(logs - logs[..., 1:2], (0, 1))
    ripples = np.abs(np.diff(np.diff(np.asarray(grey, np.int16), axis=0), axis=1))
    edge = np.concatenate([colours[:6], colours[-6:], *np.split(_sides(colours), 2)]).mean((0, 1))
    return [
        np.log(light.mean() * colours.max()) / 2,
        fine - coarse,
        red,
        (red + edges[0] - edges[1]) / 2,
        blue,
        np.log(0.02 + logs.std(2).mean()),
        np.log(0.01 + light.std() / light.mean()),
        np.log(0.5 + ripples[:220, :220].reshape(11, 20, 11, 20).mean((1, 3)).min()),
        _framing(np.asarray(square.reduce(2), np.float32)),
        *edge / 257,
        *colours[18:-18, 18:-18].mean((0, 1)) / 257,
    ]


def _sides(colours: Measures) -> Measures:
    return np.concatenate([colours[:, :6], colours[:, -6:]], 1).swapaxes(0, 1)


@cache
def _bands() -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    waves = np.hypot(*np.ogrid[: SIDE // 2, : SIDE // 2])
    return (waves >= 32) & (waves < 44), (waves >= 11) & (waves < 18)


def _framing(colours: Measures) -> float:
    """Near 1 if two opposite sides have an even margin that ends in a straight line."""

    def margin(rows: Measures) -> float:
        off = np.abs(rows[:28] - np.median(rows[0], 0)).max(2)
        if (off[0] < 8).mean() < 0.9:
            return 0
        shares = (off > 8).mean(1)
        return float((shares[3:] - shares[:-3]).max().clip(0))

    turned = colours.swapaxes(0, 1)
    return max(min(margin(rows), margin(rows[::-1])) for rows in (colours, turned))
