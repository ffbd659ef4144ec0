"""Copying labelled photos into class folders. Nothing is moved, changed or overwritten."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.review import Label
from fewshift.labelling.table import Labelled
from fewshift.storage.atomic import staged
from fewshift.storage.portable import folded, spellings

_UNKNOWN_FOLDER = "unknown"


@dataclass(frozen=True)
class Copy:
    photo: Labelled
    target: Path
    is_there: bool
    """Whether an earlier copy left the same file."""


@dataclass(frozen=True)
class CopyPlan:
    folder: Path
    folders: Mapping[Label, Path]
    copies: tuple[Copy, ...]
    left_out: tuple[str, ...]
    """Photos with no label or no file."""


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
    refuse_among_photos([folder, *folders.values()], [*originals, *(row.path for row in rows)])
    copies = (copy for label in folders for copy in _place(held[label], folders[label], context))
    return CopyPlan(folder, folders, tuple(copies), tuple(left_out))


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
    for done, copy in enumerate(wanted):
        context.progress("Copying photos", done, len(wanted))
        _require_free(copy.target)
        with staged(copy.target) as draft:
            shutil.copyfile(copy.photo.path, draft)
            status = Path(copy.photo.path).stat()
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
    return len(wanted)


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


def _require_free(target: Path) -> None:
    if os.path.lexists(target) or target.parent.resolve() != target.parent:
        raise FewshiftError(f"{target} has changed since the preview. Start the copy again.")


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
    for row in rows:
        context.check()
        own = Path(row.path).name
        for name in names.setdefault(own, spellings(own, is_file=True)):
            there = existing.get(folded(name))
            fits = there is None or (there.is_file() and filecmp.cmp(there, row.path, False))
            if fits and folded(name) not in taken:
                taken.add(folded(name))
                yield Copy(row, there or folder / name, there is not None)
                break
