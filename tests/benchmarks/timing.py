"""What the benchmarks share: the device, and fair timing."""

import os
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch
from figures import Figure

from fewshift.runtime.devices import choose_device
from fewshift.storage.home import cache_folder

DEVICE = choose_device()
ON_GPU = DEVICE.type != "cpu"


def seconds(work):
    started = time.perf_counter()
    work()
    if ON_GPU:
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def side_by_side(name, target, usual, ours, repeats=3, usual_share=1):
    """The ratio of median times, taking turns so that both meet the same noise.

    A slow ``usual`` may do only a share of the work, if its time is in proportion.
    """
    times = [(seconds(usual) / usual_share, seconds(ours)) for _ in range(repeats)]
    slow, fast = map(statistics.median, zip(*times, strict=True))
    return Figure(f"{name}, ratio", slow / fast, f">= {target}", f"{slow:.3f} s, {fast:.3f} s")


@contextmanager
def empty_cache():
    """Of all that comes from photos. Converted networks and names' vectors stay, like downloads."""
    kept = [cache_folder() / name for name in ("networks", "words")]
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FEWSHIFT_HOME=home):
        for folder in filter(Path.exists, kept):
            shutil.copytree(folder, cache_folder() / folder.name, copy_function=os.link)
        yield
