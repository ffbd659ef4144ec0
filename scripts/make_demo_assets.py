"""Make the files that let the demo run offline: Conv-4 weights and word vectors.

The network learns from other glyphs than the demo's, and learns to name their colour as well as
their shape. Like an ImageNet network it therefore keeps colour in its features, which is what
makes the demo's attribute shift bite. Takes a few minutes on two cores.
"""

import csv
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import fewshift
from fewshift.cli.terminal import terminal_context
from fewshift.data.demo import CLASS_NAMES, COLOUR_NAMES, draw_photo
from fewshift.models.runs import BACKBONE_FILE
from fewshift.words.encoder import encode

TARGET = Path(__file__).parent.parent / "assets" / "fewshift_assets" / "demo"
GLYPHS = """
    bicycle binoculars bomb bone book briefcase broom bug bullhorn candy-cane chair chess-knight
    church cloud couch crow dragon drum egg feather fire flag flask gavel gem ghost gift hat-cowboy
    headphones heart helicopter hippo hourglass ice-cream lightbulb lock magnet microphone mitten
    moon motorcycle otter paw phone pizza-slice plug puzzle-piece scissors seedling shrimp skull
    snowman spider star tractor trophy wine-glass wrench
""".split()  # noqa: SIM905
PHOTOS_PER_COLOUR = 16


def draw_training_set(folder: Path) -> None:
    generator = np.random.default_rng(0)
    rows = [("path", "class", "split")]
    for index, glyph in enumerate(GLYPHS):
        split = {0: "val", 1: "test"}.get(index, "train")
        for colour in COLOUR_NAMES:
            for number in range(PHOTOS_PER_COLOUR):
                name = f"{glyph}-{colour}-{number}.jpg"
                draw_photo(f"fa:{glyph}", colour, generator).save(folder / name, quality=90)
                rows.append((name, f"{colour} {glyph}", split))
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as manifest:
        csv.writer(manifest).writerows(rows)


def main() -> None:
    with terminal_context() as context, tempfile.TemporaryDirectory() as scratch:
        save_file(encode([*CLASS_NAMES, *COLOUR_NAMES], context), TARGET / "words.safetensors")
        draw_training_set(Path(scratch))
        run = fewshift.train(
            scratch,
            out=Path(scratch) / "run",
            method="protonet",
            recipe="paper",
            backbone="conv4",
            settings={
                "pretrain_epochs": 30,
                "episode_epochs": 0,
                "image_size": 64,
                "batch_size": 32,
            },
            context=context,
        )
        save_file(load_file(run.path / BACKBONE_FILE), TARGET / "conv4.safetensors")


if __name__ == "__main__":
    main()
