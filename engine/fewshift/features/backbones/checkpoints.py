"""Telling which network a checkpoint holds."""

import functools
from pathlib import Path

import torch

from fewshift.errors import FewshiftError
from fewshift.features.backbones import choose_backbone
from fewshift.features.backbones.networks import build_network
from fewshift.features.backbones.weights import fitted_weights, read_weights

_USUAL = ("resnet18", "resnet12", "conv4", "resnet34", "resnet50", "resnet101", "dinov2")


@functools.cache
def network_in(file: Path, digest: int) -> str:
    """The name of the backbone that takes these weights. ``digest`` keeps the answer current."""
    found = read_weights(file)
    for name in _USUAL:
        backbone = choose_backbone(name)
        with torch.device("meta"):
            network = build_network(backbone)
        if not fitted_weights(found, network, backbone)[1]:
            return name
    raise FewshiftError(
        f"{file} does not hold the weights of {', '.join(_USUAL)}. Name its network too, as in "
        f"convnext_tiny:{file.name}. For a network of your own, register a backbone in a plugin."
    )
