"""The cells of a CSV, TSV, JSON Lines or ``.xlsx`` file, as text."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fewshift.errors import FewshiftError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
_MAX_SHEET_COLUMNS = 256
_SEPARATORS = ",;\t|: "

UNCLOSED = "\0"
"""Ends a cell whose quotation mark is never closed. No readable file holds it."""

Row = tuple[int, list[str]]
"""A row's number as the user's editor shows it, and its cells."""


def readings(path: Path) -> Iterator[Iterator[Row]]:
    """Each way to read the file as a table: one per sheet, or one per separator."""
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise FewshiftError(f"Cannot read {path}. Save it as .xlsx or as “CSV UTF-8”.")
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        yield from (_filled(path, _sheet_rows(sheet)) for sheet in _sheets(path))
    elif path.suffix.lower() == ".jsonl":
        yield _filled(path, _json_rows(path))
    else:
        text = read_text(path)
        _check_rows(path, text.rstrip().count("\n") + 1)
        yield from (_filled(path, _text_rows(text, mark)) for mark in _SEPARATORS)


def width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def read_text(path: Path) -> str:
    refusal = FewshiftError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8”.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise refusal from None
    if "\0" in text:
        raise refusal
    return text


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise FewshiftError(
            f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a manifest. "
            "Remove the columns that are not needed."
        )


def _check_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise FewshiftError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it up.")


def _filled(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    for number, cells in rows:
        _check_rows(path, number)
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield number, stripped


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(f"{text}\n{UNCLOSED}")
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        ):
            if cells != [UNCLOSED]:
                yield number, cells
    except csv.Error:  # A cell has grown past the library's limit.
        yield number + 1, [UNCLOSED]


def _json_rows(path: Path) -> Iterator[Row]:
    """The keys as a header, and then a row for each line."""
    records = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            records[number] = {**json.loads(line.strip() or "{}")}
        except (ValueError, TypeError):
            raise FewshiftError(
                f"Line {number} of {path} is not a JSON object. Mend or remove it."
            ) from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    yield 0, keys
    for number, record in records.items():
        yield number, [_json_cell(record.get(key)) for key in keys]


def _json_cell(value: object) -> str:
    if isinstance(value, list) and len(value) <= 1:
        return _json_cell(value[0]) if value else ""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _sheets(path: Path) -> list[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = openpyxl.load_workbook(path, data_only=True).worksheets
    except (FewshiftError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise.
        raise FewshiftError(
            f"{path} is damaged or has a password. Save it again as .xlsx or as “CSV UTF-8”."
        ) from error
    return [sheet for sheet in sheets if sheet.sheet_state == "visible"]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    # A class merged down many rows belongs to each of them.
    merged = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row + 1, area.max_row + 1)
    }
    rows = sheet.iter_rows(max_col=min(sheet.max_column, _MAX_SHEET_COLUMNS))
    for number, cells in enumerate(rows, 1):
        yield number, [_shown(merged.get((number, cell.column), cell)) for cell in cells]


def _shown(cell: Any) -> str:
    """The cell as the spreadsheet shows it: 7 formatted ``000`` is ``007``."""
    value = cell.value
    if type(value) in {int, float} and value == int(value):
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else str(value).removesuffix(" 00:00:00")
