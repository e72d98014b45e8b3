"""`poremark-report`: from result folders to a page and its tables."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from poremark.comparison.sample import compare_sample
from poremark.formats.results import write_summary
from poremark.report import exports
from poremark.report.assembly_tables import assembly_tables
from poremark.report.collection import load_study
from poremark.report.input_tables import input_tables
from poremark.report.leaderboard import leaderboard
from poremark.report.methods import Methods, provenance
from poremark.report.page import render_page
from poremark.report.read_tables import read_tables
from poremark.report.stored_reads import count_lacking_reads
from poremark.report.tables import comparison_tables, summary_rows
from poremark.report.verdict import overall_headline, sample_findings
from poremark.support.outputs import atomic_file, atomic_folder, scratch_beside

log = logging.getLogger(__name__)


def write_report(
    folders: Sequence[Path], output: Path, table_folder: Path | None, run: Path | None, headline: str | None
) -> None:
    with atomic_file(output, [run] if run else []) as partial, scratch_beside(output) as scratch:
        study = load_study(folders, run, headline)
        samples = {name: compare_sample(study.typed(name), study.headline) for name in study.samples}
        for result in study.of("reads"):
            count_lacking_reads(result, samples[result.sample].reads.reads)
        tables = read_tables(study, samples) | assembly_tables(study, samples) | input_tables(study)
        tables |= comparison_tables(samples)
        findings = {name: sample_findings(study, sample, tables) for name, sample in samples.items()}
        answer, methods, sources = overall_headline(study, findings), Methods(study, samples), provenance(study)
        trained_on = [t.sample for sample in samples.values() for t in sample.trials if t.model.inside_group]
        content = {
            "answer": answer,
            "findings": findings,
            "leaderboards": {name: leaderboard(study, sample) for name, sample in samples.items()},
            "first_sample": "".join([*trained_on, *samples][:1]),
            "methods": methods,
            "provenance": sources,
        }
        partial.write_text(render_page(study, tables, content, scratch), encoding="utf-8")
        if table_folder:
            rows = summary_rows(study, samples)
            verdicts = {sample: list(map(asdict, found)) for sample, found in findings.items()}
            summary = {
                "headline": study.headline,
                "simulated_samples": study.simulated_samples,
                "verdict": {"answer": answer, "samples": verdicts},
                "results": rows,
                "methods": {"text": methods.text, "references": methods.references},
                "provenance": sources,
                "runs": study.runs,
            }
            with atomic_folder(table_folder, "report", folders) as folder:
                exports.write_tables(folder, rows, tables)
                exports.write_model_cards(folder, study, samples)
                write_summary(folder, "run", summary)
    log.info("%s. The report is %s.", answer, output)
