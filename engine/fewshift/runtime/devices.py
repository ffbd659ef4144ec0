"""Which device computes, in what precision, and with which random numbers."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.errors import FewshiftError

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

_random_state_lock = threading.RLock()


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    """As ``--device`` takes it."""
    title: str
    precision: str
    problem: str
    """Why a GPU in this machine is not in use; empty when there is nothing to explain."""


def choose_device(name: str = "auto") -> torch.device:
    """CUDA or MPS where present and the CPU otherwise, unless ``name`` picks one.

    ``FEWSHIFT_DEVICE`` says what ``auto`` means.
    """
    if name == "auto":
        name = os.environ.get("FEWSHIFT_DEVICE") or name
    usable = ["cpu"]
    if torch.backends.mps.is_available():
        usable.insert(0, "mps")
    if torch.cuda.is_available():
        usable[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in ("auto", *usable):
        raise FewshiftError(
            f"The device {name!r} is not available; use auto or {' or '.join(usable)}. "
            f"{_unused_gpu_reason()}".strip()
        )
    return torch.device(usable[0] if name == "auto" else name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # It would answer for the current card.
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        abilities = torch.cpu.get_capabilities()
        is_native = abilities.get("avx512_bf16") or abilities.get("amx_bf16")
        if is_native and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return torch.bfloat16
    return torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    dtype = fast_dtype(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """On the device, without waiting for the work that CUDA has queued."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def to_autocast_dtype(tensor: torch.Tensor) -> torch.Tensor:
    """Under `mixed_precision`, one cast in place of one for each product that reads it."""
    kind = tensor.device.type
    return tensor.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else tensor


def float_precision(device: torch.device) -> str:
    return next(name for name, dtype in DTYPES.items() if dtype == fast_dtype(device))


def memory_for_tables(device: torch.device) -> int:
    """The bytes that one table of features or of decoded photos may take."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // 6
    return 2**30


def describe_device(name: str = "auto") -> DeviceInfo:
    device = choose_device(name)
    if device.type == "cuda":
        title = torch.cuda.get_device_name(device)
    else:
        title = "Apple GPU" if device.type == "mps" else "CPU"
    return DeviceInfo(str(device), title, float_precision(device), _unused_gpu_reason())


def _unused_gpu_reason() -> str:
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        return ""
    if torch.backends.mps.is_built():
        return "torch cannot use this Mac's GPU. It needs Apple silicon and a newer macOS."
    if shutil.which("nvidia-smi") is None:
        return ""
    if torch.version.cuda is None:
        return (
            "An NVIDIA driver is installed, but this torch was built for the CPU only. "
            "Install a CUDA build from pytorch.org."
        )
    return (
        f"An NVIDIA driver is installed, but torch (CUDA {torch.version.cuda}) finds no usable "
        "GPU. Update the driver, and check that CUDA_VISIBLE_DEVICES does not hide the card."
    )


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Make torch's random numbers inside the block depend on ``keys`` alone.

    Layers initialise and drop out from one process-wide generator. The lock keeps a model that
    another thread is building from changing a training run's numbers.
    """
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with _random_state_lock, torch.random.fork_rng(devices=gpus, device_type="cuda"):
        seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        elif torch.backends.mps.is_available():
            torch.mps.manual_seed(seed)
        yield
