"""Pretrained files from the Hugging Face Hub. Once downloaded, they never touch the network."""

import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_background
from fewshift.storage.atomic import staged

_MEGABYTE = 10**6
_SHA256_DIGITS = 64

_settings_lock = threading.Lock()
_replaced_settings: list[tuple[bool, int]] = []
"""One entry for each running download. The first holds the Hub client's own settings."""


@dataclass(frozen=True)
class HubModel:
    repository: str
    commit: str = ""
    """Empty to take whichever version is on disk, or else the newest."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """By file name, the Hub's ETag at that commit. It finds the same file under other commits."""


class DownloadNotAgreed(FewshiftError):
    def __init__(self, repository: str) -> None:
        super().__init__(f"This needs the model {repository}, which has not been downloaded.")
        self.repository = repository


def versions_on_disk(repository: str, filename: str) -> list[Path]:
    """The file under every commit that has it: that of ``main`` first, then the newest."""
    from huggingface_hub import try_to_load_from_cache

    main = try_to_load_from_cache(repository, filename)
    paths = (path for path in _snapshots(repository).glob(f"*/{filename}") if path.is_file())
    return sorted(paths, key=lambda path: (str(path) != main, -path.stat().st_mtime, path))


def downloaded_file(model: HubModel, filename: str) -> Path | None:
    return next(_copies(model, filename), None)


def hub_file(model: HubModel, filename: str, context: JobContext) -> Path:
    path = downloaded_file(model, filename) or _download(model, filename, context)
    if model.commit and not path.is_symlink():
        # Linked under the pinned commit, it need not be hashed again. The cache may be read-only.
        with suppress(OSError):
            _link(path, _snapshots(model.repository) / model.commit / filename)
    return path


def hub_folder(model: HubModel, context: JobContext) -> Path:
    """A folder that holds every file in a pinned model's ``hashes``, as `transformers` loads it."""
    paths = {name: hub_file(model, name, context) for name in model.hashes}
    holders = [{path.parent for path in _copies(model, name)} for name in paths]
    if complete := set.intersection(*holders):
        return min(complete)
    folder = _snapshots(model.repository) / model.commit
    for name, path in paths.items():
        if not (folder / name).exists():
            try:
                _link(path, folder / name)
            except OSError:  # Some file systems have no links.
                with staged(folder / name) as draft:
                    shutil.copyfile(path, draft)
    return folder


def _snapshots(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")


def _copies(model: HubModel, filename: str) -> Iterator[Path]:
    if not model.commit:
        yield from versions_on_disk(model.repository, filename)
        return
    pinned = _snapshots(model.repository) / model.commit / filename
    if pinned.is_file():
        yield pinned
    if wanted := model.hashes.get(filename):
        for path in versions_on_disk(model.repository, filename):
            if path != pinned and _has_hash(path, wanted, pinned):
                yield path


def _has_hash(path: Path, wanted: str, pinned: Path) -> bool:
    if path.is_symlink():  # The cache names each blob after its hash.
        return path.readlink().name == wanted
    if pinned.is_file() and path.samefile(pinned):
        return True
    return _content_hash(path, path.stat().st_mtime_ns, len(wanted) == _SHA256_DIGITS) == wanted


@functools.cache
def _content_hash(path: Path, modified: int, is_large: bool) -> str:
    """The Hub knows a large file by its SHA-256, and a small one by its Git object id."""
    header = b"blob %d\0" % path.stat().st_size
    digest = hashlib.sha256() if is_large else hashlib.sha1(header, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _link(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    os.link(path.resolve(), target)


@contextmanager
def _stoppable_transport() -> Iterator[None]:
    """Plain HTTP in small pieces. Xet, the default, ignores what its progress callback raises.

    The client has only global settings for this, so they are restored after the last download.
    """
    from huggingface_hub import constants

    with _settings_lock:
        _replaced_settings.append((constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE))
        constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = True, _MEGABYTE // 4
    try:
        yield
    finally:
        with _settings_lock:
            constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = _replaced_settings.pop()


def _download(model: HubModel, filename: str, context: JobContext) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    repository = model.repository
    if context.agreed_downloads is not None and repository not in context.agreed_downloads:
        raise DownloadNotAgreed(repository)
    _stop_telemetry()
    stage = f"Downloading {repository} (MB)"
    received = [0, 0]
    abandoned = threading.Event()

    class Counter(tqdm):  # type: ignore[type-arg]
        def display(self, *_: Any, **__: Any) -> bool:
            received[:] = int(self.n) // _MEGABYTE, int(self.total or 0) // _MEGABYTE
            return False

        def update(self, n: float | None = 1) -> bool | None:
            if abandoned.is_set():
                raise Cancelled
            return super().update(n or 0)

    def fetch() -> str:
        with _stoppable_transport():
            revision = model.commit or None
            return hf_hub_download(repository, filename, revision=revision, tqdm_class=Counter)

    outcome = in_background(fetch)
    try:
        while wait([outcome], timeout=0.1).not_done:
            context.progress(stage, *received)
    finally:  # Cancel, or Ctrl+C in a script.
        abandoned.set()
    context.check()
    if error := outcome.exception():
        cause = str(error).partition("\n")[0]
        raise FewshiftError(
            f"Could not download {filename} of {repository} from the Hugging Face Hub. Check the "
            "connection and the free disk space, then try again. On a machine with no network, "
            f"copy the Hub's cache folder (HF_HOME) from one that has the model. Cause: {cause}"
        ) from error
    return Path(outcome.result())


def _stop_telemetry() -> None:
    """Or the client names the tools that run it, asks the Hub about them, and reports transfers.

    It reads its variable once, on import, which may be past.
    """
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
