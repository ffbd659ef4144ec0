"""SigLIP 2's tokenizer. It is kept from torch, so that a second process starts quickly."""

import functools
from collections.abc import Sequence

from tokenizers import Tokenizer


def token_ids(file: str, texts: Sequence[str]) -> list[list[int]]:
    return [encoding.ids for encoding in _tokenizer(file).encode_batch(list(texts))]


@functools.cache
def _tokenizer(file: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(file)
    tokenizer.enable_truncation(64)
    return tokenizer
