"""Unpacking zip and tar archives: regular files only, inside one folder, within limits."""

import gzip
import os
import re
import shutil
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from fewshift.data.images import has_image_suffix, is_clutter
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.cached_folders import Fill, cached_folder
from fewshift.storage.file_index import digest_name
from fewshift.storage.home import cache_folder
from fewshift.storage.portable import folded, windows_name

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_BYTES = 200 * 10**9
MAX_FILES = 2_000_000
MAX_GROWTH = 200
"""Photos barely compress, so an archive that grows more than this holds something else."""
_ALWAYS_ALLOWED_BYTES = 100 * 10**6
_local_name = windows_name if os.name == "nt" else str
_UTF8_NAME_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
_UTF8_SYSTEMS = {3, 19}
"""Unix and macOS, which write UTF-8 names without saying so."""
_DAMAGE = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
)

_Member = tuple[str, int, IO[bytes] | None]
"""A name, a size, and the content unless it is a folder."""


class DamagedArchive(FewshiftError):
    """Fetching the archive again may help."""


def unpacked(archive: Path, context: JobContext) -> Path:
    """A folder in the cache with the archive's files, made on first use."""
    context.progress("Unpacking")
    # Such names were once unpacked garbled. Projects may point there, so that folder is left be.
    edition = "-unicode" if _check_names(archive) else ""
    return unpacked_with(lambda draft: unpack(archive, draft, context), archive, context, edition)


def unpacked_with(fill: Fill, packed: Path, context: JobContext, edition: str = "") -> Path:
    """The folder is named after the content, so that a changed file is unpacked afresh."""
    folder = cache_folder("archives-v1") / f"{digest_name(packed)}{edition}"
    return cached_folder(folder, fill, context, origin=packed.absolute())


def unpack(archive: Path, folder: Path, context: JobContext) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    total = 0
    written: dict[str, str] = {}
    try:
        with archive.open("rb") as file:
            packed = archive.stat().st_size
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            members = _zip_members(archive, file) if is_zip else _tar_members(file)
            for count, (name, size, content) in enumerate(members, 1):
                total += size
                _check_limits(archive, packed, count, total)
                if (path := _safe_path(archive, name)) is not None:
                    target = folder.joinpath(*map(_local_name, path.parts))
                    earlier = written.setdefault(folded(str(target)), str(path))
                    if earlier != str(path) and target.is_file():
                        raise _clash(archive, earlier, path)
                    _write(target, content, context)
                if count % 64 == 1:
                    context.progress("Unpacking", file.tell(), packed)
    except _DAMAGE as error:
        raise DamagedArchive(
            f"{archive} is damaged, incomplete or packed in an unusual way. "
            "Download it again, or unpack it yourself and open the folder."
        ) from error
    except OSError as error:
        raise FewshiftError(f"Cannot unpack {archive}: {error.strerror or error}.") from error


def _zip_members(archive: Path, file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as zipped:
        members = zipped.infolist()
        total = sum(member.file_size for member in members)
        _check_limits(archive, archive.stat().st_size, len(members), total)
        if total > shutil.disk_usage(cache_folder()).free:
            raise FewshiftError(f"Unpacking {archive} needs {total / 1e9:.1f} GB of free space.")
        for member in members:
            if member.flag_bits & 1:
                raise FewshiftError(f"{archive} has a password. Unpack it and open the folder.")
            name = _stated_name(member) or member.filename
            if name.endswith(("/", "\\")):
                yield name, 0, None
            elif not stat.S_ISLNK(member.external_attr >> 16):
                with zipped.open(member) as content:
                    yield name, member.file_size, content


def _check_names(archive: Path) -> bool:
    """Refuse a zip whose names are in an unknown encoding. Say whether any is in an extra field."""
    members = []
    # Damage is reported by unpacking.
    with suppress(*_DAMAGE), archive.open("rb") as file:
        if file.read(2) == b"PK":
            members = zipfile.ZipFile(file).infolist()
    for member in members:
        *folders, name = PurePosixPath(member.filename).parts or [""]
        matters = has_image_suffix(name) or member.is_dir() or not "".join(folders).isascii()
        if matters and _stated_name(member) is None and not any(map(is_clutter, (*folders, name))):
            raise FewshiftError(
                f"{archive} does not say which encoding its file names are in (such as GBK, "
                "Shift-JIS or CP866), so they would be garbled. Unpack it on the computer that "
                "made it and open the folder, or zip it again with UTF-8 names."
            )
    return any(map(_extra_name, members))


def _stated_name(member: zipfile.ZipInfo) -> str | None:
    if member.flag_bits & _UTF8_NAME_FLAG or member.orig_filename.isascii():
        return member.filename
    if name := _extra_name(member):
        return name
    if member.create_system in _UTF8_SYSTEMS:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return None


def _extra_name(member: zipfile.ZipInfo) -> str | None:
    """Info-ZIP's Unicode Path field, which holds while its checksum fits the plain name."""
    if member.flag_bits & _UTF8_NAME_FLAG or member.orig_filename.isascii():
        return None
    start = struct.pack("<BL", 1, zlib.crc32(member.orig_filename.encode("cp437")))
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH_FIELD and field.startswith(start):
            with suppress(UnicodeError):
                return field.removeprefix(start).decode().partition("\0")[0]
    return None


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=file) as tarred:
        for member in tarred:
            if member.isfile() or member.isdir():
                yield member.name, member.size, tarred.extractfile(member)


def _check_limits(archive: Path, packed: int, count: int, total: int) -> None:
    most = min(MAX_BYTES, max(_ALWAYS_ALLOWED_BYTES, packed * MAX_GROWTH))
    if count > MAX_FILES or total > most:
        raise FewshiftError(
            f"{archive} is over the limit for archives: {MAX_FILES:,} files, "
            f"{MAX_BYTES // 10**9} GB, and {MAX_GROWTH} times its packed size. "
            "If you trust it, unpack it yourself and open the folder."
        )


def _safe_path(archive: Path, name: str) -> PurePosixPath | None:
    """Where a member goes, or nowhere for clutter."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:/", path.as_posix()):
        raise FewshiftError(f"{archive} is refused: “{name}” would lie outside its folder.")
    return None if any(map(is_clutter, path.parts)) else path


def _clash(archive: Path, first: str, second: PurePosixPath) -> FewshiftError:
    return FewshiftError(
        f"{archive} holds both “{first}” and “{second}”, which this disk takes for one file. "
        "Rename one of them in the archive."
    )


def _write(target: Path, content: IO[bytes] | None, context: JobContext) -> None:
    (target if content is None else target.parent).mkdir(parents=True, exist_ok=True)
    if content is not None:
        with target.open("wb") as written:
            while block := content.read(1 << 20):
                context.check()
                written.write(block)
