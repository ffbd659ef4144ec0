"""Embed ImageNet's 1,000 nouns with SigLIP 2's text tower, to spare every user the wait."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save
from timm.data import ImageNetInfo

from fewshift.cli.terminal import terminal_context
from fewshift.words.siglip import name_vectors

TARGET = Path(__file__).parent.parent / "assets" / "fewshift_assets" / "siglip_nouns.safetensors"

if __name__ == "__main__":
    classes = ImageNetInfo()
    nouns = [classes.index_to_description(index).partition(",")[0] for index in range(1000)]
    with terminal_context() as context:
        TARGET.write_bytes(save({"nouns": name_vectors(nouns, context).astype(np.float16)}))
