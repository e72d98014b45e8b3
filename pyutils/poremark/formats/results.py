"""poremark's own result files: a versioned `summary.json` in each result folder, with tables beside it."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from poremark import __version__
from poremark.support.errors import InputError, reading

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
# The stages of an assembly result that are not polishers.
CONSENSUS, PLAIN = "consensus", "plain"
# The stage of an assembly of the user's that has no label.
UNLABELLED = "assembly"
Summary = dict[str, Any]
# A spreadsheet runs a cell that starts like a formula. An apostrophe in front makes it text, and is dropped on reading.
_NEEDS_GUARD = re.compile(r"'*[=+\-@\t\r]")
_TEXT_COLUMNS = (
    *("read_id", "contig", "assembly_contig", "sample", "basecaller", "ref", "alt", "context", "motif"),
    *("gene", "symbol", "product", "allele"),
)


def write_summary(folder: Path, kind: str, fields: Mapping[str, Any]) -> None:
    summary = {"kind": kind, "format_version": FORMAT_VERSION, "poremark_version": __version__, **fields}
    (folder / "summary.json").write_text(json.dumps(plain(summary), indent=1, allow_nan=False) + "\n")


def read_summary(folder: Path) -> Summary:
    path = folder / "summary.json"
    with reading(path, "JSON"):
        summary = json.loads(path.read_text())
        if summary.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{path}: written by poremark {summary['poremark_version']}; upgrade to read it")
    return summary


def plain(value: Any) -> Any:
    """The value in JSON's types. A number that is not finite becomes null."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell(value: object) -> str:
    if isinstance(value, str):
        return "'" + value if len(value) > 1 and _NEEDS_GUARD.match(value) else value
    if isinstance(value, float):
        return f"{value:.8g}" if math.isfinite(value) and not value.is_integer() else _whole(value)
    return "" if value is None else str(value)


def _whole(value: float) -> str:
    return str(int(value)) if math.isfinite(value) else ""


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """A function that writes one row of a tab-separated table."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(cell, columns))
        yield lambda row: writer.writerow(map(cell, row))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with table_writer(path, columns) as write_row:
        for row in rows:
            write_row(row)


def write_frame(path: Path, frame: "pd.DataFrame") -> None:
    write_table(path, list(frame.columns), frame.to_numpy(object, na_value=None).tolist())


def table_rows(path: Path) -> Iterator[dict[str, str]]:
    """Stream one of poremark's tables."""
    with reading(path, "a table"), path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            yield {column: _unguard(text) for column, text in row.items()}


def read_frame(path: Path, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """Load one of poremark's tables, or some of its columns. Names stay text, even those like `01` and `NA`."""
    import pandas as pd

    with reading(path, "a table"), path.open("rb") as file:
        header = file.readline().decode().rstrip("\r\n").split("\t")
        # A large report reads thousands of tables, so their cells are looked at only if some may be guarded.
        has_guards = any(b"'" in block for block in iter(partial(file.read, 1 << 20), b""))
        text = {column: object for column in header if column in _TEXT_COLUMNS}
        blanks = {column: [""] for column in header if column not in text}
        frame = pd.read_csv(path, sep="\t", usecols=columns, dtype=text, keep_default_na=False, na_values=blanks)
    for column in frame.columns.intersection(_TEXT_COLUMNS) if has_guards else ():
        frame[column] = frame[column].map(_unguard).astype(object)
    return frame


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _NEEDS_GUARD.match(text) else text
