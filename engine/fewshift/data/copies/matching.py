"""Whether two pictures are frames of one scene, or only alike.

Alike pictures align well too. What tells them apart is one place that still differs afterwards.
"""

import numpy as np

from fewshift.data.copies.alignment import (
    Floats,
    Mask,
    best_shifts,
    blurred,
    centred,
    middle,
    overlap,
    refined,
    sampled,
    spectra,
)

_LEAST_SHIFT_FIT = 0.35
_LEAST_CORRELATION = 0.95
_CONTRAST_RANGE = (0.85, 2.0)
"""Of the brighter picture over the darker. A paler product on white has less, not more."""
_MOST_TINT = 0.15
_MOST_STRETCH = 0.04
_MOST_DETAIL_LOST = 0.6
_TILE = 8


def promising(first: Floats, second: Floats) -> tuple[Mask, Floats]:
    """For pairs of grey sketches: which align at all, and the warps that align them."""
    fits, warps = best_shifts(spectra(first), spectra(second))
    kept = fits > _LEAST_SHIFT_FIT
    if kept.any():
        smooth = blurred(first[kept], 0.7), blurred(second[kept], 0.7)
        warps[kept], correlations = refined(*smooth, warps[kept], steps=4)
        kept[kept.copy()] = correlations > _LEAST_CORRELATION
    return kept & (_stretch(warps) < 2 * _MOST_STRETCH), warps


def same_scene(first: Floats, second: Floats, warps: Floats) -> Mask:
    """For ``[pairs, 3, side, side]`` colour pictures that ``warps`` roughly align."""
    warps, _ = refined(blurred(first.mean(1), 0.8), blurred(second.mean(1), 0.8), warps, steps=3)
    inside = overlap(warps, first.shape[-1])
    one = middle(blurred(first, 0.9))
    planes = blurred(second, 0.8).swapaxes(0, 1)  # Sampling between pixels blurs the rest.
    other = np.stack([sampled(plane, warps) for plane in planes], 1)
    is_darker = (((one - other) * inside[:, None]).sum((1, 2)) < 0)[:, None, None]
    dark, bright = np.where(is_darker, one, other), np.where(is_darker, other, one)
    exposed, tint = _exposed_like(dark, bright, inside)
    low, high = (np.linalg.norm(centred(x.mean(1), inside), axis=1) for x in (dark, bright))
    least, most = _CONTRAST_RANGE
    is_exposure = (least * low < high) & (high < most * low) & (tint < _MOST_TINT)

    exposed, bright, mask = _square(exposed), _square(bright), _square(inside.astype(np.float32))
    error = (exposed - bright) * mask[:, None]
    lost, spot, colour = _differences(error, bright, mask)
    is_exact = (spot < 1.3) & (colour < 1.7) & (_stretch(warps) < _MOST_STRETCH)
    # Texture that agrees all over is no accident, so it excuses a little parallax.
    is_textured = _agreeing_share(exposed.mean(1), bright.mean(1), mask) > 0.95
    is_close = is_textured & (spot < 2) & (colour < 3)
    return np.asarray(is_exposure & (lost < _MOST_DETAIL_LOST) & (is_exact | is_close))


def _exposed_like(dark: Floats, bright: Floats, inside: Mask) -> tuple[Floats, Floats]:
    """``dark`` through the tone curve and white balance that best give ``bright``, and the tint.

    One curve serves all channels, or a red shirt could be turned into a blue one.
    """
    count, level = len(dark), dark / 255
    tints = [level * mix[:, None] for mix in np.array([[1, -1, 0], [0, -1, 1]], np.float32)]
    basis = np.stack([np.ones_like(level), level, level**2, *tints], 1).reshape(count, 5, -1)
    # Burnt-out highlights say little of the curve.
    weights = inside[:, None] * np.where(bright < 250, np.float32(1), np.float32(0.01))
    weighted = basis * weights.reshape(count, 1, -1)
    gram = weighted @ basis.mT + 0.01 * np.eye(5)
    fit = np.linalg.solve(gram, weighted @ bright.reshape(count, -1, 1)).astype(np.float32)
    exposed = (fit.mT @ basis).reshape(dark.shape).clip(0, 255)
    return exposed, np.abs(fit[:, 3:, 0]).max(1) / 255


def _differences(error: Floats, picture: Floats, mask: Floats) -> tuple[Floats, Floats, Floats]:
    """The share of all detail that differs, and the worst spot in level and in colour.

    A spot is measured against what noise and a slight misfit of the edges there would give.
    """
    area = mask.sum((1, 2)) + 1
    slopes = _squared_slopes(picture) * mask
    detail = np.sqrt(slopes.sum((1, 2)) / area)
    fine = ((error - blurred(error, 2.5)) ** 2).mean(1) * mask
    lost = np.sqrt(fine.sum((1, 2)) / area) / (detail + 1e-3)
    noise = _median(np.sqrt(blurred(fine, 1.2)), mask)[:, None, None]
    # Another print or weave looks like noise, so noise excuses only so much.
    spread = detail[:, None, None]
    floor = np.minimum(1 + 1.5 * noise + 0.14 * spread, np.maximum(4, 1.8 + 0.22 * spread))
    allowed = floor + 0.28 * np.sqrt(blurred(slopes, 1.2))
    spots = np.sqrt(blurred((error**2).mean(1), 1.2)) / allowed
    allowed = (
        1.2
        + noise.clip(0, 1.8)
        + 0.3 * np.sqrt(blurred(_squared_slopes(_colour(picture)) * mask, 2))
    )
    colours = np.sqrt((blurred(_colour(error), 2) ** 2).mean(1)) / allowed
    return lost, spots.max((1, 2)), colours.max((1, 2))


def _median(values: Floats, mask: Floats) -> Floats:
    ordered = np.sort(np.where(mask > 0, values, np.inf).reshape(len(values), -1))
    halfway = ordered[np.arange(len(values)), np.count_nonzero(mask, (1, 2)) // 2]
    return np.asarray(np.nan_to_num(halfway, posinf=0))


def _agreeing_share(first: Floats, second: Floats, mask: Floats) -> Floats:
    """The share of tiles that have texture, and the same in both grey pictures."""

    def tiles(values: Floats) -> Floats:
        across = values.shape[-1] // _TILE
        return np.asarray((values * mask).reshape(-1, across, _TILE, across, _TILE).sum((2, 4)))

    one, other = (picture - blurred(picture, 1.5) for picture in (first, second))
    agreement = tiles(one * other) / np.sqrt((tiles(one**2) + 3) * (tiles(other**2) + 3))
    return np.asarray((agreement > 0.7).sum((1, 2)) / (tiles(mask) > 0).sum((1, 2)).clip(1))


def _stretch(warps: Floats) -> Floats:
    """A camera zooms both ways alike."""
    return np.asarray(np.abs(warps[:, 0, 0] - warps[:, 1, 1]))


def _squared_slopes(pictures: Floats) -> Floats:
    down, across = np.gradient(pictures, axis=(2, 3))
    return np.asarray((down**2 + across**2).mean(1))


def _colour(pictures: Floats) -> Floats:
    return np.asarray(pictures - pictures.mean(1, keepdims=True))


def _square(rows: Floats) -> Floats:
    side = round(rows.shape[-1] ** 0.5)
    return rows.reshape(*rows.shape[:-1], side, side)
