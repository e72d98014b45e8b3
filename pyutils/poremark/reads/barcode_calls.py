"""`poremark-barcode-calls`: one barcode's calls out of a whole run's, with their headers and tags unchanged."""

import logging
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from poremark.formats.barcode_tags import UNCLASSIFIED, StatedBarcode, barcode_name
from poremark.formats.call_files import MINKNOW_FOLDER, find_call_files, is_alignment_file, open_alignments
from poremark.formats.call_filter import filter_alignments, filter_text
from poremark.formats.calls import barcode_in_record, barcode_in_title, read_group_barcodes, text_records
from poremark.formats.discovery import bare_name
from poremark.reads.stated_barcodes import BARCODE_IN_A_NAME, BarcodeRequests, barcode_in_path, completed
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder
from poremark.support.progress import track

log = logging.getLogger(__name__)

_RECORDS_SAMPLED = 50
IsWanted = Callable[[StatedBarcode], bool]


def write_barcode_calls(paths: Sequence[Path], barcode: str, output: Path) -> None:
    """Copy the calls of one barcode into a folder.

    `barcode` is a barcode or its alias. Files that are already sorted by barcode are copied or skipped unread.
    """
    requests, sorted_files = BarcodeRequests([barcode]), _SortedFiles()

    def is_wanted(by_path: StatedBarcode, stated: StatedBarcode) -> bool:
        return requests.label(completed(stated, by_path)) == barcode_name(barcode)

    files = [path for path in find_call_files(paths) if path.stat().st_size]
    with atomic_folder(output, "barcode-calls", files) as folder:
        for number, path in enumerate(track(files, "Choosing calls", "files")):
            target, wanted = folder / f"{number:06d}_{path.name}", partial(is_wanted, barcode_in_path(path))
            if (stated := sorted_files.barcode_of(path)) is None:
                _filter(path, target, wanted)
            elif wanted(stated):
                shutil.copyfile(path, target)
        requests.require_unambiguous(paths[0])
        if not (kept := len(list(folder.iterdir()))):
            raise InputError(f"{paths[0]}: has no reads of '{barcode}'; {_what_it_has(requests)}")
    log.info("%s has reads in %d of %d files.", barcode, kept, len(files))


class _SortedFiles:
    """Tells the files whose reads all have one barcode: their place says so, and their first reads agree."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, StatedBarcode] = {}

    def barcode_of(self, path: Path) -> StatedBarcode | None:
        by_path, folder = barcode_in_path(path), path.absolute().parent
        if not any(by_path) or not _holds_one_barcode(path):
            return None
        if folder in self._by_folder:
            return self._by_folder[folder]
        found = {completed(stated, by_path) for stated in _first_barcodes(path)}
        stated = found.pop() if len(found) == 1 else None
        if stated is None or by_path.barcode not in (None, stated.barcode):
            return None
        # A run has tens of thousands of files, and MinKNOW keeps each barcode's in a folder.
        if MINKNOW_FOLDER.fullmatch(folder.parent.name):
            self._by_folder[folder] = stated
        return stated


def _holds_one_barcode(path: Path) -> bool:
    """Whether it is placed or named as a demultiplexer would do it. `barcode01-12.fastq` is several files joined."""
    folder = path.absolute().parent
    return bool(
        MINKNOW_FOLDER.fullmatch(folder.parent.name)
        or BARCODE_IN_A_NAME.fullmatch(folder.name)
        or BARCODE_IN_A_NAME.fullmatch(bare_name(path).rpartition("_")[2])
    )


def _first_barcodes(path: Path) -> list[StatedBarcode]:
    if not is_alignment_file(path):
        return [barcode_in_title(title) for title, _, _ in islice(text_records(path), _RECORDS_SAMPLED)]
    with open_alignments(path) as file:
        groups = read_group_barcodes(file)
        return [barcode_in_record(record, groups) for record in islice(file.fetch(until_eof=True), _RECORDS_SAMPLED)]


def _filter(path: Path, target: Path, is_wanted: IsWanted) -> None:
    if not is_alignment_file(path):
        return filter_text(path, target, lambda title: is_wanted(barcode_in_title(title)))
    with open_alignments(path) as file:
        groups = read_group_barcodes(file)
    return filter_alignments(path, target, lambda record: is_wanted(barcode_in_record(record, groups)))


def _what_it_has(requests: BarcodeRequests) -> str:
    names = {" = ".join(filter(None, stated)) for stated in requests.met} - {"", UNCLASSIFIED}
    if not names:
        return "it states no barcodes, so if it holds just this sample's calls, give no barcode for it"
    return f"it has {', '.join(sorted(names)[:12])}{' and more' * (len(names) > 12)}"
