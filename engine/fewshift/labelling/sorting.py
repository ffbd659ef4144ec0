"""Copying labelled photos into class folders. Only Fewshift's own copies are ever moved."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from fewshift.errors import FewshiftError, explaining
from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.review import Label
from fewshift.labelling.table import Labelled
from fewshift.storage.atomic import staged
from fewshift.storage.file_index import file_digests, read_digest
from fewshift.storage.portable import folded, spellings
from fewshift.storage.versioned import read_versioned, write_versioned

_UNKNOWN_FOLDER = "unknown"
RECORD_FILE = ".fewshift-copies.json"
_FORMAT_VERSION = 1


class _Record(TypedDict):
    copies: dict[str, int]
    """The digest of each file that Fewshift wrote, by ``class/name``."""


@dataclass(frozen=True)
class Copy:
    photo: Labelled
    target: Path
    is_there: bool
    """Whether an earlier copy left the same file."""
    digest: int


@dataclass(frozen=True)
class CopyPlan:
    folder: Path
    folders: Mapping[Label, Path]
    copies: tuple[Copy, ...]
    left_out: tuple[str, ...]
    """Photos with no label or no file."""
    outdated: Mapping[Path, int]
    """Digests of Fewshift's own unchanged copies of photos that now belong elsewhere."""


def plan_copies(
    rows: Sequence[Labelled],
    folder: Path,
    originals: Iterable[str] = (),
    context: JobContext = QUIET,
) -> CopyPlan:
    """Decide where each labelled photo's copy will go, and write nothing.

    Parameters
    ----------
    rows : sequence of Labelled
        From `label_project`.
    folder : Path
        It gets one subfolder per class.
    originals : iterable of str, optional
        Other photos and their folders, which the copies must stay out of.
    context : JobContext, optional

    Returns
    -------
    CopyPlan
        The ``copies`` for `copy_photos`, and the photos ``left_out`` for having no label or file.

    Examples
    --------
    >>> rows = fewshift.label_project(fewshift.open_project("shop"))
    >>> fewshift.plan_copies(rows, Path("sorted")).left_out
    """
    folder = folder.resolve()
    held: dict[Label, list[Labelled]] = {}
    left_out = []
    for row in rows:
        if row.status in ("confirmed", "predicted") and Path(row.path).is_file():
            held.setdefault(row.label, []).append(row)
        else:
            left_out.append(row.path)
    folders = _class_folders(folder, sorted(held, key=lambda label: (label is None, label)))
    originals = [*originals, *(row.path for row in rows)]
    refuse_among_photos([folder, *folders.values()], originals)
    copies = tuple(c for label in folders for c in _place(held[label], folders[label], context))
    digests, targets = {copy.digest for copy in copies}, {copy.target for copy in copies}
    outdated = {
        path: digest
        for name, digest in _own_copies(folder).items()
        if digest in digests
        and (path := folder / name) not in targets
        and path.parent.parent == folder
        and _is_plain_copy(path, digest)
    }
    if outdated:
        refuse_among_photos([*{path.parent for path in outdated}], originals)
    return CopyPlan(folder, folders, copies, tuple(left_out), outdated)


