"""Embed ImageNet's nouns and the attributes with SigLIP 2, to spare every user the wait."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fewshift.cli.terminal import terminal_context
from fewshift.features.backbones import BACKBONES
from fewshift.words.attributes import term_vectors, vocabulary
from fewshift.words.tower import imagenet_nouns, name_vectors

FOLDER = Path(__file__).parent.parent / "assets" / "fewshift_assets"

if __name__ == "__main__":
    record = BACKBONES["siglip2"].record
    with terminal_context() as context:
        tables = {
            "nouns": name_vectors(record, imagenet_nouns(), context),
            "attributes": term_vectors(record, vocabulary(), context),
        }
    for name, vectors in tables.items():
        (FOLDER / f"siglip_{name}.safetensors").write_bytes(
            save({name: vectors.astype(np.float16)})
        )
