"""Folders whose labels are in tables among the photos, as Kaggle, the Hub and Roboflow ship."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.columns import AmbiguousColumns, NoLabels
from fewshift.data.dataset import Skipped
from fewshift.data.folders import Tree
from fewshift.data.images import has_image_suffix
from fewshift.data.manifest import read_manifest
from fewshift.data.names import split_in
from fewshift.data.tables import TABLE_SUFFIXES
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_USUAL_NAMES = {"metadata", "_classes", "_annotations"}


def read_label_tables(
    root: Path, tree: Tree, files: Sequence[Path], columns: Mapping[str, str], context: JobContext
) -> Listing | None:
    """Tables with a split's name or a usual one are asked first, and then any other."""
    splits = {
        file: split_in(file.stem) or split_in(str(file.parent.relative_to(root)))
        for file in files
        # The labels of a sample submission are made up.
        if file.suffix.lower() in TABLE_SUFFIXES and "submission" not in file.stem.lower()
    }
    usual = [file for file, split in splits.items() if split or file.stem.lower() in _USUAL_NAMES]
    homes = {root.joinpath(*names): split_in("/".join(names)) for names, images in tree if images}
    problems: list[FewshiftError] = []
    for tables in (usual, [file for file in splits if file not in usual]):
        read = {}
        for table in tables:
            try:
                found = read_manifest(table, columns, context, splits[table], homes)
            except NoLabels as error:
                if columns:
                    problems.append(error)
            except FewshiftError as error:
                # A competition's test table has other columns, but no labels.
                is_unlabelled = isinstance(error, AmbiguousColumns) and splits[table] == "test"
                if splits[table] and not is_unlabelled:
                    raise
                problems.append(error)
            else:
                if any(has_image_suffix(e.path) or Path(e.path).is_file() for e in found.entries):
                    read[table] = found
        if read:
            return _merged(read, tree)
    if problems:
        raise problems[0]
    return None


def _merged(read: Mapping[Path, Listing], tree: Tree) -> Listing:
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    earlier: dict[str, tuple[Path, str]] = {}
    for table, found in read.items():
        for entry in found.entries:
            first, label = earlier.setdefault(entry.path, (table, entry.label))
            if first == table:
                entries.append(entry)
            elif label != entry.label:
                raise FewshiftError(
                    f"{first} and {table} give {entry.path} different classes. "
                    "Open the table that is right, in place of the folder."
                )
        blank = set(found.unlabelled)
        skipped += (item for item in found.skipped if item.path not in blank)
    photos = [image for _, images in tree for image in images]
    photos += (path for found in read.values() for path in found.unlabelled)
    unlabelled = [path for path in dict.fromkeys(photos) if path not in earlier]
    return Listing("manifest", entries, skipped, unlabelled=unlabelled)
