"""Apple's GPU for a program with threads, since torch crashes when two of them use it.

Such a program keeps its own tensors on the CPU. One worker runs its backbones a batch at a time,
and each training has a worker to itself, so that no prediction waits for one. Until `use` is
called, as in a command, work just runs where it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import torch

from fewshift.errors import Cancelled
from fewshift.jobs import JobContext
from fewshift.runtime import devices
from fewshift.runtime.worker import Worker, WorkerFailed

T = TypeVar("T")

_ONE_THREAD_ONLY = "mps"
_CPU = torch.device("cpu")


@dataclass(eq=False)
class _Gpu:
    device: torch.device
    failed: Callable[[str], object]
    backbones: Worker = field(default_factory=Worker)


_gpu: _Gpu | None = None
_is_quitting = False


def use(name: str, failed: Callable[[str], object]) -> None:
    """Make ``auto`` mean this device, through workers if it needs them. Trainings under way stay.

    If a worker fails, ``failed`` is told why on the job's thread, and the CPU takes over.
    """
    global _is_quitting
    _is_quitting, device = False, torch.device(name)
    needs_workers = device.type == _ONE_THREAD_ONLY
    devices.pin(_CPU if needs_workers else device)
    _change_to(_Gpu(device, failed) if needs_workers else None)


def close() -> None:
    """Work that is waiting for a batch is cancelled. Trainings end with their own jobs."""
    global _is_quitting
    _is_quitting = True
    _change_to(None)


def device() -> torch.device | None:
    """That of the workers, if they are in use."""
    gpu = _gpu
    return gpu.device if gpu else None


def compute(work: Callable[[torch.device], T], here: torch.device) -> T:
    """A short piece of work, on the shared worker's device or else on ``here``."""
    if gpu := _gpu:
        try:
            return gpu.backbones.run(partial(_alone, work, gpu.device), JobContext())
        except WorkerFailed as error:
            _give_up(gpu, error)
    if _is_quitting:
        raise Cancelled
    return work(here)


def train(
    work: Callable[[torch.device, JobContext], T], here: torch.device, context: JobContext
) -> T:
    """Long work, in a worker of its own. If that fails, it is called again for ``here``."""
    if gpu := _gpu:
        worker = Worker()
        try:
            return worker.run(partial(work, gpu.device), context)
        except WorkerFailed as error:
            _give_up(gpu, error)
            context.note("The GPU stopped, so this training went on with the CPU.")
        finally:
            worker.kill()
    return work(here, context)


def _alone(work: Callable[[torch.device], T], device: torch.device, _: JobContext) -> T:
    return work(device)


def _give_up(gpu: _Gpu, error: WorkerFailed) -> None:
    if gpu is _gpu:
        _change_to(None)
        gpu.failed(str(error))


def _change_to(gpu: _Gpu | None) -> None:
    global _gpu
    last, _gpu = _gpu, gpu
    if last:
        last.backbones.kill()
