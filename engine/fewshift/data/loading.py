"""Opening whatever the user calls a data set."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fewshift.data.annotations import marks_in, read_annotations
from fewshift.data.archives import ARCHIVE_SUFFIXES, unpacked
from fewshift.data.assembly import Listing, assemble
from fewshift.data.benchmarks import BENCHMARK_SUFFIXES, read_benchmark
from fewshift.data.columns import AmbiguousColumns
from fewshift.data.dataset import Dataset
from fewshift.data.folders import has_class_folders, read_file_names, read_folders
from fewshift.data.images import has_image_suffix, is_clutter, walk_images
from fewshift.data.label_tables import read_label_tables
from fewshift.data.manifest import read_manifest
from fewshift.data.tables import TABLE_SUFFIXES
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.file_index import access_problem

__all__ = ["DATASET_SUFFIXES", "DEMO_MARKER", "AmbiguousColumns", "NoClasses", "load_dataset"]

DATASET_SUFFIXES = (*TABLE_SUFFIXES, *ARCHIVE_SUFFIXES)
DEMO_MARKER = ".fewshift-demo"
_MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")


class NoClasses(FewshiftError):
    """There are photos, but nothing gives any of them a class."""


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
    if found.unlabelled and not found.entries:
        raise NoClasses(
            f"{source} holds photos but no class folders or labels. Put each class in its own "
            "folder, open the folder above this one, or list the photos in a manifest.csv."
        )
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
        if marks_in(path)[1]:
            root = path.parent.parent if path.parent.name == "annotations" else path.parent
            photos = [photo for _, found in walk_images(str(root), context) for photo in found]
            if export := read_annotations(root, photos, [path], context):
                return root.name, export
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
        if len(folders) != 1:
            break
        [folder] = folders
    return _read_tree(root, columns, context)


def _read_tree(root: Path, columns: Mapping[str, str], context: JobContext) -> Listing:
    """Class folders decide. Without them, labels are sought in other files, then in names."""
    context.progress("Finding photos")
    tree = list(walk_images(str(root), context))
    by_folder = read_folders(tree)
    if has_class_folders(by_folder, tree):
        return by_folder
    photos = [photo for _, found in tree for photo in found]
    files = [
        file
        for names, _ in tree
        for file in sorted(root.joinpath(*names).iterdir())
        if not is_clutter(file.name) and not has_image_suffix(file.name) and file.is_file()
    ]
    if not photos and any(file.suffix == ".parquet" for file in files):
        raise FewshiftError(
            f"{root} keeps its photos in Parquet files. Save them into one folder per class."
        )
    has_classes = len({entry.label for entry in by_folder.entries}) > 1
    return (
        read_annotations(root, photos, files, context)
        or read_label_tables(root, tree, files, columns, context)
        or (None if has_classes else read_file_names(tree))
        or by_folder
    )
