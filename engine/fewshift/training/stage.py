"""A stage of training, and how one of its steps is taken."""

import math
import operator
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from fewshift.jobs import JobContext
from fewshift.runtime import cluster
from fewshift.runtime.devices import fast_dtype, mixed_precision, seeded
from fewshift.runtime.parallel import map_ahead
from fewshift.training.replay import Replay

Batch = Sequence[Tensor]


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    module: nn.Module
    optimizers: Sequence[Optimizer]
    steps: int
    load: Callable[[int], Batch]
    losses: Callable[[Batch], dict[str, Tensor]]
    validate: Callable[[JobContext], float]
    validate_every: int
    keep_best: bool
    """Whether to end with the best validated weights, step 0 included, or with the last."""
    seed: int
    device: torch.device
    rate: Callable[[int], float] = lambda step: 1.0
    """The factor on the learning rate at a step."""
    patience: int = 0
    """If set: after this many steps with no better validation, training goes back to the best
    weights with a lower rate. It ends when the lowest rate stalls too."""
    least_gain: float = 0.0
    """A smaller rise in validation is put down to chance, and the first weights are kept."""
    gradient_limit: float | None = None
    is_replayable: bool = False
    """Whether `losses` meets the conditions of `Replay`."""
    loaders: int = 0
    """How many threads run `load` ahead of the steps."""
    trains_backbone: bool = False
    """If so, every process under torchrun runs this stage, each on its share of a batch."""

    def batches(self, first_step: int = 0) -> Generator[Batch, None, None]:
        steps = range(first_step, self.steps)
        if not self.loaders or self.device.type == "mps":  # MPS serves one thread at a time.
            return (self.load(step) for step in steps)
        return map_ahead(self.load, steps, threads=self.loaders)


class Stepper:
    """Takes optimiser steps, in mixed precision where the device has it."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.losses = stage, stage.losses
        narrow = fast_dtype(stage.device) == torch.float16
        self.scaler = torch.GradScaler(stage.device.type, enabled=narrow)
        self.stateful: list[Any] = [stage.module, self.scaler, *stage.optimizers]
        self._names: list[str] = []
        can_replay = stage.device.type == "cuda" and not narrow and cluster.size() == 1
        self._run = Replay(stage.device) if stage.is_replayable and can_replay else operator.call

    def step(self, step: int, batch: Batch, pace: float = 1.0) -> dict[str, float]:
        stage = self.stage
        if not stage.module.training or not self._names:
            stage.module.train()
        with seeded(stage.seed, zlib.crc32(stage.name.encode()), step), _repeatable_kernels():
            losses = self._run(self._backward, batch).tolist()
        values = dict(zip(self._names, losses, strict=True)) | {"total": sum(losses)}
        if not math.isfinite(values["total"]):
            return values
        if stage.gradient_limit is not None:
            for optimizer in stage.optimizers:
                self.scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(stage.module.parameters(), stage.gradient_limit)
        for optimizer in stage.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * stage.rate(step) * pace
            self.scaler.step(optimizer)
        self.scaler.update()
        return values

    def _backward(self, batch: Batch) -> Tensor:
        self.stage.module.zero_grad()
        with mixed_precision(self.stage.device):
            terms = self.losses(batch)
        self._names = list(terms)
        stacked = torch.stack([term.float() for term in terms.values()])
        self.scaler.scale(stacked.sum()).backward()
        return stacked.detach()


@contextmanager
def _repeatable_kernels() -> Iterator[None]:
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before
