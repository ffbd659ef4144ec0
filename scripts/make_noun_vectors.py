"""Embed ImageNet's 1,000 nouns with SigLIP 2's text tower, to spare every user the wait."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fewshift.cli.terminal import terminal_context
from fewshift.features.backbones import BACKBONES
from fewshift.words.tower import imagenet_nouns, name_vectors

TARGET = Path(__file__).parent.parent / "assets" / "fewshift_assets" / "siglip_nouns.safetensors"

if __name__ == "__main__":
    with terminal_context() as context:
        nouns = name_vectors(BACKBONES["siglip2"].record, imagenet_nouns(), context)
    TARGET.write_bytes(save({"nouns": nouns.astype(np.float16)}))
