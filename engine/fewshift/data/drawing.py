"""Small product shots of icon-font glyphs, for the demo."""

import colorsys
import json
import math
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps

SIZE = 160
COLOURS = {
    "red": (226, 42, 48),
    "orange": (250, 134, 24),
    "yellow": (250, 208, 28),
    "green": (48, 170, 72),
    "blue": (36, 108, 232),
    "purple": (134, 62, 212),
}
_FONTS = {"fa": "fontawesome6-solid-webfont", "mdi": "materialdesignicons6-webfont"}
_GLYPH_SIZE = 120
_CLOTH_SIZE = 2 * SIZE
_PATTERNS = ("plain", "stripes", "dots", "checks", "waves", "mottled")
_WALLPAPERS = dict(zip(COLOURS, _PATTERNS, strict=True))

_Rgb = tuple[int, int, int]


def draw_photo(glyph: str, colour: str, rng: np.random.Generator) -> Image.Image:
    """One photo of ``glyph``, such as ``fa:carrot`` or ``mdi:owl``, in one of `COLOURS`."""
    paint = _varied(COLOURS[colour], rng)
    shape, light, outline = _posed(_sprite(glyph), rng).split()
    photo = _backdrop(paint, _WALLPAPERS[colour], rng)
    dark = _mixed(paint, (16, 12, 32), 0.6)
    photo.paste(dark, (int(rng.integers(2, 6)), int(rng.integers(3, 7))), _shadow(outline))
    photo.paste(dark, mask=outline)
    texture = _pattern(_PATTERNS[rng.integers(len(_PATTERNS))], 255, rng)
    body = Image.new("RGB", photo.size, paint)
    body.paste(_mixed(paint, (255, 255, 255), rng.uniform(0.2, 0.4)), mask=texture)
    body.paste((255, 255, 255), mask=light)
    photo.paste(body, mask=shape)
    return photo


def _varied(paint: _Rgb, rng: np.random.Generator) -> _Rgb:
    hue, saturation, value = colorsys.rgb_to_hsv(*paint)
    hue = (hue + rng.uniform(-0.01, 0.01)) % 1
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value * rng.uniform(0.92, 1))
    return round(red), round(green), round(blue)


def _mixed(first: _Rgb, second: _Rgb, share: float) -> _Rgb:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def _backdrop(paint: _Rgb, wallpaper: str, rng: np.random.Generator) -> Image.Image:
    """A wall that goes with the object's colour, as scenes in real data follow attributes."""
    corners = Image.new("RGB", (2, 2))
    corners.putdata([_mixed(paint, (255, 253, 248), share) for share in rng.uniform(0.4, 0.75, 4)])
    wall = corners.resize((SIZE, SIZE), Image.Resampling.BILINEAR, (0.5, 0.5, 1.5, 1.5))
    wall.paste((255, 255, 255), mask=_pattern(wallpaper, 52, rng))
    return wall


def _shadow(outline: Image.Image) -> Image.Image:
    small = outline.reduce(4).filter(ImageFilter.BoxBlur(1)).point(_scaled(110))
    return small.resize(outline.size, Image.Resampling.BILINEAR)


@cache
def _scaled(strength: int) -> list[int]:
    return [level * strength // 255 for level in range(256)]


def _posed(sprite: Image.Image, rng: np.random.Generator) -> Image.Image:
    angle, zoom = math.radians(rng.uniform(-20, 20)), rng.uniform(0.82, 1.06)
    mirror = 1 if rng.random() < 0.5 else -1
    x, y = SIZE / 2 + rng.uniform(-9, 9, 2)
    cos, sin = math.cos(angle) / zoom, math.sin(angle) / zoom
    a, b, d, e = cos * mirror, sin * mirror, -sin, cos
    matrix = (a, b, SIZE / 2 - a * x - b * y, d, e, SIZE / 2 - d * x - e * y)
    return sprite.transform(sprite.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def _pattern(pattern: str, strength: int, rng: np.random.Generator) -> Image.Image:
    cloth = _cloth(pattern, int(rng.integers(3)), strength)
    left, top = rng.integers(_CLOTH_SIZE - SIZE, size=2).tolist()
    return cloth.crop((left, top, left + SIZE, top + SIZE))


@cache
def _cloth(pattern: str, variant: int, strength: int) -> Image.Image:
    rows, columns = np.mgrid[:_CLOTH_SIZE, :_CLOTH_SIZE].astype(np.float32)
    angle, pitch = 0.3 + variant, (0.3 + 0.06 * variant) * (1 if strength == 255 else 0.45)
    u = (columns * math.cos(angle) + rows * math.sin(angle)) * pitch
    v = (rows * math.cos(angle) - columns * math.sin(angle)) * pitch
    levels = np.clip(0.5 + _weave(pattern, u, v), 0, 1) * strength
    return Image.fromarray(levels.astype(np.uint8))


def _weave(pattern: str, u: NDArray[np.float32], v: NDArray[np.float32]) -> Any:
    match pattern:
        case "stripes":
            return 2 * np.sin(u) - 0.6
        case "dots":
            return 2 * (np.sin(u) + np.sin(v)) - 2.2
        case "checks":
            return 0.3 * (np.tanh(5 * np.sin(0.7 * u)) + np.tanh(5 * np.sin(0.7 * v)))
        case "waves":
            return 2 * np.sin(u + 1.2 * np.sin(0.7 * v)) - 1
        case "mottled":
            return 0.5 * np.sin(0.5 * u + 2 * np.sin(0.3 * v)) * np.sin(0.4 * v + np.sin(0.4 * u))
    return np.full_like(u, -1)


@cache
def _sprite(glyph: str) -> Image.Image:
    """The glyph's shape, highlight and outline as three channels, so that one turn poses all."""
    family, name = glyph.split(":")
    font, characters = _font(family)
    canvas = Image.new("L", (2 * SIZE, 2 * SIZE))
    ImageDraw.Draw(canvas).text((SIZE, SIZE), chr(int(characters[name], 16)), 255, font, "mm")
    ink = ImageOps.contain(canvas.crop(canvas.getbbox()), (_GLYPH_SIZE, _GLYPH_SIZE))
    shape = Image.new("L", (SIZE, SIZE))
    shape.paste(ink, ((SIZE - ink.width) // 2, (SIZE - ink.height) // 2))
    soft = shape.filter(ImageFilter.GaussianBlur(2))
    light = ImageChops.subtract(soft, ImageChops.offset(soft, 1, 4)).point(_scaled(200))
    outline = shape.filter(ImageFilter.GaussianBlur(1.5)).point(lambda level: min(255, 5 * level))
    return Image.merge("RGB", (shape, light, outline))


@cache
def _font(family: str) -> tuple[ImageFont.FreeTypeFont, dict[str, str]]:
    # Importing qtawesome would import Qt; only its files are needed.
    folder = Path(str(distribution("qtawesome").locate_file("qtawesome/fonts")))
    file = max(folder.glob(f"{_FONTS[family]}-*.ttf"))
    charmap = max(folder.glob(f"{_FONTS[family]}-charmap-*.json"))
    font = ImageFont.truetype(file, 200, layout_engine=ImageFont.Layout.BASIC)
    return font, json.loads(charmap.read_bytes())
