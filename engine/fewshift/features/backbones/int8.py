"""Backbones in 8-bit integers, on ONNX Runtime. Each is quantised on first use, and cached."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewshift.data.reader import stop_onnx_telemetry
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import Network
from fewshift.jobs import JobContext
from fewshift.runtime.second_process import SecondProcess
from fewshift.storage.cached_folders import cached_folder
from fewshift.storage.home import cache_folder

VERSION = 3
"""Takes a new number whenever `quantising` gives other features."""
_FILE = "network.onnx"


def network_file(
    backbone: Backbone, key: str, build: Callable[[], Network], context: JobContext
) -> Path:
    """``build`` gives the network in fp32, and must pickle. ``key`` changes whenever that does."""
    stage = f"Converting {backbone.title} to int8"
    return cached_network(key, stage, partial(_write, backbone, build), context)


def cached_network(
    key: str, stage: str, write: Callable[[Path], None], context: JobContext
) -> Path:
    """The ONNX file that ``write`` makes once, in a second process for a window."""

    def fill(draft: Path) -> None:
        context.progress(stage)
        with SecondProcess() as process:
            process.run(partial(write, draft.absolute() / _FILE), context)

    return cached_folder(cache_folder("networks") / key, fill, context) / _FILE


def _write(backbone: Backbone, build: Callable[[], Network], path: Path) -> None:
    from fewshift.features.backbones import quantising  # Importing onnx would freeze a window.

    quantising.write_network(backbone, build(), path)


class Int8Network:
    """Stands in for a `Network` with all of its layers. A call uses one core."""

    def __init__(self, file: Path) -> None:
        stop_onnx_telemetry()
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if not _has_vnni():  # The usual x86 kernels would overflow on 8-bit weights.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def __call__(self, pixels: Tensor) -> Tensor:
        """One photo at a time, so that none affects another's rounding."""
        photos = pixels.numpy().astype(np.float32)[:, None]
        maps = [self._session.run(None, {"pixels": photo})[0] for photo in photos]
        return torch.from_numpy(np.concatenate(maps))


def _has_vnni() -> bool:
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_vnni") or abilities.get("avx_vnni"))
