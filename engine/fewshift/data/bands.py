"""The note on which bands and slices of TIFF files are used."""

from collections.abc import Iterable
from contextlib import suppress

from fewshift.data.images import TIFF_SUFFIXES
from fewshift.data.names import natural_key
from fewshift.data.reader import suffix_of, tiff_choices
from fewshift.jobs import JobContext
from fewshift.storage.file_index import Row, open_file, path_key, recall, remember
from fewshift.storage.stamps import settled_stamp


def band_notes(paths: Iterable[str], context: JobContext) -> list[str]:
    """One note for all of ``paths``, or none if each is shown whole."""
    tiffs = [path for path in paths if suffix_of(path) in TIFF_SUFFIXES]
    if not tiffs:
        return []
    known = recall("bands", tiffs)
    rows: list[Row] = []
    for path, result in zip(tiffs, known, strict=True):
        if result is None:
            context.check()
            with suppress(Exception), open_file(path) as file:  # Reading it reports the fault.
                rows.append((path_key(path), settled_stamp(path), "\n".join(tiff_choices(file))))
    remember("bands", rows)
    results = {*known, *(result for _, _, result in rows)}
    choices = {line for result in results if result for line in str(result).splitlines()}
    used = "; ".join(sorted(choices, key=natural_key))
    return [f"Used from TIFF files: {used}."] if used else []
