"""A `torch.nn.Module` of the caller's as a frozen backbone."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import xxhash
from safetensors.torch import save
from torch import nn

from fewshift.errors import FewshiftError
from fewshift.features.backbones import MODULES, Backbone, BackboneRecord, backbone_of
from fewshift.features.backbones.networks import OwnNetwork
from fewshift.features.backbones.record import IMAGENET_MEAN, IMAGENET_STD, WEIGHTS_FILE
from fewshift.jobs import QUIET
from fewshift.plugins import Origin
from fewshift.runtime.devices import seeded
from fewshift.storage.cached_folders import cached_folder
from fewshift.storage.home import cache_folder


def module_backbone(
    module: nn.Module,
    *,
    size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
) -> str:
    """Freeze a copy of a module as it is now, and say how photos are prepared for it.

    ``backbone=module`` does the same with the defaults. The module itself is not changed.

    Parameters
    ----------
    module : torch.nn.Module
        From ``[n, 3, size, size]`` images to ``[n, channels]`` or ``[n, channels, side, side]``.
    size : int, optional
        Left out, it is a timm model's own, and otherwise 224.
    mean, std : three floats, optional
        They normalise pixels from 0 to 1. Left out, they are a timm model's own, and otherwise
        ImageNet's.

    Returns
    -------
    str
        A name to pass as ``backbone``, in this process.

    Examples
    --------
    >>> backbone = fewshift.module_backbone(network, size=84)
    >>> fewshift.evaluate(fewshift.demo_dataset(), backbone=backbone).score
    """
    if not isinstance(module, nn.Module):
        raise FewshiftError(
            "A backbone is a name, a checkpoint's path or a torch.nn.Module, not a "
            f"{type(module).__name__}."
        )
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    title, own = type(module).__name__, getattr(module, "pretrained_cfg", {})
    size = size or own.get("input_size", [224])[-1]
    mean = tuple(map(float, own.get("mean", IMAGENET_MEAN) if mean is None else mean))
    std = tuple(map(float, own.get("std", IMAGENET_STD) if std is None else std))
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise FewshiftError("mean and std each take three numbers, and std's must be above 0.")
    try:
        # Inside a Sequential, none of its tensors' names looks like a checkpoint's wrapping.
        with torch.no_grad():
            frozen = nn.Sequential(copy.deepcopy(module)).cpu().float().eval().requires_grad_(False)
        behaviour = _behaviour(frozen, Backbone(title, title, title, size, mean=mean, std=std))
        weights = save({k: v.contiguous().clone() for k, v in frozen.state_dict().items()})
    except FewshiftError:
        raise
    except Exception as error:
        raise FewshiftError(
            f"A copy of {title} cannot encode [n, 3, {size}, {size}] images: {error}. If it takes "
            "another size, pass fewshift.module_backbone(module, size=...)."
        ) from error
    digest = xxhash.xxh3_64_hexdigest(weights)
    # A run finds it by name, so that leaves out the behaviour, which varies with the machine.
    facts = digest, [type(part).__name__ for part in frozen.modules()], size, mean, std
    name = re.sub(r"\W", "", title) + "-" + xxhash.xxh3_64_hexdigest(repr(facts).encode())
    if name in MODULES and MODULES[name].record.origin.code != behaviour:
        name += f"-{behaviour}"  # The same weights, in a network that does something else.

    def write(draft: Path) -> None:
        (draft / WEIGHTS_FILE).write_bytes(weights)

    folder = cached_folder(cache_folder("modules") / digest, write, QUIET)
    for weight in frozen.parameters():  # A caller may pass one for each epoch of a training.
        weight.data = weight.new_empty(()).expand(weight.shape)
    record = BackboneRecord(
        name=name,
        title=title,
        size=size,
        build=partial(_with_room_for_weights, frozen),
        weights=folder / WEIGHTS_FILE,
        mean=mean,
        std=std,
        origin=Origin(behaviour),
    )
    MODULES[name] = replace(backbone_of(record), origin="module")
    return name


def _behaviour(frozen: nn.Module, backbone: Backbone) -> str:
    """A digest of what it makes of fixed pictures, since the weights leave out its code."""
    with seeded(0), torch.no_grad():
        noise = torch.rand(2, backbone.size, backbone.size, 3)
        noise[0] *= torch.linspace(0, 1, backbone.size)[:, None]
        network = OwnNetwork(backbone, frozen)
        output = network(255 * noise)
    return xxhash.xxh3_64_hexdigest(output.numpy().tobytes())


def _with_room_for_weights(hollow: nn.Module, backbone: Backbone) -> nn.Module:
    network = copy.deepcopy(hollow)
    for weight in network.parameters():
        weight.data = weight.new_empty(weight.shape)
    return network
