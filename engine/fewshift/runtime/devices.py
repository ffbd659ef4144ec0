"""Which device computes, in what precision, and with which random numbers."""

import functools
import logging
import os
import re
import shutil
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.errors import FewshiftError

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

_FIT_TORCH = (
    "To install the build that fits, run `python run.py torch` in Fewshift's folder. Without "
    "run.py, uninstall torch and torchvision, then install them as pytorch.org describes."
)

_random_state_lock = threading.RLock()
_pinned: torch.device | None = None

# Its cure for such a card leaves pip "already satisfied", and `_unused_gpu_reason` has ours.
warnings.filterwarnings("ignore", r"(?s).*(compute|CUDA) capability", module=r"torch\.cuda")


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    """As ``--device`` takes it."""
    title: str
    precision: str
    problem: str
    """Why a GPU in this machine is not in use; empty when there is nothing to explain."""


def choose_device(name: str = "auto") -> torch.device:
    """`find_device`, unless `pin` has said what ``auto`` means."""
    return _pinned if _pinned and name == "auto" else find_device(name)


def pin(device: torch.device) -> None:
    global _pinned
    _pinned = device


def find_device(name: str = "auto") -> torch.device:
    """A GPU that torch can use and the CPU otherwise, unless ``name`` picks one.

    ``FEWSHIFT_DEVICE`` says what ``auto`` means.
    """
    if name == "auto":
        name = os.environ.get("FEWSHIFT_DEVICE") or name
    if name == "cpu":
        return torch.device(name)
    usable, cards = usable_devices(), usable_cards()
    if name == "auto" and usable == ["cpu"] and (reason := _unused_gpu_reason()):
        _say_once(f"Fewshift is using the CPU. {reason}")
    if name in ("auto", "cuda") and cards:
        return torch.device("cuda" if cards[0] == 0 else usable[0])
    if name not in ("auto", *usable):
        choices = ["cuda", *usable] if cards else usable
        raise FewshiftError(
            f"The device {name!r} is not available; use auto or {' or '.join(choices)}. "
            f"{_unused_gpu_reason()}".strip()
        )
    return torch.device(usable[0] if name == "auto" else name)


def usable_devices() -> list[str]:
    """The best first."""
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(f"cuda:{index}" for index in usable_cards()), *apple, "cpu"]


def usable_cards() -> list[int]:
    return [index for index in _cards() if _has_kernels(index)]


def _cards() -> range:
    return range(torch.cuda.device_count() if torch.cuda.is_available() else 0)


def _has_kernels(index: int) -> bool:
    targets = torch.cuda.get_arch_list()
    if torch.version.hip or not targets:  # AMD's targets follow other rules.
        return True
    return any(_runs_on(target, torch.cuda.get_device_capability(index)) for target in targets)


def _runs_on(target: str, card: tuple[int, int]) -> bool:
    """Machine code (``sm_80``) also serves later minor versions, and PTX (``compute_80``) every
    later card. The suffix ``a`` keeps either to one version, and ``f`` to one major version.
    """
    if not (parts := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", target)):
        return True
    kind, major, minor, suffix = parts.groups()
    built = int(major), int(minor)
    if suffix == "a":
        return card == built
    return card >= built and (card[0] == built[0] or (kind == "compute" and not suffix))


@functools.cache
def _say_once(text: str) -> None:
    logging.getLogger("fewshift").warning(text)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        # torch.cuda.is_bf16_supported answers only for the current card.
        native = torch.version.hip or torch.cuda.get_device_capability(device) >= (8, 0)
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
    device = find_device(name)
    if device.type == "cuda":
        title = torch.cuda.get_device_name(device)
    else:
        title = "Apple GPU" if device.type == "mps" else "CPU"
    problem = _unused_gpu_reason() if usable_devices() == ["cpu"] else ""
    return DeviceInfo(str(device), title, float_precision(device), problem)


def _unused_gpu_reason() -> str:
    for index in _cards():
        if not _has_kernels(index):
            major, minor = torch.cuda.get_device_capability(index)
            return (
                f"This torch (CUDA {torch.version.cuda}) has no kernels for the "
                f"{torch.cuda.get_device_name(index)}, of compute capability {major}.{minor}. "
                f"{_FIT_TORCH}"
            )
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        return ""
    if torch.backends.mps.is_built():
        return "torch cannot use this Mac's GPU. It needs Apple silicon and a newer macOS."
    if shutil.which("nvidia-smi") is None:
        return ""
    if torch.version.cuda is None:
        return (
            "An NVIDIA driver is installed, but this torch was built for the CPU only. "
            f"{_FIT_TORCH}"
        )
    return (
        f"An NVIDIA driver is installed, but torch (CUDA {torch.version.cuda}) finds no usable "
        "GPU. Check that CUDA_VISIBLE_DEVICES does not hide the card, and update the driver or "
        f"change torch. {_FIT_TORCH}"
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
