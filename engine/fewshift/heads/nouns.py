"""The part of SigLIP 2's space in which nouns differ: what a thing is, not how it looks today."""

import functools
from importlib.resources import files

import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 200
_SHARPNESS = 70.0
_PULL = 0.3


class NounSpace(nn.Module):
    """Built from the text embeddings of ImageNet's 1,000 nouns, which ship with Fewshift."""

    nouns: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, tensor in zip(("nouns", "axes"), _shipped(), strict=True):
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, unit: Tensor) -> Tensor:
        """Pull unit image vectors toward the nouns that they resemble, and project them."""
        resemblance = (_SHARPNESS * unit @ self.nouns.T).softmax(-1)
        pulled = unit + _PULL * (resemblance @ self.nouns - self.nouns.mean(0))
        return functional.normalize(pulled @ self.axes, dim=-1)


@functools.cache
def _shipped() -> tuple[Tensor, Tensor]:
    stored = load((files("fewshift_assets") / "siglip_nouns.safetensors").read_bytes())
    nouns = stored["nouns"].float()
    return nouns, torch.linalg.eigh(torch.cov(nouns.T)).eigenvectors[:, -WIDTH:].contiguous()
