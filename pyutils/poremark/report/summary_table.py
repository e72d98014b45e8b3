"""The rows of `summary.tsv`: one for each sample and basecaller."""

from collections.abc import Iterable, Iterator
from itertools import chain

from poremark.formats.results import CONSENSUS, Summary, plain
from poremark.formats.summaries import AssemblyScores, ReadScores
from poremark.report.study import LABELS, Study, fields_of, row_of, with_intervals

# Every summary has these columns, in this order, whatever was run.
_READ_FIELDS = (
    "reads",
    *with_intervals("median_identity", "mean_identity", "mean_acc", "mean_iden"),
    *("aligned_reads", "unaligned_reads", "empty_reads", "missing_reads", "split_reads"),
    *("bases", "median_length", "n50", "median_relative_length", "aligned_fraction"),
    *("median_quality", "mean_quality", "pass_reads", "pass_bases", "pass_median_identity", "fail_median_identity"),
    *("duplex", "duplex_rate"),
)
_SPEED_FIELDS = ("samples_per_second", "bases_per_second", "seconds", "hardware", "threads", "tool", "version", "model")
_ASSEMBLY_FIELDS = (
    *("scored_bases", "errors", "small_errors", "substitutions", "identity"),
    *with_intervals("q_score", "small_q_score", "median_identity"),
    *("reference_covered", "missing_reference_bases", "unaligned_bases"),
)
_POLISHED_FIELDS = ("scored_bases", "errors", "small_errors", "q_score", "small_q_score")


def summary_table(study: Study, additions: Iterable[Summary]) -> list[Summary]:
    """All rows have the same columns: the stored scores, and then the `additions` of the sections."""
    columns = dict.fromkeys((*LABELS, *_READ_FIELDS, "depth", "quality_r_squared", *_SPEED_FIELDS))
    columns |= dict.fromkeys(("release_date", *(f"{CONSENSUS}_{field}" for field in _ASSEMBLY_FIELDS)))
    rows = {
        (result.sample, result.basecaller): {"release_date": study.release_dates.get(result.basecaller)}
        for result in study.results
        if isinstance(result, ReadScores | AssemblyScores)
    }
    for part in chain(_stored_scores(study), additions):
        rows[part["sample"], part["basecaller"]] |= part
        columns |= dict.fromkeys(part)
    return [plain(columns | row) for row in rows.values()]


def _stored_scores(study: Study) -> Iterator[Summary]:
    for scores in study.call_sets():
        yield {
            **row_of(scores, *_READ_FIELDS),
            "depth": study.depth(scores),
            "quality_r_squared": scores.quality_regression and scores.quality_regression.r_squared,
            **fields_of(scores.speed, *_SPEED_FIELDS),
        }
    for assembly in sorted(study.of(AssemblyScores), key=lambda result: (result.stage != CONSENSUS, result.stage)):
        yield row_of(assembly) | {f"{assembly.stage}_{name}": value for name, value in _figures(assembly).items()}


def _figures(assembly: AssemblyScores) -> Summary:
    fields = fields_of(assembly, *(_ASSEMBLY_FIELDS if assembly.stage == CONSENSUS else _POLISHED_FIELDS))
    if assembly.stage == CONSENSUS:
        fields |= fields_of(assembly, "large_gap_bases", "extra_copy_bases", "strand_disagreements")
        fields |= {f"small_{name}": count for name, count in assembly.small_errors_by_class.items()}
    if assembly.scored_bases:
        return fields
    # Nothing was assembled, which must not read as no errors.
    kept = ("scored_bases", "reference_covered", "missing_reference_bases", "unaligned_bases")
    return {field: value if field in kept else None for field, value in fields.items()}
