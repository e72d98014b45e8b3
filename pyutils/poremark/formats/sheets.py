"""Tables that people type or save from a spreadsheet."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from poremark.support.errors import InputError

_SEPARATORS = ",\t;|"
_ROWS_SEARCHED_FOR_HEADER = 20
# Text pasted from a web page brings these along, and names that look the same must match.
_INVISIBLE = str.maketrans({"\xa0": " ", "\u200b": "", "\ufeff": ""})
MAX_SHEET_ROWS = 100_000
MAX_SHEET_BYTES = 50_000_000


@dataclass(frozen=True)
class Sheet:
    """Rows by their number in the file, as a spreadsheet shows it. Empty cells are left out of a row."""

    columns: list[str]
    rows: dict[int, dict[str, str]]


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; from a spreadsheet, save it as 'CSV UTF-8'") from None


def column_key(title: str) -> str:
    """`Release Date` and `release-date` both become `release_date`."""
    return re.sub(r"[\s_-]+", "_", title.strip().lstrip("#").strip().lower())


def read_sheet(path: Path, known_columns: Collection[str]) -> Sheet:
    """Read a sheet whose header is the row, under any separator, that names the most known columns."""
    if path.is_file() and path.stat().st_size > MAX_SHEET_BYTES:
        raise InputError(f"{path}: a sheet may have at most {MAX_SHEET_BYTES:,} bytes")
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    candidates = [
        (len({column_key(cell) for cell in cells} & set(known_columns)), -number, separator)
        for separator in _SEPARATORS
        for number, cells in zip(range(1, _ROWS_SEARCHED_FOR_HEADER), _rows(path, text, separator), strict=False)
    ]
    matches, negated_row, separator = max(candidates, key=lambda candidate: candidate[:2])
    if not matches:
        raise InputError(f"{path}: found no header row; it must name columns among: {', '.join(known_columns)}")
    columns: list[str] = []
    rows: dict[int, dict[str, str]] = {}
    for number, cells in enumerate(_rows(path, text, separator), 1):
        if number == -negated_row:
            columns = [column_key(cell) for cell in cells]
        elif number > -negated_row and any(cells) and not _is_comment(where := f"{path}, row {number}", cells):
            rows[number] = _name_cells(where, columns, cells)
            if len(rows) > MAX_SHEET_ROWS:
                raise InputError(f"{path}: a sheet may have at most {MAX_SHEET_ROWS:,} rows")
    if repeated := [column for column in known_columns if columns.count(column) > 1]:
        raise InputError(f"{path}, row {-negated_row}: the column '{repeated[0]}' appears twice")
    if not rows:
        raise InputError(f"{path}: has a header but no rows")
    return Sheet([column for column in columns if column], rows)


def _rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
            yield [cell.translate(_INVISIBLE).strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as a table ({error})") from None


def _is_comment(where: str, cells: list[str]) -> bool:
    if re.match(r"#\d+( |$)", cells[0]) and any(cells[1:]):
        raise InputError(
            f"{where}: '{cells[0]}' could be a name or a comment; remove the # from a name, or put a space after it"
        )
    return cells[0].startswith(("#", "```"))


def _name_cells(where: str, columns: list[str], cells: list[str]) -> dict[str, str]:
    for position, cell in enumerate(cells):
        if cell and (position >= len(columns) or not columns[position]):
            raise InputError(
                f"{where}: '{cell}' has no column title; put quotes round a value that holds the separator"
            )
    return {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
