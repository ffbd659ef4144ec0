"""Inputs and watchers that several test files share."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import xxhash
from PIL import Image, ImageOps
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fewshift.data.dataset import NONE, Dataset
from fewshift.data.demo import COLOUR_NAMES, GLYPHS, draw_photo
from fewshift.features import backbones
from fewshift.heads.conformance import SHAPE, fitted
from fewshift.jobs import CurvePoint, JobContext
from fewshift.methods import method_class
from fewshift.runtime import devices
from fewshift.words import encoder


def table_dataset(counts):
    """A data set with no files, from photo counts by class and attribute."""
    attributes = tuple(dict.fromkeys(a for photos in counts.values() for a in photos if a))
    rows = [
        (class_id, attributes.index(attribute) if attribute else NONE)
        for class_id, photos in enumerate(counts.values())
        for attribute, count in photos.items()
        for _ in range(count)
    ]
    class_ids, attribute_ids = np.array(rows).T.copy()
    return Dataset(
        name="table",
        source=Path(),
        layout="",
        paths=tuple(f"{row}.jpg" for row in range(len(rows))),
        digests=np.arange(len(rows)),
        classes=tuple(counts),
        class_ids=class_ids,
        attributes=attributes,
        attribute_ids=attribute_ids,
        split_ids=np.full(len(rows), NONE),
    )


def build_method(name, shape=SHAPE, **options):
    return fitted(method_class(name), shape, **options)


@torch.no_grad()
def logits_of(method, episode):
    """``[queries, ways]`` as a NumPy array."""
    supports = method.encode_supports(method.prepared(episode.supports))
    queries = method.encode_queries(method.prepare(episode.queries.maps))
    return method.score(supports[None], episode.members, queries[None])[0].numpy()


def soft_kmeans_by_loop(features, episodes):
    """The accuracy of the docs' soft k-means, one episode and one class at a time."""
    right = []
    for supports, queries in zip(episodes.supports, episodes.queries, strict=True):
        points = features[queries.ravel()].astype(float)
        centres = [features[rows].mean(0) for rows in supports]
        for _ in range(3):
            shares = softmax(-cdist(points, centres), axis=1)
            centres = [
                (features[rows].sum(0) + share @ points) / (len(rows) + share.sum())
                for rows, share in zip(supports, shares.T, strict=True)
            ]
        truth = np.repeat(range(len(queries)), queries.shape[1])
        right += (cdist(points, centres).argmin(1) == truth).tolist()
    return 100 * np.mean(right)


class Watcher(JobContext):
    """Keeps a job's events, and cancels it when ``stop_at`` accepts one."""

    def __init__(self, stop_at=lambda event: False):
        super().__init__(self._hear)
        self.events, self._stop_at = [], stop_at

    def _hear(self, event):
        self.events.append(event)
        if self._stop_at(event):
            self.cancel()

    @property
    def notes(self):
        return " ".join(event.text for event in self.events if hasattr(event, "text"))


def same_weights(first, second):
    names = [path.name for path in first.path.glob("*.safetensors")]
    return all((first.path / n).read_bytes() == (second.path / n).read_bytes() for n in names)


def at_step(stage, step):
    return lambda e: isinstance(e, CurvePoint) and e.stage.startswith(stage) and e.step == step


def draw_folder(root, glyphs, colours=COLOUR_NAMES[:2], photos=4, seed=0):
    """Write ``root/class/colour/n.jpg``."""
    generator = np.random.default_rng(seed)
    for name, glyph in glyphs.items():
        for colour in colours:
            (root / name / colour).mkdir(parents=True)
            for number in range(photos):
                photo = draw_photo(glyph, colour, generator).resize((64, 64))
                photo.save(root / name / colour / f"{number}.jpg")
    return root


def draw_shapes(root):
    """``train|val|test/class/colour/``: 6, 5 and 5 classes, with 3 colours × 6 photos each."""
    for split, count in (("train", 6), ("val", 5), ("test", 5)):
        draw_folder(root / split, dict([*GLYPHS[split].items()][:count]), COLOUR_NAMES[:3], 6)
    return root


def use_stand_ins(monkeypatch):
    """Every pretrained backbone is the demo's Conv-4, and new words get made-up vectors."""
    small = backbones.choose_backbone("conv4", for_demo=True)
    for name, backbone in list(backbones.BACKBONES.items()):
        if backbone.repository:
            stand_in = replace(small, name=name, title=backbone.title)
            monkeypatch.setitem(backbones.BACKBONES, name, stand_in)

    def encode(phrases, context):
        seeds = {phrase: xxhash.xxh32_intdigest(phrase.encode()) for phrase in phrases}
        return {
            phrase: np.random.default_rng(seed).normal(0, 0.05, 384).astype(np.float32)
            for phrase, seed in seeds.items()
        }

    monkeypatch.setattr(encoder, "encode", encode)


def draw_scene(generator):
    """Coloured blotches of several sizes."""
    noise = (generator.integers(0, 256, (side, side, 3), np.uint8) for side in (3, 8, 24))
    layers = [Image.fromarray(n).resize((128, 128), Image.Resampling.BICUBIC) for n in noise]
    return Image.fromarray(np.mean(layers, 0).astype(np.uint8))


def shaken(picture, generator):
    """Another frame: shifted, turned, zoomed, exposed differently and noisy."""
    shift = generator.uniform(-0.05, 0.05, 2) * picture.size
    moved = picture.rotate(generator.uniform(-3, 3), Image.Resampling.BILINEAR, translate=(*shift,))
    levels = np.asarray(ImageOps.crop(moved, int(generator.integers(3))))
    levels = generator.normal(levels * generator.uniform(0.85, 1.15), 4)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def draw_bursts(root, classes="abc", frames=4, seed=0):
    """Write ``root/class/scene-frame.jpg``, with four unrelated scenes in each class."""
    generator = np.random.default_rng(seed)
    for name in classes:
        (root / name).mkdir(parents=True)
        for number in range(4):
            scene = draw_scene(generator)
            for frame in range(frames):
                shaken(scene, generator).save(root / name / f"{number}-{frame}.jpg")
    return root


def draw_textures(root, photos, seed=0):
    """Write ``root/class/n.png``: grainy stripes that run one way in each of three classes."""
    generator = np.random.default_rng(seed)
    across, down = np.meshgrid(*[np.arange(84)] * 2)
    for name, ramp in (("bars", across), ("rails", down), ("slopes", (across + down) * 0.7)):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(photos):
            waves = np.sin(ramp / generator.normal(3, 0.15) + generator.uniform(0, 7))
            blotches = np.asarray(draw_scene(generator).resize((84, 84)))
            pixels = generator.normal(60 + 0.7 * blotches + 30 * waves[..., None], 8)
            picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            picture.save(root / name / f"{seed}-{number}.png")
    return root


def pretend_cards(monkeypatch, cards, targets="sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"):
    """NVIDIA cards of these compute capabilities, as far as choosing a device can tell."""
    cuda = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: False,
        device_count=lambda: len(cards),
        get_arch_list=targets.split,
        get_device_capability=cards.__getitem__,
        get_device_name="Card {}".format,
    )
    monkeypatch.setattr(devices, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda}))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.delenv("FEWSHIFT_DEVICE", raising=False)
    devices._say_once.cache_clear()
