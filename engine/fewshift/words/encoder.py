"""The default word vectors: a small sentence encoder, run once per phrase."""

import functools
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from safetensors.numpy import load

from fewshift.jobs import JobContext
from fewshift.storage.hub import hub_folder
from fewshift.words.table import Vector, remembered

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")


def encoded_phrases(phrases: Sequence[str], context: JobContext) -> dict[str, Vector]:
    """Unit vectors for the phrases that the encoder has any token for."""
    shipped = {phrase: _demo_vectors()[phrase] for phrase in phrases if phrase in _demo_vectors()}
    others = [phrase for phrase in phrases if phrase not in shipped]
    return shipped | remembered("all-MiniLM-L6-v2", others, encode, context)


def encode(phrases: Sequence[str], context: JobContext) -> dict[str, Vector]:
    import torch

    folder = str(hub_folder(REPOSITORY, _FILES, context))
    tokenizer, network = context.wait_for(lambda: _load(folder))
    tokens = tokenizer(list(phrases), padding=True, truncation=True, return_tensors="pt")
    with torch.inference_mode():
        summed = (network(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
    vectors = torch.nn.functional.normalize(summed).numpy()
    readable = ~np.isin(tokens["input_ids"].numpy(), tokenizer.all_special_ids).all(1)
    return {phrases[index]: vectors[index] for index in np.flatnonzero(readable).tolist()}


@functools.cache
def _load(folder: str) -> tuple[Any, Any]:
    import transformers

    from fewshift.runtime.devices import seeded

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    architecture = transformers.BertModel
    with seeded(0):
        network = architecture.from_pretrained(folder).eval()
    return transformers.BertTokenizer.from_pretrained(folder), network


@functools.cache
def _demo_vectors() -> dict[str, Vector]:
    return load((files("fewshift_assets") / "demo" / "words.safetensors").read_bytes())
