"""Laying one small picture over another, by a shift and then a slight turn and zoom.

Every function takes a batch of square pictures, with levels from 0 to 255.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

_EDGE = 0.75
"""Places run from -1 to 1. Beyond this, a shifted or turned frame may hold only filling."""
_MOST_SHIFT = 0.2
_MOST_DISTORTION = 0.22


def blurred(pictures: Floats, sigma: float) -> Floats:
    kernel = _gaussian(pictures.shape[-1], sigma)
    return kernel @ pictures @ kernel.T


@cache
def _gaussian(side: int, sigma: float) -> Floats:
    steps = np.arange(side, dtype=np.float32)
    kernel = np.exp(-0.5 * ((steps[:, None] - steps) / sigma) ** 2)
    kernel[kernel < 1e-6] = 0  # Subnormal numbers are slow.
    return np.asarray(kernel / kernel.sum(1, keepdims=True), np.float32)


def spectra(grey: Floats) -> NDArray[np.complex64]:
    """Of the detail, faded towards the edges."""
    fade = np.hanning(grey.shape[-1]).astype(np.float32)
    detail = blurred(grey, 0.5) - blurred(grey, 2)
    return np.fft.rfft2(detail * fade * fade[:, None]).astype(np.complex64, copy=False)


def best_shifts(
    first: NDArray[np.complex64], second: NDArray[np.complex64]
) -> tuple[Floats, Floats]:
    """From two `spectra`: how well the best shift fits, up to 1, and that shift as a warp."""
    side = first.shape[1]
    cross = second * first.conj()
    cross /= np.sqrt(np.abs(cross)) + 1e-6  # So that no one outline decides.
    reach = round(side * _MOST_SHIFT)
    steps = np.arange(-reach, reach + 1)
    waves = np.exp(2j * np.pi * steps[:, None] * np.arange(side) / side).astype(np.complex64)
    fits = (waves @ cross @ waves[:, : cross.shape[2]].T).real.reshape(len(cross), -1)
    down, across = np.divmod(fits.argmax(1), len(steps))
    warps = np.tile(np.eye(3, dtype=np.float32), (len(cross), 1, 1))
    warps[:, 0, 2], warps[:, 1, 2] = 2 * steps[across] / side, 2 * steps[down] / side
    return fits.max(1) / (np.abs(cross).sum((1, 2)) + 1e-6), warps


def refined(first: Floats, second: Floats, warps: Floats, steps: int) -> tuple[Floats, Floats]:
    """Better affine warps from ``first`` to ``second``, and the correlations that they give.

    This is inverse compositional Lucas-Kanade, with a free gain and offset.
    """
    count, side = len(first), first.shape[-1]
    places = _places(side)
    down, across = (
        middle(np.asarray(slope)) * (side / 2) for slope in np.gradient(first, axis=(1, 2))
    )
    levels, inside = middle(first), overlap(warps, side)
    levels = centred(levels, inside)
    terms = [slope * place for slope in (across, down) for place in places]
    basis = np.stack([*terms, levels, np.ones_like(levels)], 1) * inside[:, None]
    gram = (basis @ basis.mT).astype(np.float64)
    solver = np.linalg.inv(gram * (1 + 1e-4 * np.eye(8)) + np.eye(8)).astype(np.float32)
    for _ in range(steps):
        fit = (solver @ (basis @ sampled(second, warps)[..., None]))[..., 0]
        change = np.tile(np.eye(3, dtype=np.float32), (count, 1, 1))
        motion = fit[:, :6] / np.maximum(fit[:, 6:7], 0.3)
        change[:, :2] -= motion.clip(-0.1, 0.1).reshape(count, 2, 3)
        warps = warps @ change
    fits = _cosine(levels, centred(sampled(second, warps), inside))
    is_slight = np.abs(warps - np.eye(3))[:, :2, :2].max((1, 2)) < _MOST_DISTORTION
    return warps, np.where(is_slight, fits, 0)


@cache
def _places(side: int) -> Floats:
    """``[3, pixels]``: x, y and 1 for each pixel of the middle."""
    line = (np.arange(side, dtype=np.float32) + 0.5) * (2 / side) - 1
    x, y = map(middle, np.meshgrid(line, line))
    return np.stack([x, y, np.ones_like(x)])


def middle(pictures: Floats) -> Floats:
    """The pixels that are compared, in one row."""
    margin = round(pictures.shape[-1] * (1 - _EDGE) / 2)
    return pictures[..., margin:-margin, margin:-margin].reshape(*pictures.shape[:-2], -1)


def overlap(warps: Floats, side: int) -> Mask:
    """Which pixels of one picture's middle fall in the other's."""
    return np.asarray((np.abs(warps[:, :2] @ _places(side)) < _EDGE).all(1))


def sampled(pictures: Floats, warps: Floats) -> Floats:
    """Bilinear levels where the warps take the middle's pixels."""
    side = pictures.shape[-1]
    at = (warps[:, :2] @ _places(side) * (side / 2) + (side - 1) / 2).clip(0, side - 1.001)
    whole = np.floor(at)
    right, low = (at - whole).swapaxes(0, 1)
    corner = (whole[:, 1] * side + whole[:, 0]).astype(np.intp)
    corner += np.arange(len(pictures))[:, None] * side**2
    flat = pictures.ravel()
    a, b, c, d = (flat[offset:].take(corner) for offset in (0, 1, side, side + 1))
    upper, lower = a + (b - a) * right, c + (d - c) * right
    return np.asarray(upper + (lower - upper) * low)


def centred(levels: Floats, inside: Mask) -> Floats:
    area = inside.sum(-1, keepdims=True, dtype=np.float32) + 1e-6
    return np.asarray((levels - (levels * inside).sum(-1, keepdims=True) / area) * inside)


def _cosine(one: Floats, other: Floats) -> Floats:
    lengths = np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    return np.asarray(np.vecdot(one, other) / (lengths + 1e-6))
