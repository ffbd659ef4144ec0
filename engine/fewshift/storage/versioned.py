"""JSON files that carry the version of their format."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from fewshift.errors import FewshiftError
from fewshift.storage.atomic import staged

MAX_BYTES = 500 * 10**6


def write_versioned(
    path: Path, version: int, record: Mapping[str, Any], indent: int | None = 2
) -> None:
    text = json.dumps({"format": version, **record}, indent=indent, ensure_ascii=False)
    with staged(path) as draft:
        # File names need not be valid Unicode; JSON's own escapes carry them.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it should be a file of at most {MAX_BYTES // 10**6} MB")
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        newer = record.pop("format") > version
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FewshiftError(f"{path} is missing or damaged ({error}).") from error
    if newer:
        raise FewshiftError(
            f"{path} was written by a newer Fewshift. Update Fewshift to open it; "
            "the file has not been changed."
        )
    return record


def check_types(value: object, expected: Any = None, name: str = "") -> None:
    """Raise TypeError unless a dataclass that was filled from JSON holds what it declares."""
    kind, parts = get_origin(expected) or expected or type(value), get_args(expected)
    if kind is Any:
        return
    allowed = parts if kind is UnionType else (int, float) if kind is float else kind
    if not isinstance(value, allowed) or (kind is Sequence and isinstance(value, str)):
        raise TypeError(f"{name} cannot be {value!r:.40}")
    if dataclasses.is_dataclass(value):
        for field, declared in get_type_hints(type(value)).items():
            check_types(getattr(value, field), declared, field)
    elif isinstance(value, Mapping):
        for item in value.values():
            check_types(item, parts[1], name)
    elif isinstance(value, list | tuple):
        for item in value:
            check_types(item, parts[0], name)


@functools.cache
def package_versions() -> dict[str, str]:
    """The versions that a result depends on."""
    from importlib import metadata

    versions = {}
    for name in ("fewshift", "torch", "numpy", "pillow", "timm", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
