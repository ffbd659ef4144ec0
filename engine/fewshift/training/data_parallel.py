"""One batch, split among the processes under torchrun, with the result of one process.

Each process runs the backbone on every n-th photo. Their outputs are then joined, so every process
computes the whole loss, and DistributedDataParallel's mean of the gradients is the true one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn

from fewshift.errors import FewshiftError
from fewshift.features.backbones.networks import Network
from fewshift.runtime import cluster

Losses = Callable[[Any], dict[str, Tensor]]


def own_share() -> slice:
    return slice(cluster.rank(), None, cluster.size())


def require_shares(*batch_sizes: int) -> None:
    if min(batch_sizes) < cluster.size():
        raise FewshiftError(
            f"A step has {min(batch_sizes)} photos, too few for {cluster.size()} processes. "
            "Start fewer, or raise batch_size and train_queries."
        )


def joined(share: Tensor, count: int) -> Tensor:
    """All ``count`` rows, from each process's `own_share` of them."""
    if cluster.size() == 1:
        return share
    whole = share.new_zeros(count, *share.shape[1:])
    whole[own_share()] = share
    summed: Tensor = _Sum.apply(whole)
    return summed


def data_parallel(module: nn.Module, losses: Losses) -> Losses:
    # A static graph may leave layers unused, as long as it always does.
    return nn.parallel.DistributedDataParallel(_Losses(module, losses), static_graph=True)


@contextmanager
def shared_statistics(module: nn.Module) -> Iterator[None]:
    """Let the backbone's BatchNorm see the whole batch. torch's own does so only on GPUs."""
    bodies = [part.body for part in module.modules() if isinstance(part, Network)]
    layers = [layer for body in bodies for layer in body.modules() if type(layer) is nn.BatchNorm2d]
    for layer in layers:
        layer.forward = partial(_normalise, layer)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _normalise(layer: Any, maps: Tensor) -> Tensor:
    if not layer.training:
        return nn.BatchNorm2d.forward(layer, maps)
    variance, mean = torch.var_mean(maps.float(), (0, 2, 3), correction=0)
    count = torch.full_like(mean, maps.numel() // len(mean))
    own = torch.stack([count, mean, variance])
    counts, means, variances = joined(own[None], cluster.size()).unbind(1)
    total = counts.sum(0)
    mean = (counts * means).sum(0) / total
    variance = (counts * (variances + (means - mean).square())).sum(0) / total
    with torch.no_grad():
        layer.running_mean.lerp_(mean, layer.momentum)
        layer.running_var.lerp_(variance * total / (total - 1), layer.momentum)
        layer.num_batches_tracked += 1
    scale = layer.weight * (variance + layer.eps).rsqrt()
    shift = layer.bias - mean * scale
    return torch.addcmul(shift[:, None, None], maps, scale[:, None, None]).to(maps.dtype)


class _Sum(torch.autograd.Function):
    """Over the processes. Each one's term feeds every loss, so gradients are summed too."""

    @staticmethod
    def forward(_: Any, term: Tensor) -> Tensor:
        summed = term.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(summed)
        return summed

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])


class _Losses(nn.Module):
    def __init__(self, module: nn.Module, losses: Losses) -> None:
        super().__init__()
        self.module, self.losses = module, losses

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.losses(batch)
