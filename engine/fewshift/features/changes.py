"""Everyday changes to a photo, to learn which of them a classifier cannot bear."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from fewshift.errors import FewshiftError

VERSION = 1
"""Cached features are filed under it, so it goes up with any change to what is drawn here."""


@dataclass(frozen=True)
class Change:
    name: str
    amount: str
    """What a strength of 1 does, in words."""
    draw: Callable[[Image.Image, float], Image.Image]
    most: float = 2.0
    """The greatest strength that makes sense."""
    may_change_class: bool = False
    """A mirrored arrow is another sign, and a grey leaf may have lost its disease."""


def _scaled(image: Image.Image, *gains: float) -> Image.Image:
    return Image.fromarray((np.asarray(image) * np.array(gains)).clip(0, 255).astype(np.uint8))


def _noisy(image: Image.Image, strength: float) -> Image.Image:
    pixels = np.asarray(image)
    # Each photo gets a grain of its own, so that no classifier can learn the grain itself.
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 10 * strength, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _framed(image: Image.Image, zoom: float = 1, degrees: float = 0) -> Image.Image:
    """What comes into view beyond the edges is their mirror image, which suits textures too."""
    width, height = image.size
    margins = (height // 2,) * 2, (width // 2,) * 2, (0, 0)
    wide = Image.fromarray(np.pad(np.asarray(image), margins, "symmetric"))
    wide = wide.rotate(degrees, Image.Resampling.BICUBIC)
    x, y, across, down = wide.width / 2, wide.height / 2, width / zoom / 2, height / zoom / 2
    box = x - across, y - down, x + across, y + down
    return wide.resize(image.size, Image.Resampling.BICUBIC, box)


def _mirrored(image: Image.Image, strength: float) -> Image.Image:
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if strength >= 0.5 else image


def _compressed(image: Image.Image, strength: float) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=round(100 * 0.2**strength))
    return Image.open(file).convert("RGB")


CHANGES = {
    change.name: change
    for change in (
        Change("darker", "half as bright", lambda image, s: _scaled(image, 0.5**s)),
        Change("brighter", "half as bright again", lambda image, s: _scaled(image, 1.5**s)),
        Change(
            "warmer",
            "a colour cast: 20% more red, less blue",
            lambda image, s: _scaled(image, 1.2**s, 1, 1.2**-s),
        ),
        Change(
            "grey",
            "no colour",
            lambda image, s: ImageEnhance.Color(image).enhance(1 - s),
            most=1,
            may_change_class=True,
        ),
        Change(
            "blurred",
            "by 1% of the side",
            lambda image, s: image.filter(ImageFilter.GaussianBlur(0.01 * s * max(image.size))),
        ),
        Change("noisy", "grain of 4% of the range", _noisy),
        Change(
            "turned",
            "by 30°",
            lambda image, s: _framed(image, degrees=30 * s),
            most=3,
            may_change_class=True,
        ),
        Change("mirrored", "left to right", _mirrored, most=1, may_change_class=True),
        Change("nearer", "1.4 times as large", lambda image, s: _framed(image, 1.4**s)),
        Change("farther", "70% of the size", lambda image, s: _framed(image, 0.71**s)),
        Change("compressed", "JPEG quality 20", _compressed),
    )
}


def known_changes(names: str | Iterable[str]) -> tuple[str, ...]:
    """Each once, in the order of `CHANGES`. Commas may part them too."""
    given = names if isinstance(names, str) else ",".join(names)
    wanted = {name.strip().lower() for name in given.split(",")} - {""}
    if unknown := wanted - CHANGES.keys():
        raise FewshiftError(f"No change is called {min(unknown)!r}. Choose {', '.join(CHANGES)}.")
    return tuple(name for name in CHANGES if name in wanted)
