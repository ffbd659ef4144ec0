"""Opening whatever the user calls a data set."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fewshift.data.archives import ARCHIVE_SUFFIXES, unpacked
from fewshift.data.assembly import Listing, assemble
from fewshift.data.benchmarks import BENCHMARK_SUFFIXES, read_benchmark
from fewshift.data.columns import AmbiguousColumns
from fewshift.data.dataset import Dataset
from fewshift.data.folders import read_folders
from fewshift.data.images import has_image_suffix, is_clutter
from fewshift.data.manifest import read_manifest
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.file_index import access_problem

__all__ = ["DATASET_SUFFIXES", "DEMO_MARKER", "AmbiguousColumns", "load_dataset"]

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
DATASET_SUFFIXES = (*_TABLE_SUFFIXES, *ARCHIVE_SUFFIXES)
DEMO_MARKER = ".fewshift-demo"
_MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")


def load_dataset(
    path: str | Path, context: JobContext = QUIET, *, columns: Mapping[str, str] | None = None
) -> Dataset:
    """Open a folder, a manifest or an archive of either.

    Parameters
    ----------
    path : str or Path
        See docs/data.md for the layouts.
    context : JobContext, optional
    columns : dict, optional
        A manifest's headers for the roles ``path``, ``class``, ``attribute`` and ``split``, where
        `AmbiguousColumns` says that they are unclear.

    Returns
    -------
    Dataset
        With ``paths``, ``classes``, ``attributes``, ``skipped``, ``notes`` and ``photo(row)``.

    Examples
    --------
    >>> fewshift.load_dataset("examples").classes
    """
    source = Path(os.path.normpath(Path(path).expanduser().absolute()))
    try:
        if source.is_dir():
            name, found = _folder_name(source), _read_folder(source, columns or {}, context)
        else:
            name, found = _read_file(source, columns or {}, context)
    except OSError as error:
        problem = access_problem(error)
        raise FewshiftError(f"Cannot open {error.filename or source}: {problem}.") from error
    dataset = assemble(found, name, source, context)
    folder = source.parent if source.name in _MANIFEST_NAMES else source
    is_demo = (folder / DEMO_MARKER).is_file()
    return replace(dataset, name="Demo", is_demo=True) if is_demo else dataset


def _folder_name(folder: Path) -> str:
    return folder.parent.name if folder.name.lower() == "images" else folder.name


def _read_file(path: Path, columns: Mapping[str, str], context: JobContext) -> tuple[str, Listing]:
    if not path.is_file():
        raise FewshiftError(f"{path} does not exist. Give a folder, a manifest or a zip file.")
    if has_image_suffix(path.name):
        raise FewshiftError(f"{path} is one photo. Open a folder of class folders, or a manifest.")
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return path.stem.removesuffix(".tar"), _read_folder(
            unpacked(path, context), columns, context
        )
    if path.suffix.lower() in BENCHMARK_SUFFIXES:
        if benchmark := read_benchmark(path.parent, context):
            return path.parent.name, benchmark
        raise FewshiftError(f"{path} is not part of a known benchmark. Use a CSV manifest.")
    name = path.parent.name if path.stem.lower() == "manifest" else path.stem
    return name, read_manifest(path, columns, context)


def _read_folder(root: Path, columns: Mapping[str, str], context: JobContext) -> Listing:
    folder = root
    for _ in range(4):  # Archives wrap their content in a folder or two.
        children = [child for child in folder.iterdir() if not is_clutter(child.name)]
        by_name = {child.name.lower(): child for child in children}
        for name in _MANIFEST_NAMES:
            if name in by_name:
                return read_manifest(by_name[name], columns, context)
        if benchmark := read_benchmark(folder, context):
            return benchmark
        folders = [child for child in children if child.is_dir()]
        tables = [child for child in children if child.suffix.lower() in _TABLE_SUFFIXES]
        # With no class folders, a lone table is the only place where labels can be.
        if len(tables) == 1 and len(folders) <= 1 and not any(folder.glob("[!._]*/[!._]*/")):
            return read_manifest(tables[0], columns, context)
        if len(folders) != 1:
            break
        [folder] = folders
    return read_folders(root, context)
