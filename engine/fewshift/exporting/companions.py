"""The files beside a model. None ever replaces a file that somebody wrote or edited."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import xxhash

from fewshift.data import reader
from fewshift.exporting import sorter
from fewshift.exporting.facts import Exported
from fewshift.exporting.report import report_html
from fewshift.storage.atomic import staged

_SEALS = {
    ".py": "# Fewshift replaces this file unless it is edited: {}\n",
    ".html": "<!-- {} -->\n",
}


def with_companions(exported: Exported, model: Path) -> Exported:
    module = write_reader(model.parent)
    source = Path(sorter.__file__).read_text(encoding="utf-8")
    source = source.replace(f"from {reader.__name__} ", f"from {module.stem} ")
    source = source.replace(f'MODEL = "{sorter.MODEL}"', f"MODEL = {model.name!a}")
    script = _write_sealed(model.with_name(f"{model.stem}_sort.py"), source)
    exported = replace(exported, reader=str(module), sorter=str(script))
    page = report_html(exported, model.name)
    report = _write_sealed(model.with_name(f"{model.stem}_report.html"), page)
    return replace(exported, report=str(report))


def write_reader(folder: Path) -> Path:
    """Another version is kept, since other models may rely on it."""
    source = Path(reader.__file__).read_bytes()
    for number in count(1):
        path = _numbered(folder / "fewshift_reader.py", number)
        if not os.path.lexists(path):
            with staged(path) as draft:
                draft.write_bytes(source)
        if _content(path) == source:
            break
    return path


def _write_sealed(wanted: Path, text: str) -> Path:
    """The last line is a digest of the others, which tells an untouched file from any other."""

    def sealed(body: bytes) -> bytes:
        return body + _SEALS[wanted.suffix].format(xxhash.xxh3_64_hexdigest(body)).encode()

    def is_free(path: Path) -> bool:
        old = _content(path)
        return not os.path.lexists(path) or old == sealed(old[: -len(sealed(b""))])

    path = next(filter(is_free, (_numbered(wanted, number) for number in count(1))))
    with staged(path) as draft:
        draft.write_bytes(sealed(text.encode(errors="backslashreplace")))
    return path


def _numbered(path: Path, number: int) -> Path:
    return path.with_stem(f"{path.stem}_{number}") if number > 1 else path


def _content(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""
