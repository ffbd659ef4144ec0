"""Names for new files and folders that Windows, macOS and Linux all accept and tell apart."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import PurePath

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_LONGEST = 120


def spellings(name: str, *, is_file: bool = False) -> Iterator[str]:
    """The nearest valid name, and then numbered ones. A file keeps its suffix."""
    name = _FORBIDDEN.sub("_", name)
    suffix = PurePath(name).suffix.rstrip(". ") if is_file else ""
    stem = name.removesuffix(suffix).encode()[:_LONGEST].decode(errors="ignore").strip(". ")
    stem = f"_{stem}" if not stem or _DEVICE.match(stem) else stem
    return (f"{stem} ({number}){suffix}" if number > 1 else stem + suffix for number in count(1))


def windows_name(name: str) -> str:
    """``name`` itself wherever Windows can write it, so that a manifest still finds the file."""
    name = _FORBIDDEN.sub("_", name).rstrip(". ")
    if len(name) > _LONGEST:
        name = f"{name[:40]}-{zlib.crc32(name.encode()):08x}{name[-8:]}"
    return f"_{name}" if not name or _DEVICE.match(name) else name


def folded(name: str) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFD", name).upper().casefold()


def claim_name(name: str, taken: set[str], *, is_file: bool = False) -> str:
    """The first spelling that is not among the `folded` names of ``taken``, which it joins."""
    free = next(text for text in spellings(name, is_file=is_file) if folded(text) not in taken)
    taken.add(folded(free))
    return free
