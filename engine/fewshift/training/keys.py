"""The names under which checkpoints and trained runs are found again.

Days of training hang on them, so one changes only when the training's outcome would.
"""

import os
import sys
from pathlib import Path

import torch
import xxhash

from fewshift.data.copies import episodes_fingerprint
from fewshift.data.dataset import Dataset
from fewshift.data.splits import ClassSplit, rows_apart
from fewshift.features.backbones import Backbone
from fewshift.heads.method import Method
from fewshift.jobs import QUIET
from fewshift.runtime import devices
from fewshift.storage.file_index import file_digest
from fewshift.storage.versioned import package_versions

_PRETRAINING_SINCE = "0.1.0"
"""The version of Fewshift in which pretraining or distillation last changed."""


def key_of(*parts: object) -> str:
    return _digest(repr(parts))


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="backslashreplace"))


def backbone_key(
    dataset: Dataset, split: ClassSplit, seed: int, backbone: Backbone, device: torch.device
) -> str:
    """The text is spelled out, so that a record can gain a field and keep its checkpoints."""
    is_local = backbone.weights or (backbone.record.weights and backbone.origin == "pretrained")
    weights = str(file_digest(backbone.weights_file(QUIET))) if is_local else ""
    weights += backbone.record.origin.code
    versions = package_versions() | {"fewshift": _PRETRAINING_SINCE}
    kept = rows_apart(dataset, split.train, split.val + split.test)
    keeps_all = len(kept) == len(dataset.rows_of(split.train))
    photos = dataset.fingerprint if keeps_all else episodes_fingerprint(dataset)
    return _digest(
        f"({photos!r}, ClassSplit(train={split.train!r}, val={split.val!r}, "
        f"test={split.test!r}, notes={split.notes!r}), {seed!r}, Backbone(name={backbone.name!r}, "
        f"architecture={backbone.architecture!r}, title={backbone.title!r}, "
        f"size={backbone.size!r}, repository={backbone.repository!r}, "
        f"megabytes={backbone.megabytes!r}, weights={weights!r}, "
        f"crop_from={backbone.crop_from!r}, mean={backbone.mean!r}, std={backbone.std!r}, "
        f"origin={backbone.origin!r}), {device.type!r}, {devices.fast_dtype(device)}, {versions!r})"
    )


def behaviour_of(method: type[Method]) -> list[object]:
    """For the method and each parent: its revision if it is shipped with one, or its source."""
    parents = [_behaviour(parent) for parent in method.__mro__ if issubclass(parent, Method)]
    # The files may have been edited since the code was loaded, and it may import others.
    return [*parents, method.registered_from.code] if method.registered_from.code else parents


def _behaviour(method: type[Method]) -> object:
    if method.__module__.startswith("fewshift.") and "revision" in vars(method):
        return method.revision
    file = Path(getattr(sys.modules.get(method.__module__), "__file__", ""))
    # A method typed into a notebook has no file, so only that process may reuse its runs.
    return file_digest(file) if file.is_file() else (os.getpid(), id(method))
