"""The rows of the three sheets."""

import re
import shlex
import unicodedata
from collections.abc import Iterator, Sequence, Set
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from dateutil import parser as dates
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from poremark.formats.sheets import read_sheet
from poremark.planning.problems import Origin, Problems, closest
from poremark.support.errors import InputError

ENGINE = "poremark"


def _one_line(text: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Zl", "Zp") for letter in text):
        raise ValueError("it holds a line break or another invisible character")
    return text


def _balanced(text: str) -> str:
    shlex.split(text)
    return text


def _image(text: str) -> str:
    if not re.fullmatch(r"[\w/.][\w./:@+-]*", text):
        raise ValueError("an image's name may hold only letters, digits and . / : @ + _ -")
    return text


def _decimal(text: str) -> str:
    """A spreadsheet may write one and a half as `1,5`. `1,500` could mean either, and stays to be refused."""
    return re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", text)


def _unambiguous_date(text: str) -> str:
    year_first = bool(re.match(r"\d{4}", text))
    readings = {
        dates.parse(text, default=dates.parse(f"{year}-01-01"), dayfirst=day_first and not year_first).date()
        for day_first in (False, True)
        for year in (2001, 2002)
    }
    if len(readings) > 1 or not date(2010, 1, 1) < min(readings) < date(2100, 1, 1):
        raise ValueError("it could mean more than one date; write it as YYYY-MM-DD")
    return readings.pop().isoformat()


# A Mac may spell an accent as two characters, and the same name must match across sheets.
Name = Annotated[
    str, Field(max_length=100), AfterValidator(_one_line), AfterValidator(partial(unicodedata.normalize, "NFC"))
]
Text = Annotated[str, AfterValidator(_one_line)]


class SampleRow(BaseModel):
    sample: Name
    reference: Text | None = None
    truth: Annotated[Literal["trusted", "relative", "own"], BeforeValidator(str.lower)] | None = None
    annotation: Text | None = None
    signal: Text | None = None
    barcode: Name | None = None
    kit: Text | None = None
    barcodes: Text | None = None
    role: Annotated[Literal["test", "train", "both"], BeforeValidator(str.lower)] | None = None
    group: Name | None = None
    mask: Text | None = None
    hifi: Text | None = None
    illumina_1: Text | None = None
    illumina_2: Text | None = None
    nanopore: Text | None = None


class BasecallerRow(BaseModel):
    name: Name
    tool: Annotated[str, AfterValidator(str.lower)]
    model: Text | None = None
    args: Annotated[Text, AfterValidator(_balanced)] | None = None
    container: Annotated[str, AfterValidator(_image)] | None = None
    release_date: Annotated[str, AfterValidator(_unambiguous_date)] | None = None


class CallsRow(BaseModel):
    sample: Name
    name: Name
    reads: Text | None = None
    barcode: Name | None = None
    assembly: Text | None = None
    hours: Annotated[float, BeforeValidator(_decimal), Field(gt=0, allow_inf_nan=False)] | None = None
    hardware: Name | None = None
    release_date: Annotated[str, AfterValidator(_unambiguous_date)] | None = None


Row = TypeVar("Row", bound=BaseModel)


def read_rows(model: type[Row], staged: Path, address: str, problems: Problems) -> Iterator[tuple[Row, Origin]]:
    """The valid rows of the sheet that the user knows by `address`. Columns of the user's own are ignored."""
    folder, _, name = address.rpartition("/")
    try:
        sheet = read_sheet(staged, list(model.model_fields))
    except InputError as error:
        problems.messages.append(str(error).replace(str(staged), name, 1))
        return
    _report_unknown_columns(sheet.columns, model.model_fields.keys(), name, problems)
    if missing := [
        column for column, field in model.model_fields.items() if field.is_required() and column not in sheet.columns
    ]:
        problems.add(name, f"needs the column {' and '.join(map(repr, missing))}")
        return
    for number, cells in sheet.rows.items():
        origin = Origin(folder, name, number)
        if row := problems.validate(model, cells, origin):
            yield row, origin


def _report_unknown_columns(columns: Sequence[str], known: Set[str], sheet: str, problems: Problems) -> None:
    """A slip of the finger is a problem, since ignoring it would change the result. Other columns get one note."""
    absent, ignored = known - set(columns), []
    for column in dict.fromkeys(column for column in columns if column and column not in known):
        if meant := closest(column, absent, 0.8):
            problems.add(f"{sheet}, column '{column}'", f"unknown column; did you mean '{meant}'?")
        else:
            meant = closest(column, absent) or closest(column, known, 0.8)
            ignored.append(f"'{column}'" + (f" (did you mean '{meant}'?)" if meant else ""))
    if ignored:
        problems.notes.append(f"{sheet}: ignored the column{'s' * (len(ignored) > 1)} {', '.join(ignored)}")
