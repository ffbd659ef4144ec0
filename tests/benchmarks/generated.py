"""Photos and weights for a machine that has neither data nor a network."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import xxhash
from PIL import Image
from safetensors.torch import save_file

from fewshift.features.backbones import BACKBONES
from fewshift.features.backbones.networks import build_network
from fewshift.runtime.devices import seeded
from fewshift.words import encoder


def photo_folder(root, classes=100, attributes=4, photos=25):
    """256-pixel JPEGs, in which a class is a coarse pattern and an attribute a tint."""

    def draw(number):
        generator = np.random.default_rng(number)
        pattern = generator.normal(128, 30, (8, 8, 3))
        split = "test" if number < 10 else "val" if number < 20 else "train"
        for attribute in range(attributes):
            folder = root / split / f"thing {number}" / f"tint {attribute}"
            folder.mkdir(parents=True)
            tint = generator.normal(0, 20, 3)
            for name in range(photos):
                coarse = (pattern + tint + generator.normal(0, 30, pattern.shape)).clip(0, 255)
                image = Image.fromarray(coarse.astype(np.uint8))
                grainy(image, (256, 256), 6, generator).save(folder / f"{name}.jpg", quality=88)

    with ThreadPoolExecutor() as pool:
        list(pool.map(draw, range(classes)))
    return root


def phone_photos(sources, folder):
    """4032×3024 JPEGs of about 3 MB, which is what decides how long decoding takes."""

    def draw(number):
        image = Image.open(sources[number]).convert("RGB")
        large = grainy(image, (4032, 3024), 4, np.random.default_rng(number))
        large.save(folder / f"{number}.jpg", quality=92)
        return str(folder / f"{number}.jpg")

    with ThreadPoolExecutor() as pool:
        return list(pool.map(draw, range(len(sources))))


def grainy(image, size, grain, generator):
    pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    noise = generator.integers(-2 * grain + 1, 2 * grain, (*size[::-1], 1), np.int16)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def use_random_weights(folder):
    for name, backbone in BACKBONES.items():
        if backbone.repository:
            with seeded(0):
                save_file(build_network(backbone).body.state_dict(), folder / name)
            BACKBONES[name] = replace(backbone, weights=str(folder / name))

    def vector(phrase):
        generator = np.random.default_rng(xxhash.xxh32_intdigest(phrase.encode()))
        return generator.normal(0, 0.05, 384).astype(np.float32)

    encoder.encode = lambda phrases, context: {phrase: vector(phrase) for phrase in phrases}
