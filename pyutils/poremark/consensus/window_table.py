"""The table that carries one part's windows from the step that builds them to the step that joins them."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from poremark.consensus.strands import Site
from poremark.consensus.window import Window
from poremark.formats.companions import StrandCalls
from poremark.formats.results import table_rows, write_table


def write_windows(path: Path, windows: Iterable[Window]) -> None:
    write_table(path, Window._fields, ((*window[:-1], json.dumps(window.strand_sites)) for window in windows))


def read_windows(path: Path) -> Iterator[Window]:
    for row in table_rows(path):
        anchor, start, end, depth = (int(row[column]) for column in ("anchor", "start", "end", "depth"))
        sites = [Site(offset, StrandCalls(*calls)) for offset, calls in json.loads(row["strand_sites"])]
        yield Window(anchor, start, end, depth, row["closes_circle"] == "True", row["bases"], row["plain"], sites)
