"""Fetching one large file over HTTP, so that it can be cancelled and carried on later."""

import ssl
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import truststore

from fewshift.data.archives import MAX_BYTES
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.runtime.parallel import in_background
from fewshift.storage.atomic import move
from fewshift.storage.locks import remove

_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 1 << 20


def fetch(url: str, target: Path, stage: str, context: JobContext) -> None:
    """Download to ``target``, which appears only when whole. What has arrived is kept."""
    part, version = (target.with_name(f"{target.name}.{end}") for end in ("part", "version"))
    try:
        try:
            _receive(url, part, version, stage, context)
        except HTTPError as error:
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            part.unlink(missing_ok=True)
            _receive(url, part, version, stage, context)
    except (OSError, HTTPException) as error:
        raise FewshiftError(
            f"Downloading {url} failed ({error}). Check the connection and the free disk space, "
            "then try again; it carries on where it stopped. "
            "Or download the file in a browser and open it."
        ) from error
    move(part, target)
    remove(version)


def _receive(url: str, part: Path, version: Path, stage: str, context: JobContext) -> None:
    done = part.stat().st_size if part.exists() else 0
    known = version.read_text("utf-8") if version.exists() else ""
    headers = {"User-Agent": "fewshift"}
    if done:
        # With If-Range, a file that has changed since is sent whole, and never spliced.
        headers |= {"Range": f"bytes={done}-"} | ({"If-Range": known} if known else {})
    context.progress(stage)
    request = Request(url, headers=headers)
    # The system's certificates: python.org's build for macOS comes with none of its own.
    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    response = context.result_of(
        in_background(lambda: urlopen(request, timeout=_TIMEOUT_SECONDS, context=tls))
    )
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        done = 0
    total = 0 if response.length is None else done + response.length
    with part.open("ab" if done else "wb") as file:
        version.write_text(
            response.headers["ETag"] or response.headers["Last-Modified"] or "", "utf-8"
        )
        while block := context.result_of(in_background(lambda: response.read1(_BLOCK_BYTES))):
            done += file.write(block)
            if max(done, total) > MAX_BYTES:
                raise FewshiftError(f"{url} is over the limit of {MAX_BYTES // 10**9} GB.")
            context.progress(stage, done, total)
    response.close()
    if done < total:
        raise ConnectionError("the connection was lost")
