"""What a report publishes for other programs: tables, `summary.json`, MultiQC's table and model cards."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.comparison.trials import Trial
from poremark.formats.results import Summary, read_summary, write_frame, write_summary, write_table
from poremark.formats.summaries import Training
from poremark.report import wording
from poremark.report.collection import RUN
from poremark.report.contents import Contents
from poremark.report.study import Study
from poremark.scoring.statistics import TAIL
from poremark.support.naming import identifier
from poremark.support.outputs import atomic_file, atomic_folder
from poremark.training.model_card import write_model_card

_EXPORTS = ("summary.tsv", "summary.json", "poremark_mqc.tsv", "tables")
_MULTIQC_HEADER = """\
# id: poremark
# section_name: poremark
# description: Accuracy of each basecaller on each sample. Identities are percentages.
# plot_type: table
# pconfig:
#   id: poremark_table
#   title: "poremark: basecaller accuracy"
# headers:
#   reads: {title: Reads, format: "{:,.0f}"}
#   accuracy: {title: Accuracy on shared stretches, suffix: "%", format: "{:.2f}", max: 100}
#   delivered_bases: {title: Bases delivered, format: "{:,.0f}"}
#   median_identity: {title: Median identity, suffix: "%", format: "{:.2f}", max: 100}
#   mean_acc: {title: Mean accuracy, suffix: "%", format: "{:.2f}", max: 100}
#   n50: {title: Read N50, format: "{:,.0f}"}
#   consensus_small_errors: {title: Small consensus errors, format: "{:,.0f}"}
#   consensus_small_q_score: {title: Consensus Q, format: "{:.1f}"}
#   plain_small_errors: {title: Plain consensus errors, format: "{:,.0f}"}
#   changed_genes: {title: Changed genes, format: "{:,.0f}"}
#   broken_genes: {title: Broken genes, format: "{:,.0f}"}
#   samples_per_second: {title: Samples a second, format: "{:,.0f}"}
"""
_MULTIQC_SCALES = {
    "reads": 1,
    "median_identity": 100,
    "mean_acc": 100,
    "n50": 1,
    "consensus_small_errors": 1,
    "consensus_small_q_score": 1,
    "samples_per_second": 1,
    "accuracy": 100,
    "delivered_bases": 1,
    "plain_small_errors": 1,
    "changed_genes": 1,
    "broken_genes": 1,
}


def write_tables(study: Study, tables: Mapping[str, pd.DataFrame], folder: Path) -> Path:
    """Those that are not empty, into a new folder. The page and the exports both take them from there."""
    folder.mkdir()
    filled = [name for name, table in tables.items() if len(table)]
    list(study.map(lambda name: write_frame(folder / f"{name}.tsv", tables[name]), filled))
    return folder


def write_exports(output: Path, study: Study, contents: Contents, tables: Path, inputs: Sequence[Path]) -> None:
    """Replaces what an earlier report put in `output`, which may be the folder of the run itself."""
    rendered_before = (output / "summary.json").exists() and read_summary(output).get("kind") == RUN
    with atomic_folder(output, "report", inputs, _EXPORTS if rendered_before else ()) as folder:
        shutil.copytree(tables, folder / "tables")
        _write_summary_table(folder / "summary.tsv", contents.summary_rows)
        _write_multiqc(folder / "poremark_mqc.tsv", contents.summary_rows)
        write_summary(folder, RUN, _summary(study, contents))
    # One by one, since the models themselves may be in the same folders.
    _write_model_cards(output, study)


def _summary(study: Study, contents: Contents) -> Summary:
    verdicts = {sample: list(map(asdict, found)) for sample, found in contents.findings.items()}
    return {
        "headline": study.headline,
        "simulated_samples": study.simulated_samples,
        "verdict": {
            "answer": contents.answer,
            "study": list(map(asdict, contents.study_findings)),
            "samples": verdicts,
        },
        "results": contents.summary_rows,
        "methods": {"text": " ".join(contents.methods.paragraphs), "references": contents.methods.references},
        "provenance": contents.provenance,
        "runs": [run.model_dump() for run in study.runs],
    }


def _write_summary_table(path: Path, rows: Sequence[Summary]) -> None:
    columns = list(rows[0]) if rows else ["sample", "basecaller", "reads", "median_identity"]
    write_table(path, columns, [row.values() for row in rows])


def _write_multiqc(path: Path, rows: Sequence[Summary]) -> None:
    columns = [column for column in _MULTIQC_SCALES if any(row.get(column) is not None for row in rows)]
    lines = [
        [
            # MultiQC takes a line that starts with # for a setting, and does not know quoted cells.
            " ".join(f"{row['sample']} | {row['basecaller']}".replace('"', "'").split()).lstrip("#"),
            *(row[column] and row[column] * _MULTIQC_SCALES[column] for column in columns),
        ]
        for row in rows
    ]
    write_table(path, ["Sample", *columns], lines)
    path.write_text(_MULTIQC_HEADER + path.read_text(encoding="utf-8"), encoding="utf-8")


def _write_model_cards(folder: Path, study: Study) -> None:
    for model in study.of(Training):
        if model.exported:
            trials = [(s, t) for s in study.samples.values() for t in s.trials if t.model.name == model.basecaller]
            held_out = [_held_out_row(sample, trial) for sample, trial in trials if trial.model.held_out]
            names = model.model_dump(include={"basecaller", "parent_basecaller"})
            with atomic_file(folder / "models" / identifier(model.basecaller) / "model_card.md") as card:
                write_model_card(card, read_summary(model.folder) | names, held_out)


def _held_out_row(sample: SampleComparison, trial: Trial) -> Summary:
    """A card always compares errors on the same stretches, whatever ranks the report."""
    pair = sample.reads.by_errors(trial.reads.first, trial.reads.second, TAIL)
    accuracy, parent_accuracy = (1 - errors / pair.bases if pair.bases else math.nan for errors in pair.errors)
    return {
        "sample": sample.name,
        "reads": pair.units,
        "parent": pair.second,
        "parent_identity": parent_accuracy,
        "identity": accuracy,
        "change_text": wording.errors_and_yield(pair) if pair.bases else wording.ABSENT,
        "verdict": pair.outcome + (f"; consensus: {trial.assemblies.outcome}" if trial.assemblies else ""),
    }
