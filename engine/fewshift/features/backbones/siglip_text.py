"""SigLIP 2's text tower, which puts phrases in the same space as its image features."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from fewshift.features.backbones.shipped import SIGLIP_FILES
from fewshift.features.backbones.siglip_tokens import token_ids
from fewshift.jobs import JobContext
from fewshift.runtime.devices import fast_dtype, seeded
from fewshift.runtime.second_process import SecondProcess
from fewshift.storage.hub import hub_folder

_PROMPT = "a photo of a {}."

_tokenizing = SecondProcess()


def encode(phrases: Sequence[str], context: JobContext) -> torch.Tensor:
    """The tower was trained on lower case, padded to 64 tokens; its tokenizer file pads so."""
    folder = str(hub_folder(SIGLIP_FILES, context))
    texts = [_PROMPT.format(phrase).lower() for phrase in phrases]
    tokens = _tokenizing.run(
        functools.partial(token_ids, f"{folder}/tokenizer.json", texts), context
    )
    network = context.wait_for(lambda: _load(folder))
    with torch.inference_mode():
        pooled: torch.Tensor = network(torch.tensor(tokens)).pooler_output
    return pooled


@functools.cache
def _load(folder: str) -> Any:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    architecture = transformers.SiglipTextModel
    with seeded(0):
        network = architecture.from_pretrained(folder).eval()
    # The 256,000-word embedding table stays mapped from the file, and only its used rows are read.
    tower, dtype = getattr(network, "text_model", network), fast_dtype(torch.device("cpu"))
    for part in (tower.encoder, tower.final_layer_norm, tower.head):
        part.to(dtype)
    tower.embeddings.register_forward_hook(lambda _, __, embedded: embedded.to(dtype))
    return network
