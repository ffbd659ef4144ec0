"""Which files are readable photos, and the digest by which each is known."""

from collections.abc import Sequence
from contextlib import suppress

from PIL import Image

from fewshift.data.dataset import Skipped
from fewshift.data.images import (
    UnreadableImage,
    decode_image,
    require_decodable,
)
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.runtime.parallel import in_batches, is_worth_processes, map_ahead
from fewshift.storage.file_index import (
    Result,
    Row,
    access_problem,
    content_digest,
    forget,
    open_file,
    path_key,
    recall,
    remember,
)
from fewshift.storage.stamps import settled_stamp

_STAGE = "Checking photos"
_FILES_PER_SAVE = 1024


class PhotoChanged(FewshiftError):
    """Takes the path alone, so that it comes back from a worker process as it was raised."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has been changed, moved or deleted since it was opened. "
            "Open the data again."
        )


def check_images(paths: Sequence[str], context: JobContext = QUIET) -> list[int | Skipped]:
    """For each path, a digest of its content, or why it cannot be read as an image."""
    results: list[Result | None] = []
    for batch in in_batches(paths, 8192):
        context.check()
        results += recall("images", batch)
    new = [row for row, result in enumerate(results) if result is None]
    for row, result in zip(new, _check_new([paths[row] for row in new], context), strict=True):
        results[row] = result
    return [
        result if isinstance(result, int) else Skipped(path, str(result))
        for path, result in zip(paths, results, strict=True)
    ]


def require_unchanged(
    paths: Sequence[str], digests: Sequence[int], context: JobContext = QUIET
) -> None:
    for path, digest, now in zip(paths, digests, check_images(paths, context), strict=True):
        if now != digest:
            raise PhotoChanged(path)


def read_unchanged(path: str, digest: int, size: int) -> Image.Image:
    """`read_image`, for pixels whose results will be filed under ``digest``."""
    with suppress(OSError, UnreadableImage), open_file(path) as file:
        image = decode_image(file, path, size)
        file.seek(0)
        if content_digest(file) == digest:
            return image
    forget("images", path)
    raise PhotoChanged(path)


def _check_new(paths: Sequence[str], context: JobContext) -> list[Result]:
    # Handing out small photos one by one costs more than decoding them.
    batches = in_batches(paths, max(1, min(16, len(paths) // 64)))
    checked = map_ahead(_check_all, batches, processes=is_worth_processes(len(paths)))
    rows: list[Row] = []
    saved = 0
    try:
        for batch in checked:
            rows += batch
            if len(rows) - saved >= _FILES_PER_SAVE:
                remember("images", rows[saved:])
                saved = len(rows)
            context.progress(_STAGE, len(rows), len(paths))
    finally:
        checked.close()
        remember("images", rows[saved:])
    return [result for _, _, result in rows]


def _check_all(paths: Sequence[str]) -> list[Row]:
    return [_check(path) for path in paths]


def _check(path: str) -> Row:
    try:
        stamp = settled_stamp(path)
        with open_file(path) as file:
            require_decodable(file, path)
            file.seek(0)
            return path_key(path), stamp, content_digest(file)
    except UnreadableImage as error:
        return path_key(path), stamp, error.reason
    except OSError as error:
        return path_key(path), "", access_problem(error)
    except ValueError:
        return path_key(path), "", "its name cannot be written in this system's encoding"
    except MemoryError:
        return path_key(path), "", "there is not enough free memory to decode it"
