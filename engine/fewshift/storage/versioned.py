"""JSON files that carry the version of their format."""

import functools
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewshift.errors import FewshiftError
from fewshift.storage.atomic import staged


def write_versioned(
    path: Path, version: int, record: Mapping[str, Any], indent: int | None = 2
) -> None:
    text = json.dumps({"format": version, **record}, indent=indent, ensure_ascii=False)
    with staged(path) as draft:
        # File names need not be valid Unicode; JSON's own escapes carry them.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        newer = record.pop("format") > version
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FewshiftError(f"{path} is missing or damaged ({error}).") from error
    if newer:
        raise FewshiftError(
            f"{path} was written by a newer Fewshift. Update Fewshift to open it; "
            "the file has not been changed."
        )
    return record


@functools.cache
def package_versions() -> dict[str, str]:
    """The versions that a result depends on."""
    from importlib import metadata

    versions = {}
    for name in ("fewshift", "torch", "numpy", "pillow", "timm", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
