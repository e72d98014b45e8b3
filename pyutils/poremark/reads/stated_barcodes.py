"""Barcodes that another program has already found: in calls' tags, in their folders' names, or in a table."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import IO

from poremark.formats.barcode_tags import UNCLASSIFIED, BarcodeTags, StatedBarcode, barcode_name, stated_barcode
from poremark.formats.call_files import MINKNOW_FOLDER, find_call_files, is_call_file
from poremark.formats.calls import read_call_file
from poremark.formats.read_names import read_id_in
from poremark.formats.sheets import MAX_SHEET_BYTES, column_key
from poremark.formats.text import read_records
from poremark.reads.kits import barcodes_by_sequence
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError, reading
from poremark.support.progress import track

# Deepbinner's table, MinKNOW's and Dorado's summaries, and poremark's own table.
_BARCODE_COLUMNS = ("barcode_call", "barcode_arrangement", "barcode")
BARCODE_IN_A_NAME = re.compile(r"(?<![a-z0-9])(barcode\d+|unclassified)(?![a-z0-9])", re.IGNORECASE)
_DISPUTED = ""


class BarcodeRequests:
    """Matches the barcodes that a user asks for, by number or by alias, with those that reads state."""

    def __init__(self, requests: Collection[str]) -> None:
        self._requests = {request.strip().casefold(): barcode_name(request) for request in requests}
        self.met: set[StatedBarcode] = set()

    def label(self, stated: StatedBarcode) -> str:
        """`barcode_name` of the request for the read's alias, if there is one. Otherwise its barcode or its alias."""
        barcode, alias = stated
        if barcode and not barcode.strip("ACGT"):
            barcode = barcodes_by_sequence().get(barcode)
        self.met.add(StatedBarcode(barcode, alias))
        return self._requests.get((alias or "").casefold()) or barcode or alias or UNCLASSIFIED

    def require_unambiguous(self, source: Path) -> None:
        """Once every read has its label, refuses labels that could mix up two samples."""
        barcodes = {stated.barcode for stated in self.met} | self._requests.keys()
        for barcode, alias in sorted(self.met, key=str):
            if not alias or (label := barcode_name(alias)) == barcode:
                continue
            is_asked_for, looks_like_barcode = alias.casefold() in self._requests, label != alias
            if is_asked_for and looks_like_barcode and label in barcodes:
                raise InputError(
                    f"{source}: '{alias}' could mean {label}, but is also the alias of {barcode or 'a barcode'}; "
                    f"write each barcode in full, as in '{label}'"
                )
            if is_asked_for and barcode in self._requests:
                raise InputError(f"{source}: '{alias}' is the alias of {barcode}; ask for those reads by one name")
            is_needed = not self._requests or label in self._requests.values()
            if not barcode and not is_asked_for and looks_like_barcode and is_needed:
                raise InputError(
                    f"{source}: states the alias '{alias}' but not its barcode, which need not be {label}; "
                    f"ask for the barcode '{alias}', exactly so"
                )


def stated_barcodes(paths: Sequence[Path], requests: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Each read's ID and barcode. A split read has the barcode that its classified parts agree on."""
    found: DiskStore[str] = DiskStore()
    wanted = BarcodeRequests(requests)
    for path in paths:
        pairs = _call_barcodes(path) if path.is_dir() or is_call_file(path) else _table_barcodes(path)
        for read_id, stated in track(pairs, "Reading barcodes", "reads"):
            barcode = wanted.label(stated)
            earlier = found.add(read_id, barcode)
            if earlier not in (None, barcode) and barcode != UNCLASSIFIED:
                found.replace(read_id, barcode if earlier == UNCLASSIFIED else _DISPUTED)
    wanted.require_unambiguous(paths[0])
    if all(barcode == UNCLASSIFIED for _, barcode in found.items()):
        raise InputError(f"{paths[0]}: states no barcode for any read; give the kit to find them in the calls")
    return ((read_id, UNCLASSIFIED if barcode == _DISPUTED else barcode) for read_id, barcode in found.items())


def barcode_in_path(path: Path) -> StatedBarcode:
    """What a file's folder or name says of all its reads. MinKNOW names a barcode's folder by its alias."""
    folder = path.absolute().parent
    if BARCODE_IN_A_NAME.fullmatch(folder.name):
        return StatedBarcode(barcode_name(folder.name))
    if MINKNOW_FOLDER.fullmatch(folder.parent.name):
        return StatedBarcode(alias=folder.name)
    names = set(map(barcode_name, BARCODE_IN_A_NAME.findall(path.name)))
    return StatedBarcode(names.pop() if len(names) == 1 else None)


def completed(stated: StatedBarcode, by_path: StatedBarcode) -> StatedBarcode:
    """A read's own tags come first. Its file's place fills in what they leave out."""
    return StatedBarcode(stated.barcode or by_path.barcode, stated.alias or by_path.alias)


def _call_barcodes(root: Path) -> Iterator[tuple[str, StatedBarcode]]:
    for path in find_call_files([root]):
        by_path = barcode_in_path(path)
        for call in read_call_file(path) if path.stat().st_size else ():
            if not call.is_duplex:
                yield call.read_id, completed(StatedBarcode(call.barcode, call.alias), by_path)


def _table_barcodes(path: Path) -> Iterable[tuple[str, StatedBarcode]]:
    def parse(_first_line: str, lines: IO[str]) -> Iterator[tuple[str, StatedBarcode]]:
        header = next((line for line in lines if re.search(r"\bread[ _-]id\b", line, re.IGNORECASE)), "")
        separator = max("\t,;|", key=header.count)
        rows = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        columns = [column_key(title) for title in next(rows([header]), [])]
        column = next((name for name in _BARCODE_COLUMNS if name in columns), None)
        if "read_id" not in columns or not column:
            raise InputError(f"{path}: needs a read_id column and one of {', '.join(_BARCODE_COLUMNS)}")
        # Dorado's older summaries copy the BC tag, which may be an alias.
        holds_bc_tags = column == "barcode" and "mean_qscore_template" in columns
        for cells in rows(lines):
            row = dict(zip(columns, map(str.strip, cells), strict=False))
            if (read_id := row.get("read_id")) and not read_id.startswith(("#", "```")):
                parent = row.get("parent_read_id", "").strip("-")
                yield read_id_in(parent or read_id), _in_cells(row.get(column, ""), row.get("alias", ""), holds_bc_tags)

    with reading(path, "a table of barcodes"):
        yield from read_records(path, parse, MAX_SHEET_BYTES, f"has no row of reads within {MAX_SHEET_BYTES:,} bytes")


@cache
def _in_cells(barcode: str, alias: str, is_bc_tag: bool) -> StatedBarcode:
    if is_bc_tag:
        return stated_barcode(BarcodeTags(bc=barcode))
    return StatedBarcode(barcode_name(barcode), None if alias in ("", "-", barcode) else alias)
