"""Class names and nouns in the space of a backbone's image features, through its text tower."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from safetensors.numpy import load_file

from fewshift.errors import FewshiftError
from fewshift.features.backbones import BackboneRecord, TextTower
from fewshift.jobs import JobContext
from fewshift.storage.file_index import file_digest
from fewshift.words.lookup import Words
from fewshift.words.table import ENCODING, Vector, remembered


def tower_of(record: BackboneRecord) -> TextTower:
    if record.text_tower is None:
        raise FewshiftError(
            "This model reads class names with a text tower, and its backbone has none. Register "
            "the backbone with the tower that it had, or train the run again."
        )
    return record.text_tower


def name_vectors(record: BackboneRecord, names: Sequence[str], context: JobContext) -> Vector:
    """``[names, channels]`` unit vectors. Each phrase is encoded once, and then cached."""
    tower = tower_of(record)

    def encode(phrases: Sequence[str], context: JobContext) -> dict[str, Vector]:
        with torch.no_grad():
            vectors = torch.nn.functional.normalize(tower.encode(phrases, context).float())
        return dict(zip(phrases, vectors.cpu().numpy(), strict=True))

    phrases = [" ".join(name.replace("_", " ").split()) for name in names]
    cache = tower.cache_name or f"{record.name}-{file_digest(record.weights_file(context))}"
    known = remembered(
        "-".join(filter(None, (cache, record.origin.code))), phrases, encode, context
    )
    return np.stack([known[phrase] for phrase in phrases])


def word_source(
    words: Words, record: BackboneRecord, *, by_tower: bool
) -> Callable[[Sequence[str], JobContext], Vector]:
    def from_tower(names: Sequence[str], context: JobContext) -> Vector:
        return name_vectors(record, [words.substitutes.get(name, name) for name in names], context)

    return from_tower if by_tower else words.vectors


def warm_tower(record: BackboneRecord, context: JobContext) -> None:
    """Load it now, so that the words that someone is about to type wait for nothing."""
    imagenet_nouns()
    with ENCODING, torch.no_grad():
        tower_of(record).encode(["photo"], context)


def imagenet_nouns() -> list[str]:
    from timm.data import ImageNetInfo

    classes = ImageNetInfo()
    return [classes.index_to_description(index).partition(",")[0] for index in range(1000)]


def noun_vectors(record: BackboneRecord, context: JobContext) -> Vector:
    if file := tower_of(record).nouns:
        return load_file(file)["nouns"].astype(np.float32)
    return name_vectors(record, imagenet_nouns(), context)