def copy_photos(plan: CopyPlan, context: JobContext = QUIET) -> int:
    """Copy photos into class folders. Planning again after an interruption resumes.

    Parameters
    ----------
    plan : CopyPlan
        From `plan_copies`.
    context : JobContext, optional

    Returns
    -------
    int
        How many files were written.

    Examples
    --------
    >>> rows = fewshift.label_project(fewshift.open_project("shop"))
    >>> fewshift.copy_photos(fewshift.plan_copies(rows, Path("sorted")))
    """
    wanted = [copy for copy in plan.copies if not copy.is_there]
    own = _own_copies(plan.folder)

    def name(path: Path) -> str:
        return f"{path.parent.name}/{path.name}"

    def record(copies: Sequence[Copy]) -> None:
        if wanted or plan.outdated:
            written = own | {name(copy.target): copy.digest for copy in copies}
            write_versioned(plan.folder / RECORD_FILE, _FORMAT_VERSION, {"copies": written}, None)

    record(wanted)  # Beforehand, so that a kill leaves no copy unrecorded.
    done = 0
    try:
        for copy in wanted:
            context.progress("Copying photos", done, len(wanted))
            _write(copy)
            done += 1
        present = {c.digest: c.target for c in plan.copies}
        for path, digest in plan.outdated.items():
            if _is_plain_copy(path, digest) and read_digest(present[digest]) == digest:
                with explaining(f"move {path}"):
                    path.unlink()
                own.pop(name(path), None)
                with suppress(OSError):  # An empty folder would pass for a class.
                    path.parent.rmdir()
    finally:
        record(wanted[:done])
    return done


def _write(copy: Copy) -> None:
    if os.path.lexists(copy.target) or copy.target.parent.resolve() != copy.target.parent:
        raise _changed(copy.target)
    with staged(copy.target) as draft:
        shutil.copyfile(copy.photo.path, draft)
        if read_digest(draft) != copy.digest:
            raise _changed(Path(copy.photo.path))
        status = Path(copy.photo.path).stat()
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))


def _changed(path: Path) -> FewshiftError:
    return FewshiftError(f"{path} has changed since the preview. Start the copy again.")


def _own_copies(folder: Path) -> dict[str, int]:
    file = folder / RECORD_FILE
    return read_versioned(file, _FORMAT_VERSION, _Record)["copies"] if file.exists() else {}


def _is_plain_copy(path: Path, digest: int) -> bool:
    """No link may lead to it, since that could end at an original."""
    return read_digest(path) == digest and path.resolve() == path


def refuse_among_photos(places: Sequence[Path], originals: Iterable[str]) -> None:
    """No place may hold one of the ``originals``' photos, or lie within one of their folders."""
    paths = [*map(Path, originals)]
    roots = {path for path in paths if path.is_dir()}
    homes = {path.parent for path in paths if path not in roots}
    for guarded, reach in ((roots, None), (homes, 0)):
        known = {_identity(path) for path in guarded if path.exists()}
        for place in places:
            for inside in (place, *place.parents[:reach]):
                if inside.exists() and _identity(inside) in known:
                    raise FewshiftError(
                        f"{inside} holds original photos, and nothing is written among them. "
                        "Choose a folder elsewhere."
                    )


def _identity(folder: Path) -> tuple[int, int] | Path:
    status = folder.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else folder.resolve()


def _entries(folder: Path) -> dict[str, Path]:
    return {folded(path.name): path for path in folder.iterdir()} if folder.is_dir() else {}


def _class_folders(root: Path, labels: Sequence[Label]) -> dict[Label, Path]:
    """An existing folder is used only if it has the very name and is no link."""
    existing, taken, folders = _entries(root), set(), {}
    for label in labels:
        for name in spellings(label or _UNKNOWN_FOLDER):
            there = existing.get(folded(name))
            fits = there is None or (there.is_dir() and str(there.resolve()) == str(root / name))
            if fits and folded(name) not in taken:
                taken.add(folded(name))
                folders[label] = root / name
                break
    return folders


def _place(rows: Sequence[Labelled], folder: Path, context: JobContext) -> Iterator[Copy]:
    existing, taken = _entries(folder), set()
    names: dict[str, Iterator[str]] = {}
    for row, digest in zip(rows, file_digests([row.path for row in rows], context), strict=True):
        context.check()
        own = Path(row.path).name
        for name in names.setdefault(own, spellings(own, is_file=True)):
            there = existing.get(folded(name))
            fits = there is None or read_digest(there) == digest
            if fits and folded(name) not in taken:
                taken.add(folded(name))
                yield Copy(row, there or folder / name, there is not None, digest)
                break
