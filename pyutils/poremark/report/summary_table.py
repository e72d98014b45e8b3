"""The rows of `summary.tsv`: one for each sample and basecaller."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from poremark.formats.results import CONSENSUS, Summary, plain
from poremark.formats.summaries import AssemblyScores, GivenAssemblyScores, ReadScores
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
_OTHER_ASSEMBLY_FIELDS = ("scored_bases", "errors", "small_errors", "q_score", "small_q_score")
_COVERAGE_FIELDS = ("scored_bases", "reference_covered", "missing_reference_bases", "unaligned_bases")
_GENE_COLUMNS = ("changed_genes", "broken_genes")


def summary_table(study: Study, additions: Iterable[Summary]) -> list[Summary]:
    """All rows have the same columns: the stored scores, and then the `additions` of the sections."""
    columns = dict.fromkeys((*LABELS, *_READ_FIELDS, "depth", "quality_r_squared", *_SPEED_FIELDS))
    columns |= dict.fromkeys(("release_date", *(f"{CONSENSUS}_{field}" for field in _ASSEMBLY_FIELDS)))
    columns |= dict.fromkeys(("assembly", *_GENE_COLUMNS, "genes_counted_in"))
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
            **({} if scores.speed else fields_of(scores.origin, "tool", "version", "model")),
        }
    built = sorted(study.of(AssemblyScores), key=lambda result: (result.stage != CONSENSUS, result.stage))
    main = {(r.sample, r.basecaller): r for r in built if r.stage == CONSENSUS}
    main |= {(r.sample, r.basecaller): r for r in study.featured()}
    for assembly in main.values():
        figures = _figures(assembly, _ASSEMBLY_FIELDS) | _unless_empty(assembly, _details(assembly))
        yield row_of(assembly) | _prefixed(CONSENSUS, figures | _genes(assembly)) | {"assembly": assembly.kind}
    for deciding in (scores for sample in study.samples.values() for scores in sample.assemblies.results.values()):
        if deciding.genes:
            yield row_of(deciding) | _genes(deciding) | {"genes_counted_in": deciding.kind}
    main_folders = {assembly.folder for assembly in main.values()}
    for assembly in (*built, *study.of(GivenAssemblyScores)):
        if assembly.folder not in main_folders:
            figures = _figures(assembly, _OTHER_ASSEMBLY_FIELDS) | _genes(assembly)
            yield row_of(assembly) | _prefixed(_prefix(assembly), figures)


def _prefix(assembly: AssemblyScores) -> str:
    """For one that is not the basecaller's main assembly, which has the columns of the consensus."""
    if isinstance(assembly, GivenAssemblyScores):
        return f"given_{assembly.stage}"
    return "refined" if assembly.stage == CONSENSUS else assembly.stage


def _prefixed(prefix: str, cells: Summary) -> Summary:
    return {f"{prefix}_{name}": value for name, value in cells.items()}


def _figures(assembly: AssemblyScores, fields: Sequence[str]) -> Summary:
    coverage = [field for field in fields if field in _COVERAGE_FIELDS]
    return _unless_empty(assembly, fields_of(assembly, *fields)) | fields_of(assembly, *coverage)


def _details(assembly: AssemblyScores) -> Summary:
    classes = {f"small_{name}": count for name, count in assembly.small_errors_by_class.items()}
    return fields_of(assembly, "large_gap_bases", "extra_copy_bases", "strand_disagreements") | classes


def _genes(assembly: AssemblyScores) -> Summary:
    if not (genes := assembly.genes):
        return {}
    return _unless_empty(assembly, dict(zip(_GENE_COLUMNS, (genes.changed, genes.broken), strict=True)))


def _unless_empty(assembly: AssemblyScores, cells: Summary) -> Summary:
    """That nothing was assembled must not read as no errors."""
    return cells if assembly.scored_bases else dict.fromkeys(cells)
