"""JSON files that carry the version of their format."""

import functools
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fewshift.errors import FewshiftError
from fewshift.storage.atomic import staged

T = TypeVar("T")
MAX_BYTES = 500 * 10**6


def write_versioned(
    path: Path, version: int, record: Mapping[str, Any], indent: int | None = 2
) -> None:
    # msgspec's own JSON has no NaN, and refuses file names that are not valid Unicode.
    # `dumps` would hold Python's lock, and so the window, for the whole of a large project.
    encoder = json.JSONEncoder(indent=indent, ensure_ascii=False)
    text = "".join(encoder.iterencode({"format": version, **record}))
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_versioned(path: Path, version: int, kind: type[T]) -> T:
    record = read_record(path, version)
    with reading(path):
        return msgspec.convert(record, kind)


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Unchecked, and with its ``format``, which may be older than ``version``."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it should be a file of at most {MAX_BYTES // 10**6} MB")
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        newer = record["format"] > version
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FewshiftError(f"{path} is missing or damaged ({error}).") from error
    if newer:
        raise FewshiftError(
            f"{path} was written by a newer Fewshift. Update Fewshift to open it; "
            "the file has not been changed."
        )
    return record


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame ``path`` for a record that is not of the expected form."""
    try:
        yield
    except (msgspec.ValidationError, LookupError, TypeError, ValueError, FewshiftError) as error:
        raise FewshiftError(
            f"{path} is damaged ({error}). It has not been changed; restore it from a backup."
        ) from error


@functools.cache
def package_versions() -> dict[str, str]:
    """The versions that a result depends on."""
    from importlib import metadata

    versions = {}
    for name in ("fewshift", "torch", "numpy", "pillow", "timm", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
