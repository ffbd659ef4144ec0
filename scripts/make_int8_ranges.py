"""Measure the ranges of ResNet-18's activations, for its int8 form.

The pictures are crops of the sample photos that scikit-learn and Matplotlib ship, and drawings
from the demo. None comes from a data set that Fewshift is scored on.
"""

import json
from pathlib import Path

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_images

import fewshift
from fewshift.features.backbones import BACKBONES
from fewshift.features.backbones.int8 import RANGES_FILE, measure_ranges
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET
from fewshift.training.augmentation import CROP_DRAWS, random_crops

HEADROOM = 1.1


def pictures(generator):
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    photos.append(Image.open(get_sample_data("grace_hopper.jpg")))
    photos = photos * 24 + [*map(Image.open, generator.choice(fewshift.demo_dataset().paths, 24))]
    sizes = np.array([photo.size for photo in photos])
    boxes = random_crops(sizes, generator.random((len(sizes), CROP_DRAWS))).tolist()
    for photo, box in zip(photos, boxes, strict=True):
        crop = photo.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR, box)
        yield np.asarray(crop)[..., generator.permutation(3)]


extractor = Extractor.open(BACKBONES["resnet18"], torch.device("cpu"), QUIET, "fp32")
pixels = torch.from_numpy(np.stack([*pictures(np.random.default_rng(0))]))
ranges = measure_ranges(extractor.own_network(), pixels)
record = {
    "identity": extractor.identity,
    "ranges": {name: round(HEADROOM * top, 1) for name, top in ranges.items()},
}
assets = Path(__file__).parents[1] / "assets" / "fewshift_assets"
(assets / RANGES_FILE).write_text(json.dumps(record, indent=2) + "\n")
