"""Pretrained files from the Hugging Face Hub. Once downloaded, they never touch the network."""

from concurrent.futures import wait
from pathlib import Path
from typing import Any

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_background

_MEGABYTE = 10**6


class DownloadNotAgreed(FewshiftError):
    def __init__(self, repository: str) -> None:
        super().__init__(f"This needs the model {repository}, which has not been downloaded.")
        self.repository = repository


def downloaded_file(repository: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, filename)
    return Path(found) if isinstance(found, str) else None


def hub_file(repository: str, filename: str, context: JobContext) -> Path:
    return downloaded_file(repository, filename) or _download(repository, filename, context)


def hub_folder(repository: str, filenames: tuple[str, ...], context: JobContext) -> Path:
    """The local folder that holds ``filenames``, as `transformers` loads it."""
    return [hub_file(repository, filename, context) for filename in filenames][-1].parent


def _download(repository: str, filename: str, context: JobContext) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    if context.agreed_downloads is not None and repository not in context.agreed_downloads:
        raise DownloadNotAgreed(repository)
    _stop_telemetry()
    stage = f"Downloading {repository} (MB)"
    received = [0, 0]

    class Counter(tqdm):  # type: ignore[type-arg]
        def display(self, *_: Any, **__: Any) -> bool:
            received[:] = int(self.n) // _MEGABYTE, int(self.total or 0) // _MEGABYTE
            return False

        def update(self, n: float | None = 1) -> bool | None:
            context.check()
            return super().update(n or 0)

    outcome = in_background(lambda: hf_hub_download(repository, filename, tqdm_class=Counter))
    while wait([outcome], timeout=0.1).not_done:
        context.progress(stage, *received)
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
