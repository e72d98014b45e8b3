"""`poremark-report`: from result folders to a page and its tables."""

import logging
from collections.abc import Sequence
from pathlib import Path

from poremark.report.collection import load_study
from poremark.report.contents import gather_contents
from poremark.report.exports import write_exports, write_tables
from poremark.report.locations import Locations
from poremark.report.page import render_page
from poremark.support.outputs import atomic_file, scratch_beside

log = logging.getLogger(__name__)


def write_report(
    folders: Sequence[Path],
    output: Path,
    table_folder: Path | None,
    run: Path | None,
    headline: str | None,
    threads: int = 1,
) -> None:
    with atomic_file(output, [run] if run else []) as partial, scratch_beside(output) as scratch:
        study = load_study(folders, run, headline, Locations(output.absolute().parent, staged=bool(run)), threads)
        contents = gather_contents(study)
        tables = write_tables(study, contents.tables, scratch / "tables")
        partial.write_text(render_page(study, contents, tables), encoding="utf-8")
        if table_folder:
            write_exports(table_folder, study, contents, tables, folders)
    log.info("%s. The report is %s.", contents.answer, output)
