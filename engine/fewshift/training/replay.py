"""Replaying a training step as one CUDA graph.

These networks are small for a GPU, which otherwise spends most of a step waiting for Python to
launch the next kernel.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_STEPS_BEFORE_RECORDING = 2
"""Libraries choose their kernels and allocate their workspaces in the first steps."""


class Replay:
    """Stands in for ``work(batch)``, which computes gradients and returns the losses.

    Every batch must have the same shapes, and ``work`` must never read a value on the CPU.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._calls = 0
        self._graph = torch.cuda.CUDAGraph()
        self._batch: Sequence[Tensor] = ()
        self._losses = torch.empty(0)

    def __call__(
        self, work: Callable[[Sequence[Tensor]], Tensor], batch: Sequence[Tensor]
    ) -> Tensor:
        self._calls += 1
        if self._calls <= _STEPS_BEFORE_RECORDING:
            return self._on_own_stream(lambda: work(batch))
        if not self._batch:
            self._batch = [part.clone() for part in batch]
            self._losses = self._on_own_stream(lambda: self._record(work))
        for recorded, part in zip(self._batch, batch, strict=True):
            recorded.copy_(part)
        self._graph.replay()
        return self._losses

    def _record(self, work: Callable[[Sequence[Tensor]], Tensor]) -> Tensor:
        # Other threads go on loading batches and scoring episodes meanwhile.
        self._graph.capture_begin(capture_error_mode="thread_local")
        try:
            return work(self._batch)
        finally:
            self._graph.capture_end()

    def _on_own_stream(self, work: Callable[[], Tensor]) -> Tensor:
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            losses = work()
        usual.wait_stream(self._stream)
        return losses
