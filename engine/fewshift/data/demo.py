"""The demo data set: everyday objects in several colours, drawn from a seed on first use."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from fewshift.data.dataset import Dataset
from fewshift.data.drawing import COLOURS, draw_photo
from fewshift.data.loading import DEMO_MARKER, load_dataset
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.cached_folders import cached_folder
from fewshift.storage.home import cache_folder

GLYPHS = {
    "train": {
        "anchor": "fa:anchor",
        "bell": "fa:bell",
        "bus": "fa:bus",
        "butterfly": "mdi:butterfly",
        "cactus": "mdi:cactus",
        "camera": "fa:camera",
        "carrot": "fa:carrot",
        "cow": "fa:cow",
        "crown": "fa:crown",
        "dog": "fa:dog",
        "dolphin": "mdi:dolphin",
        "hammer": "fa:hammer",
        "horse": "fa:horse",
        "house": "fa:house-chimney",
        "key": "fa:key",
        "leaf": "fa:leaf",
        "lemon": "fa:lemon",
        "penguin": "mdi:penguin",
        "plane": "fa:plane",
        "sailboat": "fa:sailboat",
        "shirt": "fa:shirt",
        "snail": "mdi:snail",
        "tree": "fa:tree",
        "truck": "fa:truck",
    },
    "val": {
        "cup": "fa:mug-saucer",
        "dove": "fa:dove",
        "elephant": "mdi:elephant",
        "guitar": "fa:guitar",
        "mushroom": "mdi:mushroom",
        "pepper": "fa:pepper-hot",
        "tulip": "mdi:flower-tulip",
        "turtle": "mdi:turtle",
    },
    "test": {
        "apple": "fa:apple-whole",
        "car": "fa:car-side",
        "cat": "fa:cat",
        "duck": "mdi:duck",
        "fish": "fa:fish",
        "frog": "fa:frog",
        "pear": "mdi:fruit-pear",
        "rabbit": "mdi:rabbit",
        "rocket": "fa:rocket",
        "umbrella": "fa:umbrella",
    },
}
"""The glyph of each class, by split."""
CLASS_NAMES = tuple(sorted(name for glyphs in GLYPHS.values() for name in glyphs))
COLOUR_NAMES = tuple(COLOURS)

_FOLDER = "demo-v1"
"""Takes a new number whenever the pixels change."""
_SEED = 0
_COLOURS_PER_CLASS = 4
_PHOTOS_PER_COLOUR = 8

_Row = tuple[str, str, str, str]


def demo_dataset(context: JobContext = QUIET) -> Dataset:
    """Load the demo's coloured shapes, which are drawn on first use.

    Parameters
    ----------
    context : JobContext, optional

    Returns
    -------
    Dataset
        As from `load_dataset`.

    Examples
    --------
    >>> fewshift.demo_dataset().classes
    """
    folder = cached_folder(cache_folder() / _FOLDER, lambda draft: _draw(draft, context), context)
    return load_dataset(folder, context)


def _draw(folder: Path, context: JobContext) -> None:
    rows: list[_Row] = []
    with ThreadPoolExecutor(2) as pool:
        drawings = [
            pool.submit(_draw_class, folder, split, name, context)
            for split, glyphs in GLYPHS.items()
            for name in glyphs
        ]
        for done, drawing in enumerate(drawings, 1):
            rows += drawing.result()
            context.progress("Drawing the demo", done, len(drawings))
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as manifest:
        csv.writer(manifest).writerows([("path", "class", "attribute", "split"), *sorted(rows)])
    (folder / DEMO_MARKER).touch()


def _draw_class(folder: Path, split: str, name: str, context: JobContext) -> list[_Row]:
    context.check()
    rng = np.random.default_rng([_SEED, *name.encode()])
    rows = []
    for colour in rng.choice(COLOUR_NAMES, _COLOURS_PER_CLASS, replace=False).tolist():
        (folder / name / colour).mkdir(parents=True)
        for number in range(1, _PHOTOS_PER_COLOUR + 1):
            path = f"{name}/{colour}/{colour}-{name}-{number}.jpg"
            draw_photo(GLYPHS[split][name], colour, rng).save(folder / path, quality=90)
            rows.append((path, name, colour, split))
    return rows
