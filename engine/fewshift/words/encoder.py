"""The default word vectors: a small sentence encoder, run once per phrase."""

import functools
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from safetensors.numpy import load

from fewshift.jobs import JobContext
from fewshift.storage.hub import HubModel, hub_folder
from fewshift.words.table import Vector, remembered

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
FILES = HubModel(
    REPOSITORY,
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "config.json": "72b987fd805cfa2b58c4c8c952b274a11bfd5a00",
        "tokenizer_config.json": "c79f2b6a0cea6f4b564fed1938984bace9d30ff0",
        "tokenizer.json": "cb202bfe2e3c98645018a6d12f182a434c9d3e02",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    },
)


def encoded_phrases(phrases: Sequence[str], context: JobContext) -> dict[str, Vector]:
    """Unit vectors for the phrases that the encoder has any token for."""
    shipped = {phrase: _demo_vectors()[phrase] for phrase in phrases if phrase in _demo_vectors()}
    others = [phrase for phrase in phrases if phrase not in shipped]
    return shipped | remembered("all-MiniLM-L6-v2", others, encode, context)


def encode(phrases: Sequence[str], context: JobContext) -> dict[str, Vector]:
    import torch

    folder = str(hub_folder(FILES, context))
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
